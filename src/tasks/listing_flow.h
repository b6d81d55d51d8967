#pragma once

#include <vector>

#include "tasks/listing_values.h"

namespace aotscope {

// Runs a ValueTracker over a method's control flow until nothing changes. Where paths meet, a
// register keeps its value only if that is the same on all of them, so no name is a guess.
class FlowAnalysis {
 public:
  FlowAnalysis(Listing& listing, ValueTracker& tracker) : listing_(listing), tracker_(tracker) {}

  // Each line that another refers to has some label, and gets its number here. `entries` are those
  // of them that control may reach from anywhere.
  void run(std::span<const uint32_t> entries);

 private:
  struct Block {
    uint32_t first_line = 0;
    uint32_t known = 0;        // at its start
    uint32_t first_known = 0;  // when it was first reached; `known` only loses bits
    uint32_t first_value = 0;  // into values_, which has one for each bit of first_known
    bool reached = false;
    bool waiting = false;
  };

  void find_blocks(std::span<const uint32_t> entries);
  uint32_t block_at(uint32_t line) const { return block_of_label_[listing_.lines[line].label]; }
  void enter(uint32_t block, uint32_t known);
  void run_block(uint32_t block);
  void run_waiting();
  Value& stored_value(const Block& block, unsigned number);

  Listing& listing_;
  ValueTracker& tracker_;
  std::vector<Block> blocks_;
  std::vector<uint32_t> block_of_label_;
  std::vector<uint32_t> candidates_;
  std::vector<Value> values_;
  uint32_t swept_ = 0;            // blocks before this one have had their first turn
  std::vector<uint32_t> behind_;  // those of them that wait for another
};

}  // namespace aotscope
