#include "tasks/listing_flow.h"

namespace aotscope {
namespace {

constexpr uint32_t none = ListingLine::none;

bool is_padding(const Encoding& encoding) {
  return encoding.operation == Operation::nop || encoding.flow == Flow::trap;
}

}  // namespace

void FlowAnalysis::run(std::span<const uint32_t> entries) {
  tracker_.start(listing_.method, listing_.lines);
  values_.clear();
  swept_ = 0;
  find_blocks(entries);
  while (swept_ < blocks_.size()) {
    if (blocks_[swept_++].waiting) run_block(swept_ - 1);
  }
  run_waiting();
  // What is left is reached in ways that the code does not show.
  for (uint32_t block = 0; block < blocks_.size(); ++block) {
    if (blocks_[block].reached) continue;
    enter(block, 0);
    run_waiting();
  }
}

void FlowAnalysis::find_blocks(std::span<const uint32_t> entries) {
  constexpr uint32_t entry = none - 1;
  const std::span<const ListingLine> lines = listing_.lines;
  blocks_.clear();
  block_at_.assign(lines.size() + 1, none);
  block_at_[0] = entry;
  for (const uint32_t line : entries) block_at_[line] = entry;
  bool cut_off = false;  // nothing falls through to this line
  for (uint32_t at = 0; at < lines.size(); ++at) {
    const Encoding& encoding = *lines[at].instruction.encoding;
    const bool labelled = lines[at].label != 0;
    if (labelled || cut_off || block_at_[at] == entry) {
      // Padding before a loop must not count as a way into it.
      if (!labelled && block_at_[at] != entry && is_padding(encoding)) continue;
      const bool open = !labelled || block_at_[at] == entry;
      block_at_[at] = static_cast<uint32_t>(blocks_.size());
      blocks_.push_back({.first_line = at, .reached = open, .waiting = open});
    }
    cut_off = !encoding.falls_through();
  }
}

Value& FlowAnalysis::stored_value(const Block& block, unsigned number) {
  return values_[block.first_value + std::popcount(block.first_known & ((1U << number) - 1))];
}

// Control comes to a block, with the tracker's values in the registers of `known`.
void FlowAnalysis::enter(uint32_t index, uint32_t known) {
  Block& block = blocks_[index];
  if (block.reached) {
    known &= block.known;
    for (uint32_t rest = known; rest != 0; rest &= rest - 1) {
      const int number = std::countr_zero(rest);
      if (!stored_value(block, number).same_as(tracker_.values[number])) known &= ~(1U << number);
    }
    if (known == block.known) return;
  } else {
    block.reached = true;
    block.first_known = known;
    block.first_value = static_cast<uint32_t>(values_.size());
    for (uint32_t rest = known; rest != 0; rest &= rest - 1) {
      values_.push_back(tracker_.values[std::countr_zero(rest)]);
    }
  }
  block.known = known;
  if (!std::exchange(block.waiting, true) && index < swept_) behind_.push_back(index);
}

void FlowAnalysis::run_waiting() {
  while (!behind_.empty()) {
    const uint32_t block = behind_.back();
    behind_.pop_back();
    run_block(block);
  }
}

void FlowAnalysis::run_block(uint32_t index) {
  Block& block = blocks_[index];
  block.waiting = false;
  tracker_.known = block.known;
  for (uint32_t rest = block.known; rest != 0; rest &= rest - 1) {
    const int number = std::countr_zero(rest);
    tracker_.values[number] = stored_value(block, number);
  }
  const std::span<const ListingLine> lines = listing_.lines;
  for (uint32_t at = block.first_line; at < lines.size();) {
    const ListingLine& line = lines[at];
    tracker_.step(at);
    if (line.instruction->flow > Flow::call) {
      if (line.instruction->flow == Flow::jump && line.refers_to != none) {
        enter(block_at_[line.refers_to], tracker_.known);
      }
      if (line.jump_table != none) {
        for (const uint32_t offset : listing_.jump_tables[line.jump_table].cases) {
          const uint32_t destination = listing_.line_at(offset);
          if (destination != none) enter(block_at_[destination], tracker_.known);
        }
      }
      if (!line.instruction->conditional) return;
    }
    if (block_at_[++at] != none) return enter(block_at_[at], tracker_.known);
  }
}

}  // namespace aotscope
