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
    {{".byte"}, {".short"}, {".long"}, {".quad"}}};
constexpr std::array<Encoding, 4> data_encodings = [] {
  std::array<Encoding, 4> encodings;
  for (size_t log = 0; log < encodings.size(); ++log) {
    const auto end = static_cast<uint8_t>(std::string_view(directives[log].data()).size());
    encodings[log] = {.text = directives[log].data(),
                      .size = static_cast<uint8_t>(1 << log),
                      .mnemonic_end = end,
                      .hole_at = end,
                      .text_end = end,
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
      for (const uint32_t index : std::span(linking_).first(linking_count_)) link_line(index);
    }
    link_jump_tables();
    number_labels();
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
  for (uint32_t at = 0; at < size;) {
    // Nothing is decoded ahead of known data, so that no line is decoded many times.
    const size_t most = data_sizes_.empty() ? run_.size() : 1;
    const size_t count = decoder.decode_run(code, at, size, address + at, {run_.data(), most});
    for (const Instruction& instruction : std::span(run_).first(count)) {
      const uint32_t offset = first_offset + at;
      if (!data_sizes_.empty() && room_before_data(offset, instruction->size) < instruction->size) {
        const Instruction data = data_item(code, at, offset, size - at);
        add_line(data, offset).is_data = true;
        at += data->size;
        break;
      }
      linking_[linking_count_] = static_cast<uint32_t>(listing_.lines.size());
      linking_count_ += holds_address(instruction->hole) ? 1 : 0;
      add_line(instruction, offset);
      at += instruction->size;
      // One test that nearly always fails is much cheaper than two that fail half of the time.
      const uint64_t read_at = instruction->uses_memory() ? Rva(instruction.value) - address : size;
      if (read_at < size && instruction->hole == Hole::address) [[unlikely]] {
        mark_data(first_offset + static_cast<uint32_t>(read_at), instruction->width);
      }
    }
  }
}

inline ListingLine& CodeReader::add_line(Instruction instruction, uint32_t offset) {
  ListingLine& line = listing_.lines.emplace_back();
  line.instruction = instruction;
  line.offset = offset;
  // Fills more than this line needs; the next one corrects the rest.
  std::fill_n(&first_line_from_[offset + 1], longest_instruction + 1,
              static_cast<uint32_t>(listing_.lines.size()));
  return line;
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

void CodeReader::number_labels() {
  uint32_t labels = 0;
  for (ListingLine& line : listing_.lines) {
    const uint32_t has_label = std::min(line.label, 1U);
    labels += has_label;
    line.label = has_label * labels;
  }
}

// Sets the label of the line referred to to 1, which number_labels() turns into its number.
void CodeReader::link_line(uint32_t index) {
  ListingLine& line = listing_.lines[index];
  const Encoding& encoding = *line.instruction.encoding;
  const Method& method = listing_.method;
  line.target_is_hole = true;
  Rva address(line.instruction.value);
  if (encoding.hole == Hole::absolute) {
    if (encoding.operation != Operation::set) return;
    address = image_.relocation_target(method.address_at(line.offset) + encoding.hole_offset)
                  .value_or(Rva(UINT64_MAX));
  }
  const std::optional<uint32_t> offset = method.offset_of(address);
  const bool jumps = encoding.flow == Flow::jump && encoding.hole == Hole::destination;
  if (!offset || (*offset == 0 && !jumps)) {
    if (encoding.hole == Hole::destination) line.target = direct_target(address);
    return;
  }
  const uint32_t referred = listing_.line_at(*offset);
  if (referred == none || (encoding.flow == Flow::call && referred == index + 1)) return;
  if (encoding.flow == Flow::jump && !jumps) return;  // through a literal
  line.refers_to = referred;
  listing_.lines[referred].label = 1;
  if (!jumps) entries_.push_back(referred);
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
