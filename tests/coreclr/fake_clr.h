#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "clr/assembly.h"
#include "image/runtime.h"
#include "open/file_finder.h"
#include "process/modules.h"
#include "process/process.h"

namespace aotscope::test {

// A process with the structures of a CoreCLR and no runtime file, as a small dump has them. It has
// loaded the Shop sample. The offsets here are those of .NET 10 on Linux x64, as that runtime's
// contract descriptor gives them.
class FakeClr : private Modules {
 public:
  static constexpr uint64_t start = 0x7f12'3400'0000;
  static constexpr uint64_t size = 0x20000;
  static constexpr uint64_t heap_start = start + 0x10000;
  static constexpr uint64_t code_start = start + 0x18000;
  static constexpr uint64_t absent = 0x5555'0000'0000;

  explicit FakeClr(Arch arch = Arch::x64);

  // Zeroed memory, or memory that starts with these words or bytes.
  uint64_t allocate(uint64_t bytes);
  uint64_t words(std::initializer_list<uint64_t> values);
  uint64_t text(std::string_view bytes);
  void put(uint64_t address, uint64_t value, size_t width = 8);
  void put(uint64_t address, std::initializer_list<uint64_t> values);
  void put_bytes(uint64_t address, std::string_view bytes);
  uint64_t get(uint64_t address) const;

  // Makes an entry of g_dacTable point to a new variable with this value.
  void set_variable(unsigned index, uint64_t value);
  void set_descriptor(std::string_view json, std::initializer_list<uint64_t> variables);
  // Lists it first.
  uint64_t add_thread(uint64_t os_id, uint32_t managed_id);

  // A MethodTable for a type of the sample, by its metadata name.
  uint64_t add_type(std::string_view name, std::initializer_list<uint64_t> arguments = {});
  uint64_t add_array_type(uint64_t element, uint16_t element_size, uint32_t rank = 0);
  uint64_t add_method(uint64_t type, std::string_view name,
                      std::initializer_list<uint64_t> arguments = {});
  uint32_t token_of(std::string_view method) const;

  // In the heap, one after another.
  uint64_t add_object(uint64_t type, uint32_t length = 0);
  uint64_t add_string(std::u16string_view value);

  // Marks a block at an offset in the code heap. `header` is a code header or a kind of stub.
  void add_block(uint32_t offset, uint64_t header);
  // Code whose main body and funclets have these sizes, and start with `push rbp; sub rsp, 0x20`.
  // Returns its header.
  uint64_t add_code(uint32_t offset, uint64_t method, std::initializer_list<uint32_t> sizes);

  // Null if no runtime is found.
  const Runtime* open();

  Process process;
  std::vector<std::string> messages;
  uint64_t dac_table = 0;
  uint64_t thread_store = 0;
  uint64_t module = 0;
  uint64_t string_type = 0;
  uint64_t fragment = 0;  // of the code heap's range
  uint64_t nibble_map = 0;

 private:
  uint64_t add_method_table(uint32_t flags, uint32_t base_size, uint32_t row);
  void add_code_heap();
  uint32_t row_named(clr::Column column, std::string_view name) const;

  std::optional<Code> code_at(ProcessAddress) const override { return std::nullopt; }
  std::span<const Module> list() const override { return {&library_, 1}; }
  const Module* module_at(ProcessAddress) const override { return nullptr; }
  const Memory& memory() const override { return *process.memory; }
  const ModuleFile* file_at(ProcessAddress header, std::string_view) const override;
  const Image* image_at(ProcessAddress) const override { return nullptr; }
  std::optional<ProcessAddress> find_export(const Module&, std::string_view name) const override;

  std::vector<uint8_t> bytes_;
  uint64_t next_ = start;
  uint64_t next_object_ = heap_start + 8;
  uint64_t descriptor_ = 0;
  Module library_{"/app/libcoreclr.so", ProcessAddress(0x1000'0000)};
  ModuleFile shop_;
  clr::Assembly assembly_;
  Diagnostics diagnostics_;
  FileFinder finder_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace aotscope::test
