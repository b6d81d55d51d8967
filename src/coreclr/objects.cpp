#include "coreclr/objects.h"

#include <algorithm>

#include "base/cursor.h"
#include "base/escape.h"
#include "base/limits.h"
#include "coreclr/types.h"

namespace aotscope::coreclr {
namespace {

constexpr uint64_t length_field = 8;
constexpr uint64_t first_character = 12;
constexpr uint64_t first_element = 16;

// A collection in progress marks an object in the low bits of this pointer.
TypeHandle type_of(const Instance& clr, ProcessAddress object) {
  return TypeHandle(clr.pointer_or_null(object).value & ~(pointer_size - 1));
}

bool starts_string(const Instance& clr, ProcessAddress address) {
  const TypeHandle type = type_of(clr, address);
  return type && type.value == clr.pointer_or_null(clr.globals.string_type).value;
}

bool starts_object(const Instance& clr, ProcessAddress address) {
  return address.value % pointer_size == 0 &&
         (TypeInfo::exists(clr, type_of(clr, address)) || starts_string(clr, address));
}

// The distance to the next object.
uint64_t size_of(const Instance& clr, ProcessAddress object) {
  const TypeInfo type(clr, type_of(clr, object));
  const uint64_t element_size = type.element_size();
  const uint64_t length = element_size == 0 ? 0 : clr.memory.u32(object + length_field);
  return align_up(type.base_size() + length * element_size, pointer_size);
}

// A field can hold a type handle too, as a RuntimeType's does. Only an object's own is followed, at
// the distance of its size, by another object, a gap that the collector left, or unused space.
bool is_followed_by_object(const Instance& clr, ProcessAddress object, uint64_t size) {
  const ProcessAddress next = object + size;
  const TypeHandle type = type_of(clr, next);
  if (!type || starts_object(clr, next)) return true;
  constexpr uint32_t flags_of_gap = 0x80000001;
  const auto flags = clr.memory.try_get<uint32_t>(ProcessAddress(type.value));
  return (flags.value_or(0) & (flags_of_gap | UINT16_MAX)) == flags_of_gap;
}

// A byte array: a count, and then for each frame its address, stack pointer, method and flags.
std::vector<SavedFrame> saved_trace(const Instance& clr, ProcessAddress array) {
  struct StoredFrame {
    uint64_t instruction;
    uint64_t sp;
    uint64_t method;
    uint64_t flags;
  };
  constexpr uint64_t header_size = 16;
  if (!starts_object(clr, array)) return {};
  // If some frame's code can be unloaded, an array of what keeps it alive comes first.
  if (TypeInfo(clr, type_of(clr, array)).element_size() == pointer_size) {
    array = clr.pointer_or_null(array + first_element);
  }
  const auto count = clr.memory.try_get<uint32_t>(array + first_element);
  const auto length = clr.memory.try_get<uint32_t>(array + length_field);
  if (!count || !length || *length < header_size) return {};
  const uint64_t size =
      std::min(std::min(*count, Limits::stack_frames) * sizeof(StoredFrame), *length - header_size);
  std::vector<SavedFrame> trace;
  for (Cursor cursor(clr.memory.read_some(array + first_element + header_size, size));
       cursor.remaining() >= sizeof(StoredFrame);) {
    const auto frame = cursor.read<StoredFrame>();
    trace.push_back({ProcessAddress(frame.instruction), MethodHandle(frame.method)});
  }
  return trace;
}

}  // namespace

std::optional<ObjectSummary> object_at(const Instance& clr, ProcessAddress object) {
  if (!starts_object(clr, object)) return std::nullopt;
  return ObjectSummary{type_of(clr, object), string_at(clr, object, ObjectSummary::longest_text)};
}

std::optional<ProcessAddress> object_around(const Instance& clr, ProcessAddress address) {
  const ProcessAddress heap_start = clr.pointer_or_null(clr.globals.heap_start);
  const ProcessAddress heap_end = clr.pointer_or_null(clr.globals.heap_end);
  if (address < heap_start || address >= heap_end) {
    // String literals lie outside the heap.
    const ProcessAddress literal = address - first_character;
    return starts_string(clr, literal) ? std::optional(literal) : std::nullopt;
  }

  constexpr uint64_t farthest = 128 << 10;  // more than any object outside the large object heap
  constexpr uint64_t page_size = 4096;
  const uint64_t reach = std::min(farthest, address - heap_start);
  Bytes page;
  for (uint64_t distance = address.value % pointer_size; distance < reach;
       distance += pointer_size) {
    const ProcessAddress start = address - distance;
    const uint64_t offset = start.value % page_size;
    if (page.empty() || offset == page_size - pointer_size) {
      page = clr.memory.read_some(start - offset, offset + pointer_size);
      if (!page.has(offset, pointer_size)) break;
    }
    const ProcessAddress type(page.u64(offset));
    if (type.value < page_size || (type >= heap_start && type < heap_end)) continue;
    // The lower half of a header is unused, but for a few of the collector's flags.
    const uint32_t unused = offset > 0 ? page.u32(offset - pointer_size) : 0;
    if (unused > UINT8_MAX || !starts_object(clr, start)) continue;
    const uint64_t size = size_of(clr, start);
    if (!is_followed_by_object(clr, start, size)) continue;
    // An empty span may point just past the last element, which is the next object's header.
    return distance < size ? std::optional(start) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<std::string> string_at(const Instance& clr, ProcessAddress object, uint32_t longest) {
  if (!starts_string(clr, object)) return std::nullopt;
  const std::optional<uint32_t> length = clr.memory.try_get<uint32_t>(object + length_field);
  if (!length) return std::nullopt;
  const uint64_t size = uint64_t{2} * std::min(*length, longest);
  const Bytes text = clr.memory.read_some(object + first_character, size);
  if (text.size() < size) return std::nullopt;
  return to_utf8(text);
}

std::optional<std::string> string_of_characters(const Instance& clr, ProcessAddress characters,
                                                uint32_t longest) {
  return string_at(clr, characters - first_character, longest);
}

ExceptionObject exception_at(const Instance& clr, ProcessAddress object) {
  const Layout::Exception& at = clr.layout.exception;
  clr.memory.read(object, pointer_size, "exception");
  return {.type = type_of(clr, object),
          .message = string_at(clr, clr.pointer_or_null(object + at.message), Limits::name_length),
          .hresult = clr.memory.try_get<uint32_t>(object + at.hresult),
          .inner = clr.pointer_or_null(object + at.inner),
          .trace = saved_trace(clr, clr.pointer_or_null(object + at.trace))};
}

}  // namespace aotscope::coreclr
