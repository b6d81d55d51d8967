#include "tasks/diff_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

#include "base/escape.h"
#include "isa/decoder.h"

namespace aotscope {
namespace {

constexpr uint32_t none = ListingLine::none;
constexpr size_t npos = std::string_view::npos;
constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr size_t mnemonic_width = 8;

constexpr uint32_t bit_of(Register number) { return number < max_registers ? 1U << number : 0; }

// Whether a number that follows `before` is one that shifts, as in <Total>b__3_0, <Lines>d__12,
// <>c__DisplayClass5_0, <>9__3_0 and <Main>g__Local|7_0.
bool leads_to_ordinal(std::string_view before) {
  if (before.ends_with("__")) return before.size() > 4 && before[before.size() - 4] == '>';
  return before.ends_with('|') || before.ends_with("<>c__DisplayClass");
}

// A type with no metadata goes by its address, as in "typeof(type_269d18)". Appends up to the last
// such one, without the addresses, and returns the rest.
std::string_view append_unnamed_types(std::string_view name, Text& out) {
  constexpr std::string_view prefix = "type_";
  constexpr size_t shortest_address = 4;
  const auto in_word = [&](size_t at) {
    return at < name.size() && (llvm::isAlnum(name[at]) || name[at] == '_');
  };
  for (size_t at = 0; (at = name.find(prefix, at)) != npos;) {
    const bool starts_word = at == 0 || (!in_word(at - 1) && name[at - 1] != '.');
    at += prefix.size();
    const size_t end = std::min(name.find_first_not_of(hex_digits, at), name.size());
    if (!starts_word || end - at < shortest_address || in_word(end)) continue;
    out << name.substr(0, at) << '#';
    name.remove_prefix(end);
    at = 0;
  }
  return name;
}

// Only a floating-point or vector register is surely loaded with a constant, not an address.
bool reads_constant(const Encoding& encoding) {
  if (!encoding.uses_memory() || encoding.operation == Operation::store) return false;
  const std::string_view operands = encoding.before_hole();
  return encoding.flow == Flow::next && encoding.data[0] == no_register &&
         (operands.find("mm") != npos || operands.find_first_of("sdq") == 0) &&
         operands.find("word") != 1;
}

}  // namespace

void append_stable_name(std::string_view name, Text& out) {
  const std::string_view before_hex = name.substr(0, name.find_last_not_of(hex_digits) + 1);
  if (before_hex == "method_") {
    out << unnamed_method;
    return;
  }
  // A place rather than a name, such as "boot image+0x39ad8".
  if (before_hex.ends_with("+0x") || before_hex.ends_with(" at 0x")) {
    out << before_hex << '#';
    return;
  }
  if (name.starts_with('"')) {
    out << name;
    return;
  }
  name = append_unnamed_types(name, out);
  if (name.find(".<") != npos) {
    for (size_t at = 1; at < name.size(); ++at) {
      if (name[at] < '0' || name[at] > '9' || !leads_to_ordinal(name.substr(0, at))) continue;
      out << name.substr(0, at) << '#';
      name.remove_prefix(std::min(name.find_first_not_of("0123456789", at), name.size()));
      at = 0;
    }
  }
  out << name;
}

void StableCode::read(const Method& method) {
  text_.clear();
  lines_.clear();
  labels_.clear();
  const Listing& listing = lister_.list_code(method);
  find_pieces(listing);
  for (size_t index = 0; index < listing.lines.size(); ++index) {
    write(listing, listing.lines[index], pieces_[index]);
    end_line(method.address_at(listing.lines[index].offset));
  }
  if (method.cold_size > 0) {
    text_ << "; cold part at ";
    write_label(listing.line_at(method.size));
    end_line({});
  }
  // Catching another type changes no instruction.
  image_.clauses(method, clauses_);
  for (const Clause& clause : clauses_) {
    if (clause.kind != Clause::Kind::typed_catch) continue;
    text_ << "; catch " << clause.caught_type << " at ";
    write_label(listing.line_at(clause.handler.start));
    end_line({});
  }
}

void StableCode::end_line(Rva address) {
  text_ << '\n';
  lines_.push_back(
      {address, static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(labels_.size())});
}

// An address may be built in steps: adrp and an offset in the page; movw, movt and perhaps adding
// the pc; on x86, popping the pc and a displacement from it.
void StableCode::find_pieces(const Listing& listing) {
  const std::span<const ListingLine> lines = listing.lines;
  pieces_.assign(lines.size(), {});
  if (listing.instruction_set == InstructionSet::x64) return;
  uint32_t holds_base = 0;
  std::array<Rva, max_registers> bases;
  std::array<std::array<uint32_t, 2>, max_registers> halves;
  halves.fill({none, none});
  const auto mark_halves = [&](Register number) {
    for (uint32_t& half : halves[number]) {
      if (half != none) pieces_[std::exchange(half, none)].is_one = true;
    }
  };
  for (uint32_t index = 0; index < lines.size(); ++index) {
    const Instruction instruction = lines[index].instruction;
    const Rva address = listing.method.address_at(lines[index].offset);
    const Register into = instruction->data[0];
    if ((holds_base & bit_of(instruction->base)) != 0 &&
        (instruction->uses_memory() || instruction->operation == Operation::set)) {
      pieces_[index] = {true, bases[instruction->base] + instruction.value};
    }
    holds_base &= ~instruction->writes;
    if (into >= max_registers) continue;
    const Instruction previous = lines[index > 0 ? index - 1 : 0].instruction;
    if (instruction->hole == Hole::page ||
        (previous->flow == Flow::call && previous->hole == Hole::destination &&
         Rva(previous.value) == address && listing.instruction_set == InstructionSet::x86)) {
      holds_base |= bit_of(into);
      bases[into] = instruction->hole == Hole::page ? Rva(instruction.value) : address;
    } else if (instruction->hole == Hole::immediate) {
      const bool is_high = instruction->operation == Operation::set_high;
      halves[into] = {is_high ? halves[into][0] : index, is_high ? index : none};
      if (is_high && image_.relocation_target(address - previous->size)) mark_halves(into);
    } else if (instruction->operation == Operation::add &&
               (instruction->base == pc_register || instruction->index == pc_register)) {
      mark_halves(into);
    }
  }
}

void StableCode::write(const Listing& listing, const ListingLine& line, Piece piece) {
  const Encoding& encoding = *line.instruction.encoding;
  if (encoding.flow == Flow::undecoded) {
    text_ << "(bad)   " << to_hex(listing.bytes_of(line));
    return;
  }
  const size_t start = text_.size();
  const std::string_view operands = encoding.before_hole();
  text_ << encoding.mnemonic();
  if (!operands.empty() || encoding.hole != Hole::none)
    text_.pad_to(std::max(start + mnemonic_width, text_.size() + 1));
  const bool is_named = line.target || line.refers_to != none;
  const bool has_offset = piece.is_one || (is_named && line.instruction.value != 0);
  if (encoding.hole != Hole::none) {
    text_ << operands;
    write_hole(listing, line, piece);
    text_ << encoding.after_hole();
    if (line.target_is_hole) return;
  } else if (const size_t open = operands.find_first_of("[#"); has_offset && open != npos) {
    const bool is_memory = operands[open] == '[';
    text_ << operands.substr(0, open + (is_memory ? 1 : 0));
    write_reference(line, piece.address);
    if (is_memory) text_ << operands.substr(std::min(operands.find(']'), operands.size()));
    return;
  } else {
    text_ << operands;
  }
  if (is_named && !line.named_again) {
    text_ << "  ; ";
    write_reference(line, {});
  } else if (line.jump_table != none) {
    text_ << "  ; cases";
    for (const uint32_t offset : listing.jump_tables[line.jump_table].cases) {
      text_ << ' ';
      write_label(listing.line_at(offset));
    }
  }
}

void StableCode::write_hole(const Listing& listing, const ListingLine& line, Piece piece) {
  const Instruction instruction = line.instruction;
  if (instruction->hole == Hole::page || instruction->hole == Hole::immediate) {
    if (instruction->hole == Hole::immediate && !piece.is_one)
      return spell_hole(instruction, listing.instruction_set, text_);
    text_ << (instruction->hole == Hole::page ? "page" : "half");
    return;
  }
  if (instruction->hole != Hole::absolute) return write_reference(line, Rva(instruction.value));
  const Rva field = listing.method.address_at(line.offset) + instruction->hole_offset;
  const std::optional<Rva> relocated = image_.relocation_target(field);
  if (relocated || piece.is_one || line.target || line.refers_to != none)
    return write_reference(line, relocated.value_or(piece.address));
  spell_hole(instruction, listing.instruction_set, text_);
}

void StableCode::write_reference(const ListingLine& line, Rva address) {
  if (line.refers_to != none) return write_label(line.refers_to);
  const Target target = line.target || !line.is_data ? line.target : image_.target_at(address);
  if (target) return append_stable_name(target.name, text_);
  const Encoding& encoding = *line.instruction.encoding;
  const Bytes constant =
      reads_constant(encoding) ? image_.bytes_from(address).clipped(0, encoding.width) : Bytes();
  text_ << (constant.empty() ? "address" : "constant " + to_hex(constant.span()));
}

void StableCode::write_label(uint32_t line) {
  text_ << label_mark;
  labels_.push_back(line);
}

uint64_t StableCode::hash() const {
  const llvm::ArrayRef labels(reinterpret_cast<const uint8_t*>(labels_.data()),
                              labels_.size() * sizeof(uint32_t));
  return llvm::xxh3_64bits(llvm::StringRef(text_.view())) ^ llvm::xxh3_64bits(labels);
}

std::string_view StableCode::text_of(size_t line) const {
  const uint32_t start = line == 0 ? 0 : lines_[line - 1].text_end;
  return text_.view().substr(start, lines_[line].text_end - 1 - start);
}

std::span<const uint32_t> StableCode::labels_of(size_t line) const {
  const uint32_t start = line == 0 ? 0 : lines_[line - 1].labels_end;
  return std::span(labels_).subspan(start, lines_[line].labels_end - start);
}

}  // namespace aotscope
