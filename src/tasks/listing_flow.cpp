#include "tasks/listing_flow.h"

namespace aotscope {
namespace {

constexpr uint32_t none = ListingLine::none;

unsigned is_padding(const Encoding& encoding) {
  return static_cast<unsigned>(encoding.operation == Operation::nop) |
         static_cast<unsigned>(encoding.flow == Flow::trap);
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
  const std::span<ListingLine> lines = listing_.lines;
  // A first pass without branches finds the few lines that may start a block.
  candidates_.resize(std::max(candidates_.size(), lines.size() + 1));
  uint32_t* end = candidates_.data();
  unsigned cut_off = 1;  // nothing falls through to this line
  for (uint32_t at = 0; at < lines.size(); ++at) {
    const Encoding& encoding = *lines[at].instruction.encoding;
    const unsigned labelled = lines[at].label != 0 ? 1 : 0;
    // Padding before a loop must not count as a way into it.
    const unsigned skipped = cut_off & ~labelled & (at != 0) & is_padding(encoding);
    *end = at;
    end += (labelled | cut_off) & ~skipped;
    cut_off = skipped | (static_cast<unsigned>(encoding.flow > Flow::call) &
                         ~static_cast<unsigned>(encoding.conditional));
  }
  blocks_.clear();
  block_of_label_.assign(1, none);
  for (const uint32_t at : std::span(candidates_.data(), end)) {
    const bool open = at == 0 || lines[at].label == 0;
    if (lines[at].label != 0) {
      lines[at].label = static_cast<uint32_t>(block_of_label_.size());
      block_of_label_.push_back(static_cast<uint32_t>(blocks_.size()));
    }
    blocks_.push_back({.first_line = at, .reached = open, .waiting = open});
  }
  for (const uint32_t line : entries) {
    Block& block = blocks_[block_at(line)];
    block.reached = block.waiting = true;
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
  const size_t end = index + 1 < blocks_.size() ? blocks_[index + 1].first_line : lines.size();
  for (uint32_t at = block.first_line; at < end; ++at) {
    const ListingLine& line = lines[at];
    tracker_.step(at);
    if (line.instruction->flow > Flow::call) {
      if (line.instruction->flow == Flow::jump && line.refers_to != none) {
        enter(block_at(line.refers_to), tracker_.known);
      }
      if (line.jump_table != none) {
        for (const uint32_t offset : listing_.jump_tables[line.jump_table].cases) {
          const uint32_t destination = listing_.line_at(offset);
          if (destination != none) enter(block_at(destination), tracker_.known);
        }
      }
      if (!line.instruction->conditional) return;
    }
  }
  if (end < lines.size()) enter(index + 1, tracker_.known);
}

}  // namespace aotscope
