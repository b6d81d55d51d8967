#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// The frames that logs hold, wherever they stand on a line:
//
//     Shop.dll+0x1e6f4   ./app(+0x1234)                           a module and an address in it
//     app!<BaseAddress>+0x12a42a                                  NativeAOT, without a name
//     Shop.Cart.Total(Int32) + 0x4b                               NativeAOT, or .NET on phones
//     Shop.Cart.Total (System.Int32 n) [0x0001a] in <MVID>:0      Mono
//     Shop.Cart.Total(Int32 n) in Shop.dll:token 0x6000012+0x1a   CoreCLR, without a PDB
//     MVID 0x06000012 IL_001a                                     crash reporters
//     #01 pc 00012345  /data/app/base.odex (BuildId: 0f3a)        Android
//     7f3c1e6f4 [unknown] (/app/Shop.dll)                         perf script
//
// A frame is known by its numbers and the punctuation around them, so words such as "at" and "in"
// may be in any language.

namespace aotscope {

struct LoggedFrame {
  // What `offset` counts from.
  enum class Kind : uint8_t {
    address,          // the module's base
    file_offset,      // the start of the module's file
    process_address,  // zero: only a logged mapping can place it
    method_offset,    // the method's machine code, or its IL if the module has IL
    il_offset,        // the IL of the method or the token
  };
  // Whether the offset is that of an instruction, or follows the call that the frame is in.
  enum class Position : uint8_t { instruction, after_call, unknown };

  Kind kind = Kind::address;
  Position position = Position::unknown;
  uint64_t offset = 0;
  std::optional<uint32_t> token;
  std::optional<uint32_t> into_function;  // a tombstone's "(name+120)"
  // Each of these is empty if the frame lacks it.
  std::string_view module;  // a name or a path
  std::string_view method;
  std::string_view mvid;
  std::string_view build_id;
  size_t end = 0;  // where the frame's text ends on its line
};

// Appends the frames on one line, in order, in time linear in its length.
void find_frames(std::string_view line, std::vector<LoggedFrame>& out);

// A line of `perf script --show-mmap-events`.
struct LoggedMapping {
  std::string_view path;
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t file_offset = 0;
  int64_t process = 0;
  int64_t thread = 0;
};
std::optional<LoggedMapping> find_mapping(std::string_view line);

// The id on the first line of a perf sample: the process's if perf printed it, or else the
// thread's.
std::optional<int64_t> find_sampled_id(std::string_view line);

}  // namespace aotscope
