#include "views/gc_text.h"

#include <array>
#include <vector>

#include "views/row_view.h"

namespace aotscope {
namespace {

constexpr size_t line_width = 100;
constexpr size_t label_width = 13;

// Writes "  label      item item ...", and goes on under the first item if the line grows long.
class LabelledLine {
 public:
  LabelledLine(std::string_view label, std::string_view separator, const Palette& palette,
               Text& out)
      : label_(label), separator_(separator), palette_(palette), out_(out) {}

  void add(std::string_view item) {
    if (column_ == 0) {
      out_ << "  " << palette_.label << label_ << palette_.reset;
      out_.pad_to(out_.size() + label_width - 2 - label_.size());
      column_ = label_width;
    } else if (column_ + separator_.size() + item.size() + 1 > line_width) {
      out_ << separator_ << '\n';
      out_.pad_to(out_.size() + label_width);
      column_ = label_width;
    } else {
      out_ << separator_ << ' ';
      column_ += separator_.size() + 1;
    }
    out_ << item;
    column_ += item.size();
  }

  void end() {
    if (column_ > 0) out_ << '\n';
  }

 private:
  std::string_view label_;
  std::string_view separator_;
  const Palette& palette_;
  Text& out_;
  size_t column_ = 0;
};

class TextWriter {
 public:
  TextWriter(const GcMap& map, const Cpu& cpu, const Palette& palette)
      : map_(map), cpu_(cpu), palette_(palette) {}

  void write_map(const Method& method, Text& out) {
    const size_t start = out.size();
    write_header(out);
    name_slots();
    write_slots("tracked", true, out);
    write_slots("untracked", false, out);
    write_x86_tables(out);

    if (!map_.safepoints.empty()) write_label("safepoints", out) << '\n';
    for (size_t i = 0; i < map_.safepoints.size(); ++i) {
      write_point(method, map_.safepoints[i], out);
      if (i < map_.stack_maps.size()) write_stack_map(map_.stack_maps[i], out);
    }
    for (const InterruptibleRange& range : map_.ranges) {
      write_range(range.range, write_label("interruptible", out) << ' ');
      out << '\n';
      if (grid_width_ == 0) continue;
      for (const LivePoint& change : map_.changes_in(range)) write_point(method, change, out);
    }
    if (map_.ranges.empty() && map_.unlisted_calls.size() > 1) {
      write_label("other calls", out) << ", by return address\n";
      for (const LivePoint& point : map_.unlisted_calls) write_point(method, point, out);
    }
    if (out.size() == start) out << palette_.dim << "  no references" << palette_.reset << '\n';
  }

 private:
  Text& write_label(std::string_view label, Text& out) const {
    return out << "  " << palette_.label << label << palette_.reset;
  }

  static void write_range(OffsetRange range, Text& out) {
    out << '+' << Hex{range.start} << "..+" << Hex{range.end};
  }

  void write_header(Text& out) {
    LabelledLine line("header", ";", palette_, out);
    Row row;
    describe_gc_header(map_.header, cpu_, row);
    for (const Field& field : row.fields()) {
      const auto* number = std::get_if<int64_t>(&field.value);
      if (number != nullptr && *number == 0) continue;
      item_.clear();
      for (const char c : field.key) item_ << (c == '_' ? ' ' : c);
      if (number != nullptr && (field.key.ends_with("_start") || field.key.ends_with("_end"))) {
        item_ << " +" << Hex{static_cast<uint64_t>(*number)};
      } else if (!std::holds_alternative<bool>(field.value)) {
        write_value(field.value, item_ << ' ');
      }
      line.add(item_.view());
    }
    line.end();
  }

  void name_slots() {
    names_.clear();
    name_starts_.assign(1, 0);
    grid_width_ = 0;
    for (const GcSlot& slot : map_.slots) {
      spell_slot(slot, cpu_, names_);
      if (slot.tracked) grid_width_ += names_.size() - name_starts_.back() + 1;
      name_starts_.push_back(names_.size());
    }
  }

  std::string_view slot_name(size_t slot) const {
    return names_.view().substr(name_starts_[slot], name_starts_[slot + 1] - name_starts_[slot]);
  }

