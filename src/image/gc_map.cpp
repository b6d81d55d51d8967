#include "image/gc_map.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "base/limits.h"
#include "base/row.h"

namespace aotscope {

void GcMap::clear() {
  code_length = 0;
  header = {};
  words_per_set = 0;
  slots.clear();
  safepoints.clear();
  ranges.clear();
  changes.clear();
  live_words.clear();
  unlisted_calls.clear();
  pushed_bytes.clear();
  no_gc_regions.clear();
  stack_maps.clear();
  inlined_frames.clear();
  dex_registers.clear();
}

void GcMap::size_live_sets(size_t tracked_slots) {
  words_per_set = static_cast<uint32_t>((tracked_slots + 63) / 64);
}

LiveSetId GcMap::add_live_sets(size_t count) {
  if (words_per_set == 0) return 0;
  const auto used = static_cast<uint32_t>(live_words.size());
  const uint64_t words = used + uint64_t{words_per_set} * count;
  if (words > Limits::gc_live_set_bytes / sizeof(uint64_t)) {
    throw_damaged("GC info: the live sets exceed {} MiB", Limits::gc_live_set_bytes >> 20);
  }
  live_words.resize(words);
  return used / words_per_set;
}

LiveSetId GcMap::add_live_set(const uint64_t* words) {
  const LiveSetId id = add_live_sets();
  for (size_t i = 0; i < words_per_set; ++i) live_words[size_t{id} * words_per_set + i] = words[i];
  return id;
}

uint32_t GcMap::pushed_bytes_at(uint32_t offset) const {
  const auto after = std::ranges::upper_bound(pushed_bytes, offset, {}, &PushedBytes::offset);
  return after == pushed_bytes.begin() ? 0 : after[-1].bytes;
}

void describe_gc_header(const GcHeader& header, const Cpu& cpu, Row& out) {
  const auto flag = [&](std::string_view key, bool set) {
    if (set) out.add(key, true);
  };
  const auto word = [&](std::string_view key, std::string_view text) {
    if (!text.empty()) out.add(key, text);
  };
  const auto number = [&](std::string_view key, std::optional<uint32_t> value) {
    if (value) out.add(key, *value);
  };
  const auto slot = [&](std::string_view key, std::optional<Location> location) {
    if (!location) return;
    Text text;
    spell_location(*location, cpu, text);
    out.add(key, text.view());
  };

  word("return_kind", header.return_kind);
  if (header.frame_register) word("frame_register", cpu.register_name(*header.frame_register));
  number("frame_size", header.frame_size);
  number("argument_size", header.argument_size);
  number("outgoing_area", header.outgoing_area);
  number("prolog_size", header.prolog_size);
  number("epilog_size", header.epilog_size);
  if (header.saved_registers != 0) {
    std::vector<std::string> names;
    for (uint32_t bits = header.saved_registers; bits != 0; bits &= bits - 1) {
      names.emplace_back(cpu.register_name(std::countr_zero(bits)));
    }
    out.add("saved_registers", std::move(names));
  }
  if (header.saved_float_registers != 0) {
    out.add("saved_float_mask", Hex{header.saved_float_registers});
  }
  number("dex_registers", header.dex_registers);
  slot("generics_context", header.generics_context);
  word("generics_context_kind", header.generics_context_kind);
  slot("security_object", header.security_object);
  slot("gs_cookie", header.gs_cookie);
  if (header.gs_cookie_range) {
    out.add("gs_cookie_start", header.gs_cookie_range->start);
    out.add("gs_cookie_end", header.gs_cookie_range->end);
  }
  slot("psp_sym", header.psp_sym);
  slot("reverse_pinvoke_frame", header.reverse_pinvoke_frame);
  flag("synchronized", header.synchronized);
  if (header.synchronized_range) {
    out.add("synchronized_start", header.synchronized_range->start);
    out.add("synchronized_end", header.synchronized_range->end);
  }
  flag("edit_and_continue", header.edit_and_continue);
  number("edit_and_continue_area", header.edit_and_continue_area);
  number("edit_and_continue_frame", header.edit_and_continue_frame);
  flag("varargs", header.varargs);
  flag("reports_only_leaf", header.reports_only_leaf);
  flag("tail_calls", header.has_tail_calls);
  flag("handlers", header.has_handlers);
  flag("localloc", header.has_localloc);
  flag("double_aligned", header.double_aligned);
  flag("profiler_callbacks", header.profiler_callbacks);
  flag("async", header.async);
}

void spell_slot(const GcSlot& slot, const Cpu& cpu, Text& out) {
  spell_location(slot.location, cpu, out);
  if (slot.interior) out << ":interior";
  if (slot.pinned) out << ":pinned";
  if (slot.holds_this) out << ":this";
}

std::string_view stack_map_kind_name(StackMap::Kind kind) {
  constexpr std::array<std::string_view, 4> names = {"default", "catch", "osr", "debug"};
  return names.at(static_cast<size_t>(kind));
}

void spell_dex_register(DexRegister where, const Cpu& cpu, Text& out) {
  using enum DexRegister::Kind;
  switch (where.kind) {
    case dead:
      out << "dead";
      break;
    case stack:
      spell_location({Location::Base::sp, where.value}, cpu, out);
      break;
    case constant:
      out << '#' << where.value;
      break;
    case in_register:
    case in_register_high:
      spell_location({.value = where.value}, cpu, out);
      break;
    case in_float_register:
    case in_float_register_high:
      out << 'f' << where.value;
      break;
  }
  if (where.kind == in_register_high || where.kind == in_float_register_high) out << ":high";
}

}  // namespace aotscope
