#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// What a compiler records about a method besides its code. Offsets are code offsets (see Method),
// and every end is exclusive.

namespace aotscope {

struct OffsetRange {
  uint32_t start = 0;
  uint32_t end = 0;

  bool contains(uint32_t offset) const { return offset >= start && offset < end; }
  bool operator==(const OffsetRange&) const = default;
};

// A stretch of code with unwind information of its own.
struct CodePart {
  enum class Kind : uint8_t { main, funclet, cold };

  OffsetRange range;
  Kind kind = Kind::main;
  uint32_t prolog_size = 0;  // 0 if unknown
};

struct MethodLayout {
  std::vector<CodePart> parts;       // in order, never empty
  std::vector<OffsetRange> epilogs;  // those that the unwind or GC tables list
};

struct Clause {
  enum class Kind : uint8_t { typed_catch, filter, finally, fault };

  Kind kind = Kind::typed_catch;
  OffsetRange protected_range;
  OffsetRange handler;
  uint32_t filter_start = 0;  // the filter ends where the handler starts
  std::string caught_type;    // empty if unknown
};

// From `offset` to the next bound, the code comes from one IL offset or dex pc.
struct Bound {
  enum class Kind : uint8_t { mapped, unmapped, prolog, epilog };
  enum Flag : uint8_t { stack_empty = 1, call = 2, async = 4 };

  uint32_t offset = 0;
  uint32_t bytecode_offset = 0;  // if mapped
  Kind kind = Kind::mapped;
  uint8_t flags = 0;
};

// The bound in force at `offset`: of several at one offset, the last. Null before the first.
const Bound* bound_at(std::span<const Bound> bounds, uint32_t offset);

// Where an argument or a local lives over a range of code.
struct Variable {
  // `unknown` is an argument or a local of a method whose signature is missing.
  enum class Kind : uint8_t { argument, local, hidden, unknown };

  OffsetRange range;
  Kind kind = Kind::local;
  uint32_t index = 0;    // among the arguments (with `this`) or the locals
  std::string name;      // empty if unknown
  std::string location;  // such as "rbx", "fp-0x10" or "[rsi]"
};

}  // namespace aotscope
