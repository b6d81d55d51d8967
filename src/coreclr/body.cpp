#include "coreclr/body.h"

#include "unwind/windows_unwind.h"

namespace aotscope::coreclr {
namespace {

constexpr uint32_t most_functions = 1 << 16;
constexpr uint64_t largest_method = 16 << 20;

// Only x64 has a function's end between its start and its unwind data.
uint64_t function_entry_size(const Instance& clr) { return clr.cpu().arch == Arch::x64 ? 12 : 8; }

WindowsUnwindHeader unwind_header_at(const Instance& clr, ProcessAddress unwind) {
  constexpr uint64_t longest = 4096;
  clr.memory.read(unwind, 4, "unwind data");
  return read_windows_unwind_header(clr.cpu().arch,
                                    clr.memory.read_some(unwind, longest, "unwind data"));
}

uint32_t checked_size(ProcessAddress start, uint64_t size) {
  if (size > largest_method) throw_damaged("the code at {:#x} has {} bytes", start.value, size);
  return static_cast<uint32_t>(size);
}

// A lookup in one of the runtime's hash maps of pointers: buckets of four keys and four values,
// with double hashing. The first bucket holds only the count of the others.
uint64_t look_up(const Instance& clr, ProcessAddress map, uint64_t key) {
  constexpr uint64_t slots = 4;
  constexpr uint64_t bucket_size = 2 * slots * pointer_size;
  constexpr uint64_t collided = uint64_t{1} << 63;
  constexpr unsigned most_probes = 256;
  const ProcessAddress buckets = clr.memory.pointer(map + clr.layout.r2r.buckets);
  const uint32_t count = clr.memory.u32(buckets);
  if (count < 2) return 0;
  auto seed = static_cast<uint32_t>(key >> 2);
  const uint32_t step = 1 + (static_cast<uint32_t>(key >> 5) + 1) % (count - 1);
  for (unsigned probe = 0; probe < most_probes; ++probe, seed += step) {
    const Bytes bucket =
        clr.memory.read(buckets + (1 + seed % count) * bucket_size, bucket_size, "entry points");
    for (uint64_t slot = 0; slot < slots; ++slot) {
      if (bucket.u64(slot * pointer_size) != key) continue;
      return bucket.u64((slots + slot) * pointer_size) << 1;
    }
    if ((bucket.u64(slots * pointer_size) & collided) == 0) break;
  }
  return 0;
}

// A small dump has only the entries that the runtime's own search read. This one halves the table
// at the same places.
uint32_t last_function_from(const Instance& clr, ProcessAddress table, uint32_t count,
                            uint64_t offset) {
  const auto start_of = [&](uint32_t index) {
    return clr.memory.read(table + index * function_entry_size(clr), 4, "runtime function").u32(0);
  };
  uint32_t low = 0;
  uint32_t high = count - 1;
  while (high - low > 10) {
    const uint32_t middle = low + (high - low) / 2;
    if (offset < start_of(middle)) {
      high = middle - 1;
    } else {
      low = middle;
    }
  }
  while (low < high && start_of(low + 1) <= offset) ++low;
  return low;
}

}  // namespace

clr::GcInfoFormat gc_format_of(const Instance& clr) {
  return {clr.cpu().arch, clr.process.os, clr.layout.gc_info_version};
}

Function Body::function(const Instance& clr, uint32_t index) const {
  const uint64_t entry_size = function_entry_size(clr);
  const Bytes entry =
      clr.memory.read(functions + index * entry_size, entry_size, "runtime function");
  Function part{.start = base + entry.u32(0), .unwind = base + entry.u32(entry_size - 4)};
  part.size = clr.cpu().arch == Arch::x64
                  ? entry.u32(4) - entry.u32(0)
                  : unwind_header_at(clr, part.unwind).function_length.value_or(0);
  return part;
}

void Body::read_table(const Instance& clr, ProcessAddress address, const char* label,
                      const std::function<void(Bytes)>& decode) const {
  const uint64_t enough = 4096 + uint64_t{size} * 16;
  try {
    decode(clr.memory.read_some(address, enough, label));
  } catch (const Error&) {
    clr.memory.read(address, enough, label);
    throw;
  }
}

std::optional<Body> jit_body(const Instance& clr, const CodeRange& range, ProcessAddress block) {
  constexpr ProcessAddress last_stub_kind(15);
  const Layout::CodeHeader& at = clr.layout.code;
  const Memory& memory = clr.memory;
  const ProcessAddress header(memory.read(block - pointer_size, pointer_size, "JIT code").u64(0));
  if (header <= last_stub_kind) return std::nullopt;
  Body body{.start = block,
            .method = MethodHandle(memory.u64(header + at.method)),
            .base = range.start,
            .functions = header + at.functions,
            .function_count = memory.u32(header + at.function_count),
            .gc_info = memory.pointer(header + at.gc_info),
            .debug_info = memory.pointer(header + at.debug_info),
            .clauses = memory.pointer(header + at.clauses)};
  if (body.function_count - 1 >= most_functions || body.function(clr, 0).start != block) {
    throw_damaged("the header of the code at {:#x} does not describe it", block.value);
  }
  // The JIT may reserve more entries than it fills in.
  while (body.function_count > 1 &&
         memory.u32(body.functions + (body.function_count - 1) * function_entry_size(clr)) == 0) {
    --body.function_count;
  }
  const Function last = body.function(clr, body.function_count - 1);
  body.size = checked_size(block, last.start + last.size - block);
  return body;
}

std::optional<Body> precompiled_body(const Instance& clr, const CodeRange& range,
                                     ProcessAddress address) {
  const Layout::ReadyToRunInfo& at = clr.layout.r2r;
  const Memory& memory = clr.memory;
  const ProcessAddress info = memory.pointer(range.module + clr.layout.module.r2r_info);
  const ProcessAddress entry_points = memory.pointer(info + at.composite) + at.entry_points;
  const ProcessAddress table = memory.pointer(info + at.functions);
  const uint32_t count = memory.u32(info + at.function_count);
  if (count == 0) return std::nullopt;
  const uint64_t entry_size = function_entry_size(clr);
  const auto start_of = [&](uint32_t index) {
    return range.start + memory.u32(table + index * entry_size);
  };

  // Funclets follow their method, and are no entry points.
  const uint32_t found = last_function_from(clr, table, count, address - range.start);
  Body body{.precompiled = true, .base = range.start, .functions = table + found * entry_size};
  if (const Function part = body.function(clr, 0); !address.within(part.start, part.size)) {
    return std::nullopt;
  }
  constexpr uint32_t most_funclets = 1024;
  uint32_t first = found;
  while (!(body.method = MethodHandle(look_up(clr, entry_points, start_of(first).value)))) {
    if (first == 0 || found - first == most_funclets) return std::nullopt;
    --first;
  }

  body.functions = table + first * entry_size;
  const Function main = body.function(clr, 0);
  constexpr uint64_t personality_size = 4;
  body.start = main.start;
  body.gc_info =
      main.unwind + align_up(unwind_header_at(clr, main.unwind).size, 4) + personality_size;
  body.read_table(clr, body.gc_info, "GC info", [&](Bytes info) {
    body.size = checked_size(body.start, clr::gc_code_length(info, gc_format_of(clr)));
  });
  if (!address.within(body.start, body.size)) return std::nullopt;
  const auto is_own = [&](uint32_t index) {
    const auto offset = memory.try_get<uint32_t>(table + index * entry_size);
    return index < count && offset && (range.start + *offset).within(body.start, body.size);
  };
  while (body.function_count < most_funclets && is_own(first + body.function_count)) {
    ++body.function_count;
  }
  return body;
}

}  // namespace aotscope::coreclr
