#include "unwind/guess.h"

namespace aotscope {
namespace {

constexpr uint64_t longest_call = 7;
constexpr uint64_t largest_frame = 1 << 20;

// x64 instructions cannot be decoded backwards, so this tries each length that a call can have.
bool ends_in_call(Arch arch, Bytes code) {
  if (arch == Arch::arm64) {
    const uint32_t word = code.u32(longest_call - 4);
    // bl, or blr with or without pointer authentication.
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
  }
  if (code.u8(longest_call - 5) == 0xe8) return true;
  for (uint64_t length = 2; length <= longest_call; ++length) {
    const Bytes call = code.from(longest_call - length);
    const uint8_t mode = call.u8(1) >> 6;
    const uint8_t base = call.u8(1) & 7;
    if (call.u8(0) != 0xff || (call.u8(1) >> 3 & 7) != 2) continue;
    const bool has_index = mode != 3 && base == 4;
    const bool is_absolute = mode == 0 && (has_index && length > 2 ? call.u8(2) & 7 : base) == 5;
    const uint64_t displacement = mode == 1 ? 1 : (mode == 2 || is_absolute ? 4 : 0);
    if (length == 2 + (has_index ? 1 : 0) + displacement) return true;
  }
  return false;
}

}  // namespace

std::optional<Caller> CallerGuesser::guess(const Registers& frame, const CodeSite& site,
                                           ProcessAddress limit) {
  if (auto caller = as_leaf(frame, site)) return Caller{*caller, FoundBy::leaf};
  if (auto caller = by_frame_pointer(frame, limit)) return Caller{*caller, FoundBy::frame_pointer};
  if (auto caller = by_scan(frame, limit)) return Caller{*caller, FoundBy::scan};
  return std::nullopt;
}

CallerGuesser::Evidence CallerGuesser::evidence_for(ProcessAddress return_address) const {
  const bool in_code = sites_.has_code(return_address - 1);
  if (!in_code && sites_.modules().module_at(return_address) == nullptr) return Evidence::none;
  const Bytes code =
      sites_.modules().memory().read_some(return_address - longest_call, longest_call);
  if (code.size() < longest_call) return in_code ? Evidence::in_code : Evidence::in_module;
  const bool is_return =
      ends_in_call(cpu_.arch, code) || sites_.at(return_address, false).returns_from_signal;
  return is_return ? Evidence::follows_call : Evidence::none;
}

std::optional<Registers> CallerGuesser::as_leaf(const Registers& frame, const CodeSite& site) {
  // Windows lets only a leaf go without unwind data, and a call to nowhere has set up no frame.
  const bool is_likely =
      sites_.process().os == Os::windows || (site.module == nullptr && !site.code);
  // Elsewhere the link register may be left over from a call that the function itself made.
  if (!frame.interrupted || (cpu_.link_register && !is_likely)) return std::nullopt;
  std::optional<Registers> caller = stack_.apply(FrameRules::at_entry(cpu_), {}, frame);
  const Evidence needed = is_likely ? Evidence::in_module : Evidence::in_code;
  if (!caller || evidence_for(caller->ip) < needed) return std::nullopt;
  return caller;
}

std::optional<Registers> CallerGuesser::by_frame_pointer(const Registers& frame,
                                                         ProcessAddress limit) {
  // Windows x64 lets rbp point anywhere in a frame.
  if (cpu_.arch == Arch::x64 && sites_.process().os == Os::windows) return std::nullopt;
  const ProcessAddress link(frame.get(cpu_.frame_pointer).value_or(0));
  if (!link.within(frame.sp(cpu_), largest_frame) || link.value % 8 != 0) return std::nullopt;
  if (limit && link + 16 > limit) return std::nullopt;
  const std::optional<uint64_t> next_link = stack_.word_at(link);
  const std::optional<uint64_t> return_address = stack_.word_at(link + 8);
  if (!next_link || !return_address) return std::nullopt;

  Registers caller{.ip = stack_.code_address(*return_address)};
  if (evidence_for(caller.ip) == Evidence::none) return std::nullopt;
  caller.set(cpu_.frame_pointer, *next_link);
  caller.set(cpu_.stack_pointer, link.value + 16);
  if (cpu_.link_register) place_stack_pointer(caller);
  return caller;
}

// On arm64 the saved frame pointer may lie anywhere in a frame, so the callee's gives only a lower
// bound for sp. The caller's rules say where its own lies, from which its sp follows.
void CallerGuesser::place_stack_pointer(Registers& caller) {
  const std::optional<FrameRules>& rules = sites_.at(caller).rules;
  if (!rules || rules->cfa.kind != UnwindRule::Kind::value ||
      rules->cfa.base != cpu_.stack_pointer) {
    return;
  }
  const UnwindRule link = rules->registers[cpu_.frame_pointer];
  if (link.kind != UnwindRule::Kind::memory || link.base != UnwindRule::cfa) return;
  const uint64_t sp = caller.values[cpu_.frame_pointer] -
                      static_cast<uint64_t>(int64_t{link.offset} + rules->cfa.offset);
  if (sp >= caller.sp(cpu_).value) caller.set(cpu_.stack_pointer, sp);
}

// A stack is littered with the return addresses of finished calls. The rules at one of those seldom
// lead to another.
bool CallerGuesser::leads_further(const Registers& candidate) {
  const CodeSite& site = sites_.at(candidate);
  if (!site.rules || site.returns_from_signal) return true;
  const std::optional<Registers> caller = stack_.apply(*site.rules, site.expressions, candidate);
  return !caller || !caller->ip || evidence_for(caller->ip) != Evidence::none;
}

// The caller's frame pointer is still in its register, or among the registers that the function
// pushed. Of the values that point to a saved frame pointer and a return address, it is the
// nearest.
std::optional<uint64_t> CallerGuesser::frame_pointer_before(ProcessAddress slot,
                                                            const Registers& frame) {
  constexpr uint64_t most_pushed = 6;
  std::optional<uint64_t> nearest;
  const auto consider = [&](std::optional<uint64_t> value) {
    if (!value || !ProcessAddress(*value).within(slot, largest_frame) || *value % 16 != 0) return;
    if (nearest && *nearest <= *value) return;
    const std::optional<uint64_t> word = stack_.word_at(ProcessAddress(*value + 8));
    if (word && evidence_for(stack_.code_address(*word)) != Evidence::none) nearest = value;
  };
  consider(frame.get(cpu_.frame_pointer));
  for (uint64_t i = 1; i <= most_pushed && slot - 8 * i >= frame.sp(cpu_); ++i) {
    consider(stack_.word_at(slot - 8 * i));
  }
  return nearest;
}

std::optional<Registers> CallerGuesser::by_scan(const Registers& frame, ProcessAddress limit) {
  constexpr uint64_t most_words = 512;
  ProcessAddress slot(align_up(frame.sp(cpu_).value, 8));
  for (uint64_t left = most_words; left > 0 && (!limit || slot + 8 < limit);
       --left, slot = slot + 8) {
    // A call leaves the stack pointer a multiple of 16, with the return address just below it.
    if (slot.value % 16 != 8) continue;
    const std::optional<uint64_t> word = stack_.word_at(slot);
    if (!word) break;
    Registers caller{.ip = stack_.code_address(*word)};
    if (evidence_for(caller.ip) < Evidence::in_code) continue;
    if (limit && sites_.at(caller).is_managed()) continue;
    caller.set(cpu_.stack_pointer, slot.value + 8);
    if (const auto link = frame_pointer_before(slot, frame)) caller.set(cpu_.frame_pointer, *link);
    if (leads_further(caller)) return caller;
  }
  return std::nullopt;
}

}  // namespace aotscope
