#include "coreclr/fake_clr.h"

#include <cstring>
#include <stdexcept>

#include "coreclr/open.h"
#include "support/paths.h"

namespace aotscope::test {
namespace {

constexpr uint64_t shop_base = 0x2000'0000;

std::string_view bytes_of(std::u16string_view text) {
  return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
}

}  // namespace

FakeClr::FakeClr(Arch arch)
    : bytes_(size),
      shop_{Input::map(fixture("r2r/il/Shop.dll"))},
      assembly_(shop_.input),
      diagnostics_([this](auto, std::string_view message) { messages.emplace_back(message); }),
      finder_({}, diagnostics_) {
  process.path = "core";
  process.cpu = &cpu_of(arch);
  process.memory = std::make_shared<StoredMemory>(
      std::vector<StoredMemory::Range>{{ProcessAddress(start), Bytes(bytes_, "memory")}}, nullptr);
  dac_table = allocate(0x800);
  thread_store = allocate(256);
  module = allocate(1024);
  put(module + 200, text(bytes_of(u"/app/Shop.dll")));
  put(module + 224, shop_base);
  string_type = add_method_table(0x8000'0002, 22, 0);
  put(string_type + 24, allocate(1024));  // CoreLib, whose file is missing
  add_code_heap();
  set_variable(15, thread_store);
  set_variable(37, heap_start);
  set_variable(38, code_start);
  set_variable(45, string_type);
  add_thread(100, 1);
}

uint64_t FakeClr::allocate(uint64_t bytes) {
  return std::exchange(next_, align_up(next_ + bytes, 8));
}

uint64_t FakeClr::words(std::initializer_list<uint64_t> values) {
  const uint64_t address = allocate(8 * values.size());
  put(address, values);
  return address;
}

uint64_t FakeClr::text(std::string_view bytes) {
  const uint64_t address = allocate(bytes.size() + 2);
  put_bytes(address, bytes);
  return address;
}

void FakeClr::put(uint64_t address, uint64_t value, size_t width) {
  put_bytes(address, {reinterpret_cast<const char*>(&value), width});
}

void FakeClr::put(uint64_t address, std::initializer_list<uint64_t> values) {
  for (const uint64_t value : values) put(std::exchange(address, address + 8), value);
}

void FakeClr::put_bytes(uint64_t address, std::string_view bytes) {
  for (const char byte : bytes) bytes_.at(address++ - start) = static_cast<uint8_t>(byte);
}

uint64_t FakeClr::get(uint64_t address) const { return memory().u64(ProcessAddress(address)); }

void FakeClr::set_variable(unsigned index, uint64_t value) {
  put(dac_table + uint64_t{8} * index, words({value}));
}

void FakeClr::set_descriptor(std::string_view json, std::initializer_list<uint64_t> variables) {
  descriptor_ = words({0, json.size() << 32, text(json), variables.size(), words(variables)});
  put_bytes(descriptor_, "DNCCDAC");
}

uint64_t FakeClr::add_thread(uint64_t os_id, uint32_t managed_id) {
  const uint64_t thread = allocate(640);
  put(thread + 8, UINT64_MAX);
  put(thread + 16, managed_id, 4);
  put(thread + 296, os_id);
  put(thread + 112, get(thread_store + 88));
  put(thread_store + 88, thread + 112);
  process.threads.push_back({.id = os_id});
  return thread;
}

uint64_t FakeClr::add_method_table(uint32_t flags, uint32_t base_size, uint32_t row) {
  const uint64_t type = words({flags | uint64_t{base_size} << 32, row << 8, 0, module, 0, 0, 0, 0});
  put(type + 40, words({0, 0, type}));
  return type;
}

uint32_t FakeClr::row_named(clr::Column column, std::string_view name) const {
  const clr::Metadata& metadata = assembly_.metadata();
  for (uint32_t row = 1; row <= metadata.row_count(column.table); ++row) {
    if (metadata.string(column, row) == name) return row;
  }
  throw std::invalid_argument("the sample has no such name");
}

uint32_t FakeClr::token_of(std::string_view method) const {
  return 0x0600'0000 | row_named(clr::column::method_name, method);
}

uint64_t FakeClr::add_type(std::string_view name, std::initializer_list<uint64_t> arguments) {
  const bool is_generic = arguments.size() > 0;
  const uint64_t type =
      add_method_table(is_generic ? 0x10 : 0, 128, row_named(clr::column::type_name, name));
  // The first of the two dictionaries stands for a generic base class's.
  const uint64_t counts = uint64_t{2} << 32 | arguments.size() << 48;
  if (is_generic) put(type + 48, words({counts, absent, words(arguments)}) + 8);
  return type;
}

uint64_t FakeClr::add_array_type(uint64_t element, uint16_t element_size, uint32_t rank) {
  const uint32_t flags = rank == 0 ? 0x800a'0000 : 0x8008'0000;
  const uint64_t type = add_method_table(flags | element_size, 24 + 8 * rank, 0);
  put(type + 48, element);
  return type;
}

uint64_t FakeClr::add_method(uint64_t type, std::string_view name,
                             std::initializer_list<uint64_t> arguments) {
  const uint64_t chunk = allocate(128);
  const uint64_t method = chunk + 24 + 16;
  put(chunk, type);
  put(chunk + 18, 0x4000, 2);
  put(method, 0xb000 | (token_of(name) & 0xfff), 2);
  put(method + 2, 2, 1);
  if (arguments.size() > 0) {
    put(method + 6, 5, 2);
    put(method + 24, {words(arguments), 2 | arguments.size() << 16});
  }
  return method;
}

uint64_t FakeClr::add_object(uint64_t type, uint32_t length) {
  const uint64_t object = next_object_;
  put(object, {type, length});
  next_object_ += align_up((get(type) >> 32) + length * (get(type) & 0xffff), 8);
  return object;
}

uint64_t FakeClr::add_string(std::u16string_view value) {
  const uint64_t object = add_object(string_type, value.size());
  put_bytes(object + 12, bytes_of(value));
  return object;
}

void FakeClr::add_code_heap() {
  constexpr uint64_t end = start + size;
  nibble_map = allocate((end - code_start) / 64);
  const uint64_t heap = words({0, 0, code_start + 16, end, code_start, nibble_map});
  fragment = words({0, code_start, end, words({code_start, end, 2, 0, 0, heap})});
  // Another range of the chunk comes first, and its link marks the heap as collectible.
  uint64_t node = words({fragment | 1, start, start + 16, words({start, start + 16, 4, 0, 0, 0})});
  for (const unsigned shift : {17, 25, 33, 41, 49}) {
    const uint64_t level = allocate(0x800);
    put(level + 8 * (code_start >> shift & 0xff), std::exchange(node, level));
  }
  put(dac_table, node);
}

void FakeClr::add_block(uint32_t offset, uint64_t header) {
  const uint64_t word = nibble_map + uint64_t{offset} / 256 * 4;
  const uint32_t nibble = (offset % 32 / 4 + 1) << (28 - offset / 32 % 8 * 4);
  put(word, get(word) | nibble, 4);
  put(code_start + offset - 8, header);
}

uint64_t FakeClr::add_code(uint32_t offset, uint64_t method,
                           std::initializer_list<uint32_t> sizes) {
  constexpr uint32_t unwind = 0x7ff0;
  put_bytes(code_start + unwind, {"\x01\x05\x02\x00\x05\x32\x01\x50", 8});
  const uint64_t header = allocate(36 + 12 * sizes.size());
  add_block(offset, header);
  put(header + 24, {method, sizes.size()});
  uint64_t entry = header + 36;
  for (const uint32_t length : sizes) {
    for (const uint32_t field : {offset, offset + length, unwind}) {
      put(std::exchange(entry, entry + 4), field, 4);
    }
    offset += length;
  }
  return header;
}

const Runtime* FakeClr::open() {
  runtime_ = coreclr::open_runtime(process, *this, {finder_, diagnostics_});
  return runtime_.get();
}

const ModuleFile* FakeClr::file_at(ProcessAddress header, std::string_view) const {
  return header.value == shop_base ? &shop_ : nullptr;
}

std::optional<ProcessAddress> FakeClr::find_export(const Module&, std::string_view name) const {
  const uint64_t address = name == "g_dacTable" ? dac_table : descriptor_;
  return address != 0 ? std::optional(ProcessAddress(address)) : std::nullopt;
}

}  // namespace aotscope::test