  void write_slots(std::string_view label, bool tracked, Text& out) const {
    LabelledLine line(label, "", palette_, out);
    for (size_t slot = 0; slot < map_.slots.size(); ++slot) {
      if (map_.slots[slot].tracked == tracked) line.add(slot_name(slot));
    }
    line.end();
  }

  void write_x86_tables(Text& out) {
    LabelledLine regions("no GC", "", palette_, out);
    for (const OffsetRange& region : map_.no_gc_regions) {
      item_.clear();
      write_range(region, item_);
      regions.add(item_.view());
    }
    regions.end();
    LabelledLine pushes("pushed", ",", palette_, out);
    for (const PushedBytes& pushed : map_.pushed_bytes) {
      item_.clear();
      item_ << pushed.bytes << " at +" << Hex{pushed.offset};
      pushes.add(item_.view());
    }
    pushes.end();
  }

  // If they fit, each slot keeps a column of its own, so a lifetime reads as a vertical stripe.
  void write_point(const Method& method, const LivePoint& point, Text& out) const {
    constexpr size_t widest_grid = 80;
    const unsigned digits = (std::bit_width(map_.code_length) + 3) / 4;
    out << "    " << palette_.dim << HexDigits{method.address_at(point.offset).value} << "  +0x"
        << HexDigits{point.offset, digits} << palette_.reset << palette_.live << ' ';
    const size_t start = out.size();
    for_each_slot(map_.live_set(point.live), [&](uint32_t slot) {
      if (grid_width_ <= widest_grid) out.pad_to(start + name_starts_[slot] + slot);
      out << ' ' << slot_name(slot);
    });
    if (out.size() == start) out << " -";
    out << palette_.reset << '\n';
  }

  void write_stack_map(const StackMap& stack_map, Text& out) const {
    out << "      " << palette_.dim << stack_map_kind_name(stack_map.kind);
    if (stack_map.dex_pc) out << ", dex pc " << Hex{*stack_map.dex_pc};
    for (const InlinedFrame& frame : map_.inlined_at(stack_map)) {
      out << " > inlined method";
      if (frame.dex_method_index) out << ' ' << *frame.dex_method_index;
      if (frame.dex_pc) out << ", dex pc " << Hex{*frame.dex_pc};
    }
    const std::span<const DexRegister> registers = map_.dex_registers_at(stack_map);
    for (size_t number = 0; number < registers.size(); ++number) {
      if (registers[number].kind == DexRegister::Kind::dead) continue;
      spell_dex_register(registers[number], cpu_, out << "  v" << number << '=');
    }
    out << palette_.reset << '\n';
  }

  const GcMap& map_;
  const Cpu& cpu_;
  const Palette& palette_;
  Text item_;
  Text names_;
  std::vector<size_t> name_starts_;
  size_t grid_width_ = 0;
};

}  // namespace

void write_gc_map_text(const GcMap& map, const Cpu& cpu, const Method& method,
                       const Palette& palette, Text& out) {
  TextWriter(map, cpu, palette).write_map(method, out);
}

void write_live_slots_text(const GcMap& map, const Cpu& cpu, uint32_t offset, LiveAnswer answer,
                           std::span<const uint32_t> live, const Palette& palette, Text& out) {
  constexpr std::array<std::string_view, 5> answers = {
      "a safepoint", "interruptible code",
      "no safepoint; a call that returns here has only stack slots",
      "neither a safepoint nor interruptible, so no tracked slot is known",
      "this frame reports nothing"};
  out << "  +" << Hex{offset} << ": " << answers.at(static_cast<size_t>(answer));
  if (const uint32_t pushed = map.pushed_bytes_at(offset)) out << "; " << pushed << " bytes pushed";
  out << '\n';
  for (const uint32_t slot : live) {
    spell_slot(map.slots[slot], cpu, out << "    " << palette.live);
    out << palette.reset;
    if (!map.slots[slot].tracked) out << palette.dim << "  untracked" << palette.reset;
    out << '\n';
  }
  if (live.empty() && answer != LiveAnswer::silent)
    out << palette.dim << "    no references" << palette.reset << '\n';
}

}  // namespace aotscope
