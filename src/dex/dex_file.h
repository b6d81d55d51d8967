#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "base/lazy.h"

// A dex file starts with arrays of ids: strings, types, prototypes, fields, methods and class
// definitions. They refer to each other by index, and by offset to data of variable size. A class
// definition leads to a list of its methods, each with a code item: the bytecode, its try blocks
// and its line table. A dex pc counts 16-bit units from the start of a method's bytecode.
//
// Compact dex, which only ART writes, has the same ids. Its offsets count from a data section that
// several files share, its code items have a shorter header, and it finds line tables by method.

namespace aotscope::dex {

struct MethodId {
  uint16_t owner;
  uint16_t prototype;
  uint32_t name;
};

struct Prototype {
  uint32_t return_type = 0;
  Bytes parameters;  // a 16-bit type index each
};

struct MethodDefinition {
  static constexpr uint32_t undefined = UINT32_MAX;

  uint32_t class_index = undefined;
  uint32_t code_offset = 0;  // 0 for an abstract or native method
};

// Making one reads the header only. Safe to query from many threads.
class DexFile {
 public:
  static bool has_signature(Bytes file);
  // `from_header` may run on past the file's end, as it must where compact files share their data.
  explicit DexFile(Bytes from_header);

  bool is_compact() const { return is_compact_; }
  std::string_view version() const { return ids_.slice(4, 3).chars(); }
  // The Adler-32 in the header, which is not the CRC-32 by which an archive knows the file.
  uint32_t checksum() const { return ids_.u32(8); }
  const Bytes& header() const { return ids_; }
  // What offsets count from.
  const Bytes& data() const { return data_; }
  // The file as it would be on its own.
  std::vector<uint8_t> standalone() const;

  uint32_t string_count() const { return count_of(strings_, 4); }
  uint32_t type_count() const { return count_of(types_, 4); }
  uint32_t prototype_count() const { return count_of(prototypes_, prototype_size); }
  uint32_t method_count() const { return count_of(methods_, sizeof(MethodId)); }
  uint32_t class_count() const { return count_of(classes_, class_size); }

  // In modified UTF-8, which encodes each UTF-16 unit on its own.
  std::string_view string(uint32_t index) const;
  // Such as "[Ljava/lang/String;".
  std::string_view descriptor(uint32_t type) const {
    return string(types_.u32(uint64_t{type} * 4));
  }
  Prototype prototype(uint32_t index) const;
  MethodId method(uint32_t index) const {
    return methods_.read<MethodId>(uint64_t{index} * sizeof(MethodId));
  }

  uint32_t type_of_class(uint32_t class_index) const;
  // Empty if the compiler dropped it.
  std::string_view source_file(uint32_t class_index) const;
  // The indices of a class's direct and then its virtual methods.
  std::span<const uint32_t> methods_of(uint32_t class_index) const;
  MethodDefinition definition(uint32_t method) const;
  // The first fault in the classes' lists of methods. Such a list ends at its fault.
  const std::optional<Error>& class_damage() const { return members().damage; }

 private:
  static constexpr size_t prototype_size = 12;
  static constexpr size_t class_size = 32;

  struct Members {
    std::vector<uint32_t> class_starts;  // into `methods`, with one more at the end
    std::vector<uint32_t> methods;
    std::vector<MethodDefinition> definitions;  // by method index
    std::optional<Error> damage;
  };

  static uint32_t count_of(const Bytes& table, size_t size) {
    return static_cast<uint32_t>(table.size() / size);
  }
  Bytes class_at(uint32_t index) const {
    return classes_.slice(uint64_t{index} * class_size, class_size);
  }
  const Members& members() const;
  void read_class(uint32_t class_index, uint64_t& budget, Members& out) const;

  bool is_compact_;
  Bytes ids_;
  Bytes data_;
  Bytes strings_;
  Bytes types_;
  Bytes prototypes_;
  Bytes methods_;
  Bytes classes_;
  Lazy<Members> members_;
};

}  // namespace aotscope::dex
