#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/guid.h"
#include "base/lazy.h"
#include "base/row.h"
#include "base/text.h"
#include "image/method.h"
#include "image/method_tables.h"
#include "isa/cpu.h"

namespace aotscope {

class CodeMap;
class ElfFile;
class SourceMap;
struct FileExtents;
struct GcMap;
struct UnwindTable;

// What a method's token and bytecode offsets refer to.
enum class Bytecode : uint8_t { none, il, dex };

// What an image's headers say.
struct Identity {
  std::string path;
  std::string_view kind;     // "r2r", "il-only" and so on
  const Cpu* cpu = nullptr;  // null only if the image has no machine code
  std::optional<Os> os;
  std::string format_version;
  Bytecode bytecode = Bytecode::none;
  uint64_t preferred_base = 0;  // what absolute addresses in the file assume
  std::string why_no_code;      // set if this kind of file never has methods of its own
  bool is_unsupported = false;  // with why_no_code: it has code, which cannot be read
  // Points to the runtime's thread object throughout. May be a segment: see isa/cpu.h.
  std::optional<Register> thread_register;
  // Where a method's descriptor, which a cell may point to, keeps the address of its code.
  uint32_t entry_point_offset = 0;
};

// What an address in an instruction stands for.
struct Target {
  enum class Kind : uint8_t { unknown, method, helper, type, field, string, data };

  Kind kind = Kind::unknown;
  std::string_view name;  // lasts as long as the image

  explicit operator bool() const { return kind != Kind::unknown; }
};

// The ids by which other tools know one build of an image. Each is empty if the image has none.
struct BuildIds {
  std::string code_id;     // PE: time stamp and size; ELF: build id; Mach-O: UUID. In hex
  std::string debug_id;    // PE: the PDB's GUID and age, in hex
  std::string debug_file;  // the PDB's or debug file's name
  std::string perf_map_signature;
};

// The methods that a file defines in bytecode, compiled or not. Their tokens are consecutive, and
// their module is 0.
struct Definitions {
  uint32_t first_token = 0;
  uint32_t count = 0;
  std::optional<Guid> mvid;
};

// A table that only this kind of image has, for `dump`.
struct Table {
  std::string_view name;
  std::string_view summary;
  // One of these is set. The second adds a method's lists of rows to `out`, if it has any.
  std::function<void(const RowSink&)> rows;
  std::function<void(const Method&, Row& out)> method_rows;
};

// Gets each fault that Image::check_tables finds.
using FaultSink = std::function<void(std::string_view rule, Rva address, std::string message)>;

// The stand-in for a name that is missing or damaged. It is made from the address, so it is stable.
void spell_nameless(const Method& method, Text& out);

// A file of compiled code, whichever runtime made it. Opening one reads its headers only. Every
// query is safe from many threads, and throws Error if the table that it needs is damaged. A query
// with an `out` parameter replaces the contents and keeps the memory.
class Image {
 public:
  virtual ~Image();

  const Identity& identity() const { return identity_; }
  const Cpu& cpu() const { return *identity_.cpu; }
  // Header fields beyond the identity, for `info`.
  virtual void describe(Row& out) const = 0;
  virtual BuildIds build_ids() const { return {}; }
  // The ELF file that this image is, if it is one. A symbol file must mirror its sections.
  virtual const ElfFile* elf_file() const { return nullptr; }
  // The images inside a bundle, which has no methods of its own.
  virtual std::vector<std::shared_ptr<const Image>> members() const { return {}; }

  // Sorted by address. Methods that share a body are neighbours.
  std::span<const Method> methods() const;
  virtual size_t method_count() const { return methods().size(); }
  const CodeMap& code_map() const;
  // For a few queries: an image may search its own table rather than list all its methods.
  virtual std::optional<Method> method_at(Rva address) const;

  // Appends the name, which is untrusted text.
  virtual void spell_name(const Method& method, Text& out) const = 0;
  std::string name_of(const Method& method) const;
  // The file name of the assembly or dex file that defines a method.
  virtual std::string_view module_name(uint32_t module) const;

  virtual Definitions definitions() const { return {}; }
  virtual void spell_definition(uint32_t /*token*/, Text& /*out*/) const {}

  // From `address` to the end of its section. Empty if the file has no bytes there.
  virtual Bytes bytes_from(Rva address) const = 0;
  // Exactly `size` bytes, or an error.
  Bytes code_at(Rva address, uint32_t size) const;

  virtual void layout(const Method& method, MethodLayout& out) const;
  virtual void clauses(const Method& method, std::vector<Clause>& out) const;
  // Sorted by offset.
  virtual void bounds(const Method& method, std::vector<Bound>& out) const;
  virtual void variables(const Method& method, std::vector<Variable>& out) const;
  // The same without names, for which a symbol file may have to be found.
  virtual void unnamed_variables(const Method& method, std::vector<Variable>& out) const {
    variables(method, out);
  }
  // These two return false if the method has none.
  virtual bool gc_map(const Method& method, GcMap& out) const;
  virtual bool unwind_table(const Method& method, UnwindTable& out) const;
  // Null if this kind of image never has lines.
  virtual const SourceMap* source_map() const { return nullptr; }

  // Names an import cell, a thunk, a method's entry or a piece of data.
  virtual Target target_at(Rva address) const;
  // Names the field or entry point at an offset from the thread register.
  virtual Target thread_field(uint32_t /*offset*/) const { return {}; }
  // Names what the call that returns to an offset calls, where only the bytecode says so.
  virtual Target callee_at(const Method&, uint32_t /*return_offset*/) const { return {}; }
  // If the loader writes an absolute address at `field`, where that points.
  virtual std::optional<Rva> relocation_target(Rva field) const;

  // Sets the file, and says what its bytes are for. Reports a damaged table and goes on.
  virtual void list_extents(FileExtents& /*out*/) const {}

  virtual std::vector<Table> tables() const { return {}; }
  // The part of `verify` that needs this kind of image's own tables.
  virtual void check_tables(const FaultSink& report) const;

 protected:
  explicit Image(Identity identity);

  // Called once. Reports a damaged entry to Diagnostics and goes on with the others.
  virtual std::vector<Method> list_methods() const = 0;
  bool methods_are_listed() const { return methods_.ready(); }

 private:
  Identity identity_;
  Lazy<std::vector<Method>> methods_;
  Lazy<std::unique_ptr<CodeMap>> code_map_;
};

}  // namespace aotscope
