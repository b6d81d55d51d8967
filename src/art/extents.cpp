// What the bytes of an OAT file are for.

#include "image/extents.h"

#include "art/method_header.h"
#include "art/oat_image.h"

namespace aotscope::art {
namespace {

using enum ExtentKind;

void add_methods(const OatImage& image, FileExtents& out) {
  const uint32_t header_size = method_header_size(image.oat().version());
  const std::span<const Method> methods = image.methods();
  for (uint32_t index = 0; index < methods.size(); ++index) {
    const Method& method = methods[index];
    if (method.id != 0) continue;  // a stub has no header
    const ExtentOwner owner{.method = index};
    out.add(image.bytes_from(method.address - header_size).clipped(0, header_size), headers,
            "method headers", owner);
    const MethodHeader header = read_method_header(image.oat(), method.address);
    for (const Bytes& table :
         {header.code_info, header.inlined_methods, header.pc_map, header.reference_map}) {
      out.add_start(table, gc_info, "stack maps", owner);
    }
  }
}

void add_records(const OatImage& image, FileExtents& out) {
  const OatFile& oat = image.oat();
  for (uint32_t index = 0; index < oat.records().size(); ++index) {
    const DexRecord& record = oat.records()[index];
    const ExtentOwner owner{.module = index};
    if (const dex::DexFile* dex = image.dex_at(index)) out.add(dex->data(), bytecode, "dex", owner);
    out.add(record.class_offsets, lookup_tables, "class offsets", owner);
    for (uint64_t at = 0; at < record.class_offsets.size(); at += 4) {
      const Bytes entry = oat.data().from(record.class_offsets.u32(at));
      out.add_start(entry, lookup_tables, "classes", owner);
    }
    for (const BssMap& map : record.bss_maps)
      out.add_start(oat.data().from(map.offset), fixups, "bss maps", owner);
  }
}

}  // namespace

void OatImage::list_extents(FileExtents& out) const {
  out.file = input_.bytes;
  attempt([&] { add_methods(*this, out); });
  attempt([&] { add_records(*this, out); });
  // The container would take what lies between methods for native code.
  out.add(oat_.code(), unexplained, ".text");
  attempt([&] { add_container_extents(*elf_, out); });
}

}  // namespace aotscope::art
