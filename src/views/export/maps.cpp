#include <llvm/ADT/StringRef.h>

#include "base/escape.h"
#include "tasks/code_ranges.h"
#include "views/export/formats.h"
#include "views/method_view.h"

// perf reads /tmp/perf-PID.map for code that is in no ELF file: "START SIZE name" on each line, in
// hexadecimal. An .r2rmap, which the ReadyToRun compiler writes with --perfmap, has RVAs in place
// of addresses. Five entries at impossible RVAs come first, and say which build it describes.

namespace aotscope {
namespace {

// Leaves out native code that has no name.
void write_entry(const ExportJob& job, const CodeRange& range, std::string_view numbers,
                 Text& out) {
  thread_local Text name;
  name.clear();
  spell_name_or_address(*range.image, *range.method, job.diagnostics, name);
  if (!name.empty()) out << numbers << ' ' << Printable{name.view()} << '\n';
}

unsigned r2r_map_number(std::optional<Os> os) {
  constexpr Os order[] = {Os::windows, Os::linux_os, Os::macos, Os::freebsd, Os::netbsd, Os::sunos};
  const Os* found = std::ranges::find(order, os);
  return found == std::end(order) ? 0 : 1 + found - order;
}

unsigned r2r_map_number(Arch arch) {
  constexpr Arch order[] = {Arch::arm, Arch::arm64, Arch::x64, Arch::x86};
  return 1 + std::ranges::find(order, arch) - order;
}

}  // namespace

void export_perf_map(const ExportJob& job) {
  Text out;
  for (const CodeRange& range : code_ranges(job.image, job.native_part)) {
    if (range.end().value > UINT64_MAX - job.load_address.value) {
      throw_unusable("--load-address: the image does not fit above {:#x}", job.load_address.value);
    }
    const ProcessAddress start = job.load_address + range.address.value;
    write_entry(job, range, format("{:x} {:x}", start.value, range.size), out);
  }
  job.output.write(out.view());
}

void export_r2r_map(const ExportJob& job) {
  const Identity& identity = job.image.identity();
  std::string signature = llvm::StringRef(job.image.build_ids().perf_map_signature).upper();
  if (signature.empty()) {
    job.diagnostics.warn(identity.path,
                         "was not compiled with --perfmap, so the map's signature is all zeros");
    signature.assign(32, '0');
  }
  Text out;
  out << format("FFFFFFFF 00 {}\nFFFFFFFE 00 1\nFFFFFFFD 00 {}\nFFFFFFFC 00 {}\nFFFFFFFB 00 1\n",
                signature, r2r_map_number(identity.os), r2r_map_number(job.image.cpu().arch));
  for (const CodeRange& range : code_ranges(job.image)) {
    // Readers expect a method once, as the compiler lists it.
    if (range.is_cold()) continue;
    write_entry(job, range, format("{:08X} {:02X}", range.address.value, range.size), out);
  }
  job.output.write(out.view());
}

}  // namespace aotscope
