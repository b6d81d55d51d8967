#include "unwind/windows_unwind.h"

#include "unwind/x64_unwind.h"
#include "unwind/xdata.h"

namespace aotscope {

WindowsUnwindHeader read_windows_unwind_header(Arch arch, Bytes unwind) {
  return arch == Arch::x64 ? read_x64_header(unwind) : read_xdata_header(arch, unwind);
}

void append_windows_layout(const WindowsFunction& function, CodePart::Kind kind,
                           MethodLayout& out) {
  (function.arch == Arch::x64 ? append_x64_layout : append_xdata_layout)(function, kind, out);
}

void append_windows_rules(const WindowsFunction& function, UnwindTable& out) {
  (function.arch == Arch::x64 ? append_x64_rules : append_xdata_rules)(function, out);
}

}  // namespace aotscope
