#include "tasks/listing_code.h"

#include "tasks/listing_switch.h"

namespace aotscope {
namespace {

constexpr uint32_t none = ListingLine::none;
constexpr uint32_t longest_instruction = 15;

bool holds_address(Hole hole) {
  return hole == Hole::destination || hole == Hole::address || hole == Hole::absolute;
}

// Data is listed as instructions of these encodings, by the logarithm of their size.
constexpr std::array<std::array<char, 8 + Encoding::text_slack>, 4> directives = {
    {{".byte   "}, {".short  "}, {".long   "}, {".quad   "}}};
constexpr std::array<Encoding, 4> data_encodings = [] {
  std::array<Encoding, 4> encodings;
  for (size_t log = 0; log < encodings.size(); ++log) {
    const auto end = static_cast<uint8_t>(std::string_view(directives[log].data()).find(' '));
    encodings[log] = {.text = directives[log].data(),
                      .size = static_cast<uint8_t>(1 << log),
                      .mnemonic_end = end,
                      .operands_at = Encoding::operand_column,
                      .hole_at = Encoding::operand_column,
                      .text_end = Encoding::operand_column,
                      .hole = Hole::absolute,
                      .flow = Flow::trap};
  }
  return encodings;
}();

}  // namespace

CodeReader::CodeReader(const Image& image, Listing& listing)
    : image_(image), listing_(listing), tracker_(image), flow_(listing, tracker_) {}

Decoder& CodeReader::decoder_for(InstructionSet set) {
  std::optional<Decoder>& decoder = set == InstructionSet::a32 ? a32_decoder_ : decoder_;
  return decoder ? *decoder : decoder.emplace(set);
}

// A jump table or a constant pool shows only once registers have been followed, and then changes
// what the code around it is. So a method that has one is read again.
void CodeReader::read(const Method& method) {
  constexpr int most_rounds = 4;
  listing_.method = method;
  listing_.instruction_set = method.a32 ? InstructionSet::a32 : image_.cpu().instruction_set;
  listing_.hot_code = image_.code_at(method.address, method.size);
  listing_.cold_code =
      method.cold_size > 0 ? image_.code_at(method.cold_address, method.cold_size) : Bytes();
  listing_.jump_tables.clear();
  data_uses_.clear();
  decoder_for(listing_.instruction_set).trim();
  size_t data_applied = SIZE_MAX;
  for (int round = 1;; ++round) {
    if (std::exchange(data_applied, data_uses_.size()) != data_uses_.size()) {
      decode();
      entries_.clear();
      listing_.literals.clear();
      for (const uint32_t index : std::span(linking_).first(linking_count_)) link_line(index);
    }
    link_jump_tables();
    flow_.run(entries_);
    if (round == most_rounds || !learn_from_registers()) break;
  }
}

void CodeReader::decode() {
  const Method& method = listing_.method;
  listing_.lines.clear();
  linking_count_ = 0;
  data_sizes_.clear();
  for (const auto& [offset, size] : data_uses_) mark_data(offset, size);
  const size_t length = size_t{method.size} + method.cold_size;
  if (linking_.size() <= length) {
    linking_.resize(length + 1);
    first_line_from_.resize(length + 1 + longest_instruction);
  }
  first_line_from_[0] = 0;
  listing_.first_line_from = std::span(first_line_from_).first(length);
  // The decoder is quicker when it may look past the end, so it gets the rest of the section.
  Decoder& decoder = decoder_for(listing_.instruction_set);
  decode_part(decoder, image_.bytes_from(method.address), method.address, 0, method.size);
  if (method.cold_size > 0) {
    decode_part(decoder, image_.bytes_from(method.cold_address), method.cold_address, method.size,
                method.cold_size);
  }
}

void CodeReader::decode_part(Decoder& decoder, const Bytes& code, Rva address,
                             uint32_t first_offset, uint32_t size) {
  std::vector<ListingLine>& lines = listing_.lines;
  const size_t lines_before = lines.size();
  const size_t linking_before = linking_count_;
  for (uint32_t at = 0; at < size;) {
    const uint32_t offset = first_offset + at;
    // Once there is data, nothing is decoded ahead, since any line may reveal more.
    const bool has_data = !data_sizes_.empty();
    const std::span room = std::span(run_).first(has_data ? 1 : run_.size());
    const std::span run = room.first(decoder.decode_run(code, at, size, address + at, room));
    const bool is_data = has_data && room_before_data(offset, run[0]->size) < run[0]->size;
    if (is_data) run[0] = data_item(code, at, offset, size - at);

    const size_t linking_count = linking_count_;
    at = add_lines(run, offset) - first_offset;
    if (is_data) {
      lines.back().is_data = true;
      linking_count_ = linking_count;
    } else if (mark_literal(linking_count) && !has_data) {
      lines.resize(lines_before);
      linking_count_ = linking_before;
      at = 0;
    }
  }
}

// Returns the offset after them.
uint32_t CodeReader::add_lines(std::span<const Instruction> run, uint32_t offset) {
  auto index = static_cast<uint32_t>(listing_.lines.size());
  listing_.lines.resize(index + run.size());
  ListingLine* const lines = listing_.lines.data();
  uint32_t* const first_line_from = first_line_from_.data();
  uint32_t* linking = &linking_[linking_count_];
  for (const Instruction instruction : run) {
    lines[index].instruction = instruction;
    lines[index].offset = offset;
    *linking = index++;
    linking += holds_address(instruction->hole) ? 1 : 0;
    // Fills more than this line needs; the next one corrects the rest.
    std::fill_n(first_line_from + offset + 1, longest_instruction + 1, index);
    offset += instruction->size;
  }
  linking_count_ = static_cast<size_t>(linking - linking_.data());
  return offset;
}

// Marks what a line reads from the method itself, and returns whether one does. Only the first such
// line of a run is sure to be an instruction.
bool CodeReader::mark_literal(size_t first_linking) {
  for (size_t at = first_linking; at < linking_count_; ++at) {
    const Instruction instruction = listing_.lines[linking_[at]].instruction;
    const std::optional<uint32_t> offset = listing_.method.offset_of(Rva(instruction.value));
    if (offset && instruction->hole == Hole::address && instruction->uses_memory()) {
      mark_data(*offset, instruction->width);
      return true;
    }
  }
  return false;
}

uint32_t CodeReader::room_before_data(uint32_t offset, uint32_t size) const {
  uint32_t room = 0;
  while (room < size && data_sizes_[offset + room] == 0) ++room;
  return room;
}

// An item of data, or a byte of the padding before one.
Instruction CodeReader::data_item(const Bytes& code, uint32_t at, uint32_t offset,
                                  uint32_t room) const {
  const uint32_t size = std::bit_floor(std::clamp<uint32_t>(data_sizes_[offset], 1, room));
  int64_t value = 0;
  std::memcpy(&value, code.slice(at, size).data(), size);
  return {&data_encodings[std::countr_zero(size)], value};
}

// Returns whether that was news.
bool CodeReader::mark_data(uint32_t offset, uint32_t size) {
  const uint32_t length = listing_.method.code_length();
  data_sizes_.resize(size_t{length} + longest_instruction);
  const bool is_new = data_sizes_[offset] == 0;
  const uint8_t widest = image_.cpu().pointer_size;
  const uint32_t total = std::min(size == 0 ? 4 : size, length - offset);
  for (uint32_t at = 0; at < total; at += widest) {
    data_sizes_[offset + at] = static_cast<uint8_t>(std::min<uint32_t>(total - at, widest));
  }
  return is_new;
}

// Sets the label of the line referred to to 1, which the flow analysis turns into its number.
void CodeReader::link_line(uint32_t index) {
  ListingLine& line = listing_.lines[index];
  const Encoding& encoding = *line.instruction.encoding;
  const Method& method = listing_.method;
  line.target_is_hole = true;
  Rva address(line.instruction.value);
  if (encoding.hole == Hole::absolute) {
    const bool is_pushed = encoding.step != 0;
    if (encoding.operation != Operation::set && !is_pushed) return;
    address = image_.relocation_target(method.address_at(line.offset) + encoding.hole_offset)
                  .value_or(Rva(UINT64_MAX));
  }
  const std::optional<uint32_t> offset = method.offset_of(address);
  const bool jumps = encoding.flow == Flow::jump && encoding.hole == Hole::destination;
  if (!offset || (*offset == 0 && !jumps)) {
    if (encoding.hole == Hole::destination) line.target = direct_target(address);
    if (encoding.operation == Operation::load) read_literal(line);
    return;
  }
  const uint32_t referred = listing_.line_at(*offset);
  if (referred == none || (encoding.flow == Flow::call && referred == index + 1)) return;
  if (encoding.flow == Flow::jump && !jumps) return;  // through a literal
  line.refers_to = referred;
  listing_.lines[referred].label = 1;
  if (!jumps) entries_.push_back(referred);
}

// On arm and arm64 a load relative to the pc is of a constant, unless the loader fills it in.
void CodeReader::read_literal(ListingLine& line) {
  const Rva address(line.instruction.value);
  if (!image_.cpu().link_register || image_.relocation_target(address)) return;
  const Bytes value = image_.bytes_from(address).clipped(0, line.instruction->width);
  if (value.empty() || value.size() != line.instruction->width) return;
  line.literal = static_cast<uint32_t>(listing_.literals.size());
  listing_.literals.push_back(value);
}

void CodeReader::link_jump_tables() {
  std::vector<ListingLine>& lines = listing_.lines;
  for (uint32_t index = 0; index < listing_.jump_tables.size(); ++index) {
    const JumpTable& table = listing_.jump_tables[index];
    const uint32_t jump = listing_.line_at(table.jump_offset);
    if (jump != none && !table.cases.empty()) lines[jump].jump_table = index;
    for (size_t number = 0; number < table.cases.size(); ++number) {
      const uint32_t destination = listing_.line_at(table.cases[number]);
      if (destination == none) continue;
      lines[destination].label = 1;
      const auto offset = listing_.method.offset_of(table.address + number * table.entry_size);
      const uint32_t entry = offset ? listing_.line_at(*offset) : none;
      if (entry != none && lines[entry].is_data) lines[entry].refers_to = destination;
    }
  }
}

// Returns whether there is a new table or new data.
bool CodeReader::learn_from_registers() {
  bool learned = false;
  const auto add_data = [&](ValueTracker::DataUse use) {
    if (!mark_data(use.offset, use.size)) return;
    data_uses_.push_back(use);
    learned = true;
  };
  for (const ValueTracker::DataUse use : tracker_.data_uses) add_data(use);
  // Many jumps could claim one long table, so all share a budget that follows the code's size.
  size_t budget = size_t{16} * listing_.method.code_length();
  for (const ValueTracker::TableJump& jump : tracker_.table_jumps) {
    uint32_t& table_index = listing_.lines[jump.line].jump_table;
    if (table_index != none) continue;
    JumpTable table = read_jump_table(image_, listing_, jump, budget);
    if (table.cases.empty()) continue;
    budget -= table.cases.size();
    for (size_t number = 0; number < table.cases.size(); ++number) {
      const auto offset = listing_.method.offset_of(table.address + number * table.entry_size);
      if (offset) add_data({*offset, table.entry_size});
    }
    table_index = static_cast<uint32_t>(listing_.jump_tables.size());
    listing_.jump_tables.push_back(std::move(table));
    learned = true;
  }
  return learned;
}

Target CodeReader::direct_target(Rva destination) {
  if (const Target target = image_.target_at(destination)) return target;
  const auto [known, is_new] = thunks_.try_emplace(destination.value);
  if (is_new && !image_.method_at(destination)) known->second = follow_thunk(destination);
  return known->second;
}

// A thunk belongs to no method, and is a few straight instructions that end in a jump. It has the
// name of what that jumps to.
Target CodeReader::follow_thunk(Rva address) {
  std::array<ListingLine, 12> lines;
  const Bytes code = image_.bytes_from(address);
  Decoder& decoder = decoder_for(listing_.instruction_set);
  tracker_.start({.address = address}, lines);
  for (uint32_t index = 0, at = 0; index < lines.size() && at < code.size(); ++index) {
    ListingLine& line = lines[index];
    line.instruction = decoder.decode(code, at, address + at);
    line.offset = at;
    tracker_.step(index);
    at = line.end();
    if (line.instruction->flow == Flow::next) continue;
    if (line.instruction->flow != Flow::jump || line.instruction->conditional) break;
    if (line.instruction->hole != Hole::destination) return line.target;
    return image_.target_at(Rva(line.instruction.value));
  }
  return {};
}

}  // namespace aotscope
