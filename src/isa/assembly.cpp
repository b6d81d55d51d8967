#include "isa/assembly.h"

#include <algorithm>
#include <charconv>
#include <optional>

namespace aotscope {
namespace {

using Kind = Operand::Kind;

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Removes the next word from `text`, skipping blanks and commas.
std::string_view take_word(std::string_view& text) {
  const auto separates = [](char c) { return is_blank(c) || c == ','; };
  const auto start = std::ranges::find_if_not(text, separates);
  const auto end = std::find_if(start, text.end(), separates);
  text = {end, text.end()};
  return {start, end};
}

// "#-0x10", "0x1f" or "12".
std::optional<int64_t> parse_number(std::string_view text) {
  if (text.starts_with('#')) text.remove_prefix(1);
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  if (text.empty() || !is_digit(text[0])) return std::nullopt;
  const bool hex = text.starts_with("0x");
  const char* end = text.data() + text.size();
  uint64_t value = 0;
  const auto result = hex ? std::from_chars(text.data() + 2, end, value, 16)
                          : std::from_chars(text.data(), end, value);
  if (result.ptr != end) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - value : value);
}

// A letter, a number and perhaps a suffix: "x19", "r8d".
struct NumberedName {
  char letter;
  Register number;
  std::string_view suffix;
};

std::optional<NumberedName> parse_numbered(std::string_view name) {
  if (name.size() < 2 || !is_digit(name[1])) return std::nullopt;
  const size_t digits = name.size() > 2 && is_digit(name[2]) ? 2 : 1;
  const int number = digits == 2 ? (name[1] - '0') * 10 + name[2] - '0' : name[1] - '0';
  if (number >= static_cast<int>(max_registers)) return std::nullopt;
  return NumberedName{name[0], static_cast<Register>(number), name.substr(1 + digits)};
}

RegisterName parse_x86_register(std::string_view name) {
  if (const auto numbered = parse_numbered(name); numbered && numbered->letter == 'r') {
    const std::string_view suffix = numbered->suffix;
    return {numbered->number, static_cast<uint8_t>(suffix.empty()  ? 8
                                                   : suffix == "d" ? 4
                                                   : suffix == "w" ? 2
                                                                   : 1)};
  }
  if (name.size() < 2 || name.size() > 3) return {};
  if (name == "rip") return {pc_register, 8};
  constexpr std::array<std::string_view, 8> words = {"ax", "cx", "dx", "bx",
                                                     "sp", "bp", "si", "di"};
  const uint8_t width = name.size() == 2 ? 2 : name[0] == 'r' ? 8 : name[0] == 'e' ? 4 : 1;
  const std::string_view word = name.substr(width >= 4 ? 1 : 0, 2);
  for (Register number = 0; number < static_cast<Register>(words.size()); ++number) {
    if (word[0] != words[number][0]) continue;
    if (word[1] == words[number][1]) return {number, width};
    if (number < 4 && width == 2 && (word[1] == 'l' || word[1] == 'h')) return {number, 1};
  }
  return {};
}

uint8_t vector_width(char letter) {
  const size_t log = std::string_view("bhsdq").find(letter);
  return log == std::string_view::npos ? 0 : static_cast<uint8_t>(1 << log);
}

RegisterName parse_arm64_register(std::string_view name) {
  if (const auto numbered = parse_numbered(name); numbered && numbered->suffix.empty()) {
    if (numbered->letter == 'x') return {numbered->number, 8};
    if (numbered->letter == 'w') return {numbered->number, 4};
    return {no_register, vector_width(numbered->letter)};
  }
  if (name == "sp") return {31, 8};
  if (name == "wsp") return {31, 4};
  if (name == "fp") return {29, 8};
  if (name == "lr") return {30, 8};
  if (name == "xzr") return {no_register, 8};
  if (name == "wzr") return {no_register, 4};
  return {};
}

RegisterName parse_arm_register(std::string_view name) {
  if (const auto numbered = parse_numbered(name); numbered && numbered->suffix.empty()) {
    if (numbered->letter == 'r') return {numbered->number, 4};
    return {no_register, vector_width(numbered->letter)};
  }
  if (name == "sp") return {13, 4};
  if (name == "lr") return {14, 4};
  if (name == "pc") return {pc_register, 4};
  return {};
}

uint8_t x86_memory_width(std::string_view prefix) {
  constexpr std::array<std::string_view, 7> names = {"byte",    "word",    "dword",  "qword",
                                                     "xmmword", "ymmword", "zmmword"};
  const auto found = std::ranges::find(names, take_word(prefix));
  return found == names.end() ? 0 : static_cast<uint8_t>(1 << (found - names.begin()));
}

// "qword ptr gs:[rax + 8*rcx - 0x10]" or "[sp, #-0x10]!".
void parse_memory(Operand& operand, size_t open, InstructionSet set) {
  const std::string_view prefix = operand.text.substr(0, open);
  operand.kind = Kind::memory;
  operand.inside = operand.text.substr(open + 1, operand.text.find(']', open) - open - 1);
  if (is_x86(set)) operand.width = x86_memory_width(prefix);
  if (prefix.ends_with("fs:")) operand.base = fs_segment;
  if (prefix.ends_with("gs:")) operand.base = gs_segment;
  bool subtracts = false;
  for (std::string_view rest = operand.inside; !rest.empty();) {
    const std::string_view word = take_word(rest);
    if (word == "+" || word == "-") {
      subtracts = word == "-";
    } else if (const auto number = parse_number(word)) {
      operand.number = subtracts ? -*number : *number;
    } else if (operand.base == no_register && word.find('*') == std::string_view::npos) {
      operand.base = parse_register(word.substr(0, word.find(':')), set).number;
      if (operand.base == no_register) operand.index = pc_register;
    } else {
      operand.index = parse_register(word.substr(word.find('*') + 1), set).number;
      // An index that is no general register must not pass for none.
      if (operand.index == no_register) operand.index = pc_register;
      if (!is_x86(set)) break;  // only a shift of the index can follow
    }
  }
}

void parse_list(Operand& operand, InstructionSet set) {
  operand.kind = Kind::list;
  for (std::string_view rest = operand.text.substr(1, operand.text.find('}') - 1); !rest.empty();) {
    const RegisterName name = parse_register(take_word(rest), set);
    operand.width += name.width;
    if (name.number != no_register) operand.list |= 1U << std::min<unsigned>(name.number, 15);
  }
}

void parse_operand(std::string_view text, InstructionSet set, Operand& operand) {
  operand.text = text;
  operand.writes_back = text.ends_with('!');
  if (operand.writes_back) text.remove_suffix(1);
  // On arm, a bracket after a name chooses a lane.
  const size_t open = is_x86(set) ? text.find('[') : text.starts_with('[') ? 0 : text.npos;
  if (open != std::string_view::npos) {
    parse_memory(operand, open, set);
  } else if (is_arm32(set) && text.starts_with('{')) {
    parse_list(operand, set);
  } else if (const auto number = parse_number(text)) {
    operand.kind = Kind::number;
    operand.number = *number;
  } else {
    const RegisterName name = parse_register(text, set);
    operand.kind = name.width == 0 ? Kind::other : Kind::in_register;
    operand.base = name.number;
    operand.width = name.width;
  }
}

// LLVM puts a tab before the operands. On x86 it also puts one after a prefix.
size_t mnemonic_size(std::string_view text, InstructionSet set) {
  if (!is_x86(set)) return std::ranges::find_if(text, is_blank) - text.begin();
  constexpr std::array<std::string_view, 13> prefixes = {
      "lock",   "rep",   "repne",    "notrack",  "data16", "data32", "addr16",
      "addr32", "rex64", "xacquire", "xrelease", "fs",     "gs"};
  std::string_view rest = text;
  for (bool is_prefix = true; is_prefix && !rest.empty();) {
    const std::string_view word = take_word(rest);
    is_prefix = word.starts_with('{') || std::ranges::find(prefixes, word) != prefixes.end();
  }
  return text.size() - rest.size();
}

}  // namespace

RegisterName parse_register(std::string_view name, InstructionSet set) {
  if (is_x86(set)) return parse_x86_register(name);
  return is_arm32(set) ? parse_arm_register(name) : parse_arm64_register(name);
}

const Operand* Assembly::memory() const {
  const auto found = std::ranges::find(operands, Kind::memory, &Operand::kind);
  return found == operands.end() ? nullptr : &*found;
}

Assembly parse_assembly(std::string_view text, InstructionSet set) {
  text = trimmed(text);
  Assembly assembly;
  assembly.mnemonic = text.substr(0, mnemonic_size(text, set));
  assembly.operand_text = text = trimmed(text.substr(assembly.mnemonic.size()));
  while (!text.empty() && assembly.count < assembly.operands.size()) {
    // Only arm has commas inside an operand, which then starts with a bracket.
    const size_t inside = text[0] == '[' ? text.find(']') : text[0] == '{' ? text.find('}') : 0;
    const size_t end = std::min(text.find(',', inside), text.size());
    parse_operand(trimmed(text.substr(0, end)), set, assembly.operands[assembly.count++]);
    text = trimmed(text.substr(std::min(end + 1, text.size())));
  }
  return assembly;
}

}  // namespace aotscope
