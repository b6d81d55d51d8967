#pragma once

#include <cstddef>
#include <cstdint>

namespace aotscope {

// Caps on whatever a few bytes of input could otherwise make arbitrarily large. Each is far above
// what real files hold; docs/limits.md lists them.
struct Limits {
  // Levels in a signature, a nest of types, or any other recursive structure.
  static constexpr unsigned nesting_depth = 128;
  // Bytes in one spelled name. Generic substitution can double a name at each level.
  static constexpr size_t name_length = 64 << 10;
  // Bytes that one compressed stream or dehydrated region may expand to.
  static constexpr uint64_t inflated_size = uint64_t{4} << 30;
  // Bytes from the first method of an image to the end of its last.
  static constexpr uint64_t code_span = uint64_t{4} << 30;
  // How many times its file's size an image's methods may add up to, as they can share bodies.
  static constexpr uint64_t code_sharing = 64;
  // Bytes in one method's debug info, fixups or clauses, and in its GC info. Methods can share
  // these.
  static constexpr uint64_t method_table_bytes(uint64_t code_length) {
    return (4 << 10) + 64 * code_length;
  }
  static constexpr uint64_t gc_info_bytes(uint64_t code_length) {
    return (64 << 10) + 512 * code_length;
  }
  // Assemblies in one composite image.
  static constexpr size_t components = 1 << 16;
  // Bytes of remembered names in one table, beyond a kilobyte for each thing named.
  static constexpr size_t name_cache_bytes = 256 << 20;
  // Bytes in one downloaded file.
  static constexpr uint64_t download_size = uint64_t{4} << 30;
  // Slots in one method's GC info, and bytes in all its decoded live sets.
  static constexpr uint32_t gc_slots = 1 << 18;
  static constexpr size_t gc_live_set_bytes = 256 << 20;
  // Links followed in one chain: unwind info, a runtime's lists, redirections.
  static constexpr uint32_t chain_length = 1 << 20;
  // Frames in one thread's stack.
  static constexpr uint32_t stack_frames = 1 << 20;
  // Bytes in a line of text input that is searched for frames or addresses.
  static constexpr size_t line_length = 16 << 20;
  // Damage messages printed for one run; the rest are counted.
  static constexpr unsigned damage_messages = 50;
};

}  // namespace aotscope
