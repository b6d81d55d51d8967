#include "r2r/unwind_info.h"

#include "image/image.h"
#include "image/unwind_table.h"
#include "r2r/unwind_x86.h"
#include "unwind/windows_unwind.h"

namespace aotscope::r2r {
namespace {

constexpr uint32_t x86_length_size = 4;

Bytes code_of(const Image& image, const FunctionPart& part) {
  return image.code_at(part.code, part.range.end - part.range.start);
}

WindowsFunction windows_function(const Image& image, const FunctionPart& part) {
  return {.arch = image.cpu().arch,
          .unwind = image.bytes_from(part.unwind),
          .code = code_of(image, part),
          .offset = part.range.start,
          .bytes_from = [&image](Rva address) { return image.bytes_from(address); }};
}

Bytes x86_gc_info(const Image& image, const clr::GcInfoFormat& format, const FunctionPart& main) {
  return image.bytes_from(main.unwind)
      .named("GC info")
      .from(format.x86_funclets ? x86_length_size : 0);
}

void read_x86_layout(Bytes gc_info, uint8_t version, std::span<const FunctionPart> parts,
                     MethodLayout& out) {
  clr::X86Header header;
  clr::read_x86_header(gc_info, version, header);
  for (const FunctionPart& part : parts) out.parts.push_back({part.range, part.kind});
  out.parts.front().prolog_size = header.prolog_size;
  for (const uint32_t start : header.epilog_starts) {
    out.epilogs.push_back({start, start + header.epilog_size});
  }
}

void read_x86_rules(const Image& image, const clr::GcInfoFormat& format,
                    std::span<const FunctionPart> parts, UnwindTable& out) {
  const Bytes gc_info = x86_gc_info(image, format, parts.front());
  clr::X86Header header;
  clr::read_x86_header(gc_info, format.version, header);
  GcMap map;
  if (!header.has(clr::X86Header::ebp_frame) || parts.size() > 1) {
    clr::decode_gc_info(gc_info, format, map);
  }
  append_x86_rules(header, code_of(image, parts.front()), map.pushed_bytes, out);
  for (const FunctionPart& part : parts.subspan(1)) {
    append_x86_funclet_rules(part.range, map.pushed_bytes, out);
  }
}

}  // namespace

UnwindHeader read_unwind_header(Bytes unwind, const clr::GcInfoFormat& format) {
  if (format.arch == Arch::x86) {
    if (!format.x86_funclets) return {.function_length = clr::gc_code_length(unwind, format)};
    return {.function_length = unwind.u32(0), .gc_info_offset = x86_length_size};
  }
  const WindowsUnwindHeader windows = read_windows_unwind_header(format.arch, unwind);
  const auto personality = static_cast<uint32_t>(align_up(windows.size, 4));
  return {.function_length = windows.function_length,
          .gc_info_offset = personality + 4,
          .chained = windows.chained};
}

void read_layout(const Image& image, const clr::GcInfoFormat& format,
                 std::span<const FunctionPart> parts, MethodLayout& out) {
  out.parts.clear();
  out.epilogs.clear();
  if (format.arch == Arch::x86) {
    read_x86_layout(x86_gc_info(image, format, parts.front()), format.version, parts, out);
    return;
  }
  for (const FunctionPart& part : parts) {
    append_windows_layout(windows_function(image, part), part.kind, out);
  }
}

void read_unwind_table(const Image& image, const clr::GcInfoFormat& format,
                       std::span<const FunctionPart> parts, UnwindTable& out) {
  out.clear();
  if (format.arch == Arch::x86) {
    read_x86_rules(image, format, parts, out);
    return;
  }
  for (const FunctionPart& part : parts) append_windows_rules(windows_function(image, part), out);
}

}  // namespace aotscope::r2r
