#include "nativeaot/synthetic_program.h"

#include "clr/gc_info_encoder.h"

namespace aotscope::test {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t image_base = 0x140000000;
constexpr uint32_t metadata = 0x2200;
constexpr uint32_t type_manager = 0x3100;
constexpr uint32_t unwind_table = 0x2800;
constexpr uint32_t clauses = 0x2b00;

// Offsets of the metadata's records.
enum : uint32_t {
  assembly = 0x10,
  name_space = 0x20,
  type = 0x30,
  signature = 0x40,
  array = 0x70,
  dock = 0x80,
  crane = 0x90,
  lift = 0xa0
};

}  // namespace

SyntheticProgram::SyntheticProgram(Arch arch, uint16_t header_major) : major_(header_major) {
  write_container(arch);
  write_methods(arch);
  write_dehydrated_data();
  write_metadata();
  write_maps();
  at(header).text("RTR\0"sv).u16(major_).u16(1).u32(0).u16(section_count_);
  u8(major_ >= 26 ? 16 : 24).u8(1).at(0x2fff).u8(0);
}

SyntheticProgram& SyntheticProgram::number(uint32_t value) {
  u8(0x0f).u32(value);
  return *this;
}

SyntheticProgram& SyntheticProgram::from(uint32_t position) {
  at(position);
  return *this;
}

// The section ends at the current position.
void SyntheticProgram::end_section(uint32_t id, uint32_t start) {
  const auto end = static_cast<uint32_t>(position());
  if (major_ >= 26) {
    at(header + 16 + 16 * section_count_++).u32(id).u32(end - start).u64(image_base + start);
  } else {
    at(header + 16 + 24 * section_count_++).u32(id).u32(1);
    u64(image_base + start).u64(image_base + end);
  }
}

void SyntheticProgram::write_container(Arch arch) {
  text("MZ").at(0x3c).u32(0x40).text("PE\0\0"sv).u16(arch == Arch::x64 ? 0x8664 : 0xaa64).u16(3);
  at(0x54).u16(240).u16(0).u16(0x20b).at(0x70).u64(image_base).at(0xc4).u32(16);
  at(0xe0).u32(unwind_table).u32((method_count + 3) * (arch == Arch::x64 ? 12 : 8));
  at(0x148).text(".text\0\0\0"sv).u32(0x1000).u32(0x1000).u32(0x1000).u32(0x1000);
  at(0x16c).u32(0x20000000);
  text(".rdata\0\0"sv).u32(0x1000).u32(0x2000).u32(0x1000).u32(0x2000);
  at(0x198).text(".data\0\0\0"sv).u32(0x200).u32(0x3000);
}

void SyntheticProgram::write_methods(Arch arch) {
  size_t next_entry = unwind_table;
  // Leaves the position at the record, after unwind data without codes.
  const auto entry = [&](uint32_t start, uint32_t size, uint32_t record) {
    at(next_entry).u32(start);
    if (arch == Arch::x64) u32(start + size);
    const uint32_t unwind = record - (arch == Arch::x64 ? 4 : 8);
    next_entry = u32(unwind).position();
    arch == Arch::x64 ? at(unwind).u32(1) : at(unwind).u32(1 << 27 | size / 4).u32(0xe4e4e4e4);
  };
  const auto gc_info = [&](uint32_t length) {
    const uint8_t version = major_ >= 26 ? 5 : (major_ >= 16 ? 4 : 2);
    const GcMethod method{.format = {arch, Os::windows, version}, .code_length = length};
    for (const uint8_t byte : encode(method)) u8(byte);
  };

  // What follows a native function's codes happens to read as a record of the wrong length.
  const uint32_t native_record = record_of(method_count);
  entry(0x1000, 0x40, native_record);
  u8(0);
  gc_info(0x10);
  entry(first_method, funclet_offset, record_of(0));
  u8(4).u32(clauses);
  gc_info(method_size);
  entry(first_method + funclet_offset, method_size - funclet_offset, record_of(method_count + 1));
  u8(1);
  for (uint32_t i = 1; i < method_count; ++i) {
    entry(first_method + i * method_size, method_size, record_of(i));
    u8(0);
    gc_info(method_size);
  }
  entry(0x1800, 0x40, native_record);

  from(clauses).number(1).number(4).number(8 << 2).number(funclet_offset).u32(crane_type);
}

void SyntheticProgram::write_metadata() {
  const unsigned kind_bits = major_ >= 16 ? 7 : 8;
  const auto handle = [&](uint32_t kind, uint32_t offset) { return offset << kind_bits | kind; };
  at(metadata).u32(0xdeaddffd);
  from(metadata + assembly).number(0).number(dock);
  from(metadata + name_space).number(handle(0x39, assembly)).number(dock);
  from(metadata + type).number(handle(0x30, name_space)).number(crane);
  from(metadata + signature).number(0).number(0).number(0).number(1).number(handle(0x37, array));
  from(metadata + array).number(handle(0x3d, type));
  from(metadata + dock).number(4).text("Dock");
  from(metadata + crane).number(5).text("Crane");
  from(metadata + lift).number(4).text("Lift");
  end_section(313, metadata);
}

void SyntheticProgram::write_maps() {
  const uint32_t type_token = 0x3dU << (major_ >= 16 ? 25 : 24) | type;
  // A hash table with one bucket and one entry, which follows.
  const auto hash_table = [&](uint32_t start) -> SyntheticProgram& {
    at(start).u8(0).u8(2).u8(8).u8(0);
    return number(5);
  };
  at(0x2300).relative(crane_type).relative(first_method);
  end_section(308, 0x2300);
  hash_table(0x2320).number(0).number(type_token);
  end_section(301, 0x2320);
  at(0x2360).u32(1).u8(7).u32(type_token);
  number(lift).number(signature).relative(first_method);
  end_section(327, 0x2360);

  // Line 10 of the first document from offset 0; line 7 of the second from offset 8.
  hash_table(0x2380).number(1).number(2).number(0).number(0).number(10);
  number(0).number(1).number(8).number(-3);
  end_section(328, 0x2380);
  at(line_documents).u32(8).u32(17).text("Crane.cs\0Hook.cs\0"sv);
  end_section(329, line_documents);
}

void SyntheticProgram::write_dehydrated_data() {
  enum : uint8_t { copy, skip, listed_relative, listed_pointer, inline_relatives, inline_pointers };
  const auto command = [&](uint8_t kind, uint8_t operand) -> Blob& {
    return u8(operand << 3 | kind);
  };
  at(dehydrated).relative(crane_type);
  if (major_ >= 26) u32(0);

  command(copy, 8).u32(0x14 << 26).u32(24);  // a class
  command(skip, 16);
  command(listed_relative, 0);
  command(skip, 4);
  command(copy, 8).u32(1U << 31 | 0x14 << 26 | 2).u32(22);  // the string type
  command(skip, 16);
  command(inline_relatives, 1).relative(type_manager);
  command(skip, 12);
  command(inline_pointers, 1).relative(crane_type + 0x20);
  command(copy, 8).u32(2).u16('h').u16('i');
  command(skip, 29).u8(4);  // 32 bytes

  const auto end = static_cast<uint32_t>(position());
  relative(type_manager).at(end);
  end_section(207, dehydrated);
  if (major_ >= 26) at(dehydrated + 4).u32(end - dehydrated);
  at(type_manager + 16);
  end_section(204, type_manager);
  at(string + 0x20);
  end_section(206, string - 8);
}

}  // namespace aotscope::test
