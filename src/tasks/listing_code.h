#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "isa/decoder.h"
#include "tasks/listing_flow.h"

namespace aotscope {

// Fills in a Listing from the code alone: lines, data, labels, jump tables and targets.
class CodeReader {
 public:
  CodeReader(const Image& image, Listing& listing);

  void read(const Method& method);

 private:
  Decoder& decoder_for(InstructionSet set);
  void decode();
  void decode_part(Decoder& decoder, const Bytes& code, Rva address, uint32_t first_offset,
                   uint32_t size);
  uint32_t add_lines(std::span<const Instruction> run, uint32_t offset);
  bool mark_literal(size_t first_linking);
  Instruction data_item(const Bytes& code, uint32_t at, uint32_t offset, uint32_t room) const;
  uint32_t room_before_data(uint32_t offset, uint32_t size) const;
  bool mark_data(uint32_t offset, uint32_t size);
  void link_line(uint32_t index);
  void read_literal(ListingLine& line);
  void link_jump_tables();
  bool learn_from_registers();
  Target direct_target(Rva destination);
  Target follow_thunk(Rva address);

  const Image& image_;
  Listing& listing_;
  std::optional<Decoder> decoder_;
  std::optional<Decoder> a32_decoder_;
  std::array<Instruction, Decoder::longest_run> run_;
  ValueTracker tracker_;
  FlowAnalysis flow_;
  std::vector<uint32_t> first_line_from_;
  std::vector<uint8_t> data_sizes_;  // for each byte of code; empty while no data is known
  std::vector<ValueTracker::DataUse> data_uses_;
  std::vector<uint32_t> linking_;  // the lines that may refer to others
  size_t linking_count_ = 0;
  std::vector<uint32_t> entries_;
  std::unordered_map<uint64_t, Target> thunks_;
};

}  // namespace aotscope
