#include "image/unwind_table.h"

#include <cstdlib>

#include "base/error.h"
#include "base/escape.h"

namespace aotscope {
namespace {

int32_t stack_offset(int64_t offset) {
  if (!std::in_range<int32_t>(offset)) throw_damaged("unwind rules: a frame of over 2 GiB");
  return static_cast<int32_t>(offset);
}

Row describe_row(const UnwindRow& row, const UnwindTable& table, const Cpu& cpu) {
  const auto spelled = [&](UnwindRule rule) {
    Text text;
    spell_rule(rule, table, cpu, text);
    return text.str();
  };
  const FrameRules& rules = row.rules;
  Row out;
  out.add("offset", row.offset).add("cfa", spelled(rules.cfa));
  if (rules.cfa.kind == UnwindRule::Kind::undefined) return out;

  std::vector<std::string> saved;
  for (Register number = 0; number < max_registers; ++number) {
    const UnwindRule rule = rules.registers[number];
    if (rule.kind == UnwindRule::Kind::unchanged) continue;
    if (number == cpu.link_register && rule == rules.return_address) continue;
    saved.push_back(format("{}={}", cpu.register_name(number), spelled(rule)));
  }
  out.add("return_address", spelled(rules.return_address)).add("saved", std::move(saved));
  if (rules.signed_return_address) out.add("signed", true);
  if (rules.signal_frame) out.add("signal_frame", true);
  return out;
}

}  // namespace

UnwindRule UnwindRule::value(Register base, int64_t offset) {
  return {Kind::value, base, stack_offset(offset)};
}

UnwindRule UnwindRule::memory(Register base, int64_t offset) {
  return {Kind::memory, base, stack_offset(offset)};
}

FrameRules FrameRules::at_entry(const Cpu& cpu) {
  if (cpu.link_register) {
    return {.cfa = UnwindRule::value(cpu.stack_pointer),
            .return_address = UnwindRule::value(*cpu.link_register)};
  }
  return {.cfa = UnwindRule::value(cpu.stack_pointer, cpu.pointer_size),
          .return_address = UnwindRule::memory(UnwindRule::cfa, -cpu.pointer_size)};
}

void UnwindTable::clear() {
  rows.clear();
  expressions.clear();
  codes.clear();
}

void UnwindTable::set(uint32_t offset, const FrameRules& rules) {
  while (!rows.empty() && rows.back().offset >= offset) rows.pop_back();
  if (rows.empty() || rows.back().rules != rules) rows.push_back({offset, rules});
}

const FrameRules* UnwindTable::at(uint32_t offset) const {
  const auto after = std::ranges::upper_bound(rows, offset, {}, &UnwindRow::offset);
  if (after == rows.begin()) return nullptr;
  const FrameRules& rules = std::prev(after)->rules;
  return rules.cfa.kind == UnwindRule::Kind::undefined ? nullptr : &rules;
}

void spell_rule(UnwindRule rule, const UnwindTable& table, const Cpu& cpu, Text& out) {
  using enum UnwindRule::Kind;
  if (rule.kind == unchanged || rule.kind == undefined) {
    out << (rule.kind == unchanged ? "unchanged" : "undefined");
    return;
  }
  const bool stored = rule.kind == memory || rule.kind == expression_memory;
  if (stored) out << '[';
  if (rule.kind == value || rule.kind == memory) {
    out << (rule.base == UnwindRule::cfa ? "cfa" : cpu.register_name(rule.base));
    if (rule.offset != 0) {
      out << (rule.offset < 0 ? '-' : '+')
          << Hex{static_cast<uint64_t>(std::abs(int64_t{rule.offset}))};
    }
  } else {
    out << "expression " << to_hex(table.expressions.at(static_cast<size_t>(rule.offset)).span());
  }
  if (stored) out << ']';
}

void describe_unwind_table(const UnwindTable& table, const Cpu& cpu, Row& out) {
  std::vector<Row> codes;
  for (const UnwindCode& code : table.codes) {
    codes.emplace_back().add("offset", code.offset).add("code", code.text);
  }
  std::vector<Row> rules;
  for (const UnwindRow& row : table.rows) {
    const bool marks_end = &row == &table.rows.back() && row.rules == FrameRules{};
    if (!marks_end) rules.push_back(describe_row(row, table, cpu));
  }
  out.add("codes", std::move(codes)).add("rules", std::move(rules));
}

}  // namespace aotscope
