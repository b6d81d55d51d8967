#include "tasks/stack_groups.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace aotscope {
namespace {

// The code versions of a method differ in their addresses, and not in what a reader sees.
std::vector<uint32_t> number_by_appearance(const Stacks& stacks) {
  using Appearance = std::tuple<std::string_view, std::string_view, uint64_t>;
  std::map<Appearance, uint32_t> numbers;
  std::vector<uint32_t> of_symbol;
  for (const FrameSymbol& symbol : stacks.symbols) {
    const Appearance appearance{symbol.module, symbol.name,
                                symbol.il_offset ? *symbol.il_offset : symbol.ip.value};
    of_symbol.push_back(numbers.try_emplace(appearance, numbers.size()).first->second);
  }
  return of_symbol;
}

}  // namespace

std::vector<ThreadGroup> group_threads(const Stacks& stacks) {
  const std::vector<uint32_t> numbers = number_by_appearance(stacks);
  std::map<std::pair<std::vector<uint32_t>, std::string_view>, size_t> known;
  std::vector<ThreadGroup> groups;
  for (const ThreadStack& thread : stacks.threads) {
    size_t group = groups.size();
    if (!thread.crashed && thread.exceptions.empty() && thread.roots.empty()) {
      std::vector<uint32_t> key;
      key.reserve(thread.frames.size());
      for (const Frame& frame : thread.frames) key.push_back(numbers[frame.symbol->index]);
      group = known.try_emplace({std::move(key), thread.stop_reason}, group).first->second;
    }
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(&thread);
  }
  return groups;
}

std::vector<FrameRun> fold_recursion(std::span<const FrameSymbol* const> frames) {
  constexpr size_t longest_cycle = 64;
  constexpr size_t fewest_repeats = 3;
  std::vector<FrameRun> runs;
  for (size_t first = 0; first < frames.size();) {
    FrameRun best{first};
    const auto rest = frames.subspan(first);
    for (size_t length = 1; length <= std::min(longest_cycle, rest.size() / fewest_repeats);
         ++length) {
      const auto alike = std::ranges::mismatch(rest, rest.subspan(length)).in1 - rest.begin();
      const size_t repeats = static_cast<size_t>(alike) / length + 1;
      // The cycle that covers the most frames wins, and of those the shortest.
      const bool covers_more = repeats * length > best.repeats * best.length;
      if (repeats >= fewest_repeats && covers_more) best = {first, length, repeats};
    }
    const bool continues = best.repeats == 1 && !runs.empty() && runs.back().repeats == 1;
    if (continues) {
      ++runs.back().length;
    } else {
      runs.push_back(best);
    }
    first += best.length * best.repeats;
  }
  return runs;
}

}  // namespace aotscope
