#include "views/gc_view.h"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "views/method_view.h"
#include "views/row_view.h"

namespace aotscope {
namespace {

std::string_view name_of(StackMap::Kind kind) {
  constexpr std::array<std::string_view, 4> names = {"default", "catch", "osr", "debug"};
  return names.at(static_cast<size_t>(kind));
}

struct AnswerWords {
  std::string_view json;
  std::string_view text;
};

AnswerWords words_for(LiveAnswer answer) {
  constexpr std::array<AnswerWords, 5> words = {{
      {"safepoint", "a safepoint"},
      {"interruptible", "interruptible code"},
      {"unlisted_call", "stack slots only, as at any call that is not a safepoint"},
      {"undescribed", "neither a safepoint nor interruptible, so no tracked slot is known"},
      {"silent", "this frame reports nothing"},
  }};
  return words.at(static_cast<size_t>(answer));
}

// A low half is the register itself.
void spell_dex_register(DexRegister where, const Cpu& cpu, Text& out) {
  using enum DexRegister::Kind;
  switch (where.kind) {
    case dead:
      out << "dead";
      break;
    case stack:
      spell_location({Location::Base::sp, where.value}, cpu, out);
      break;
    case constant:
      out << '#' << where.value;
      break;
    case in_register:
    case in_register_high:
      spell_location({.value = where.value}, cpu, out);
      break;
    case in_float_register:
    case in_float_register_high:
      out << 'f' << where.value;
      break;
  }
  if (where.kind == in_register_high || where.kind == in_float_register_high) out << ":high";
}

Row header_row(const GcMap& map, const Cpu& cpu) {
  Row row;
  describe_gc_header(map.header, cpu, row);
  return row;
}

// Writes a JSON array.
template <typename Items, typename Write>
void write_array(const Items& items, Text& out, Write write) {
  out << '[';
  for (const auto& item : items) {
    if (&item != items.data()) out << ',';
    write(item);
  }
  out << ']';
}

class JsonWriter {
 public:
  JsonWriter(const GcMap& map, const Cpu& cpu, Text& out) : map_(map), cpu_(cpu), out_(out) {}

  void write_map() {
    write_json_fields(header_row(map_, cpu_), out_ << R"(,"header":{)");
    out_ << '}';
    write_slots();
    write_array(map_.safepoints, out_ << R"(,"safepoints":)", [&](const LivePoint& point) {
      open_point(point);
      const auto index = static_cast<size_t>(&point - map_.safepoints.data());
      if (index < map_.stack_maps.size()) write_stack_map(map_.stack_maps[index]);
      out_ << '}';
    });
    write_array(map_.ranges, out_ << R"(,"ranges":)", [&](const InterruptibleRange& range) {
      open_range(range.range);
      write_points("changes", map_.changes_in(range));
      out_ << '}';
    });
    if (!map_.unlisted_calls.empty()) write_points("unlisted_calls", map_.unlisted_calls);
    if (!map_.no_gc_regions.empty()) {
      write_array(map_.no_gc_regions, out_ << R"(,"no_gc_regions":)",
                  [&](const OffsetRange& range) {
                    open_range(range);
                    out_ << '}';
                  });
    }
    if (!map_.pushed_bytes.empty()) {
      write_array(map_.pushed_bytes, out_ << R"(,"pushed_bytes":)", [&](const PushedBytes& pushed) {
        out_ << R"({"offset":)" << pushed.offset << R"(,"bytes":)" << pushed.bytes << '}';
      });
    }
  }

  void write_slots() {
    const auto word = [](bool flag) -> std::string_view { return flag ? "true" : "false"; };
    write_array(map_.slots, out_ << R"(,"slots":)", [&](const GcSlot& slot) {
      spell_location(slot.location, cpu_, out_ << R"({"location":")");
      out_ << R"(","interior":)" << word(slot.interior) << R"(,"pinned":)" << word(slot.pinned)
           << R"(,"tracked":)" << word(slot.tracked);
      if (slot.pushed) out_ << R"(,"pushed":true)";
      if (slot.holds_this) out_ << R"(,"this":true)";
      out_ << '}';
    });
  }

 private:
  void open_range(OffsetRange range) {
    out_ << R"({"start":)" << range.start << R"(,"end":)" << range.end;
  }

  void open_point(const LivePoint& point) {
    out_ << R"({"offset":)" << point.offset << R"(,"live":[)";
    const size_t start = out_.size();
    for_each_slot(map_.live_set(point.live), [&](uint32_t slot) { out_ << slot << ','; });
    if (out_.size() > start) out_.truncate(out_.size() - 1);
    out_ << ']';
  }

  void write_points(std::string_view key, std::span<const LivePoint> points) {
    write_array(points, out_ << ",\"" << key << "\":", [&](const LivePoint& point) {
      open_point(point);
      out_ << '}';
    });
  }

  void write_stack_map(const StackMap& stack_map) {
    out_ << R"(,"kind":")" << name_of(stack_map.kind) << '"';
    if (stack_map.dex_pc) out_ << R"(,"dex_pc":)" << *stack_map.dex_pc;
    write_array(map_.inlined_at(stack_map), out_ << R"(,"inlined":)",
                [&](const InlinedFrame& frame) {
                  out_ << '{';
                  if (frame.dex_method_index)
                    out_ << R"("dex_method_index":)" << *frame.dex_method_index;
                  if (frame.dex_method_index && frame.dex_pc) out_ << ',';
                  if (frame.dex_pc) out_ << R"("dex_pc":)" << *frame.dex_pc;
                  out_ << '}';
                });
    if (stack_map.dex_register_count == 0) return;
    write_array(map_.dex_registers_at(stack_map), out_ << R"(,"dex_registers":)",
                [&](const DexRegister& where) {
                  spell_dex_register(where, cpu_, out_ << '"');
                  out_ << '"';
                });
  }

  const GcMap& map_;
  const Cpu& cpu_;
  Text& out_;
};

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

// Keeps its memory from one method to the next.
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
    const Row row = header_row(map_, cpu_);
    for (const Field& field : row.fields()) {
      item_.clear();
      for (const char c : field.key) item_ << (c == '_' ? ' ' : c);
      if (!std::holds_alternative<bool>(field.value)) write_value(field.value, item_ << ' ');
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
    out << "      " << palette_.dim << name_of(stack_map.kind);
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

// What one thread prints methods with.
struct Printer {
  Printer(const Image& of, const ViewOptions& view)
      : image(of), options(view), text(map, of.cpu(), view.palette) {}

  // Decodes the method's map, and writes what every answer starts with.
  void begin(const Method& method, std::string_view name, Text& out) {
    if (!image.gc_map(method, map)) map.clear();
    if (options.json) {
      write_method_fields(image, method, name, out << '{');
    } else {
      write_method_heading(image, method, name, options.palette, out);
    }
  }

  void print_map(const Method& method, std::string_view name, Text& out) {
    begin(method, name, out);
    if (options.json) {
      JsonWriter(map, image.cpu(), out).write_map();
      out << '}';
    } else {
      text.write_map(method, out);
    }
    out << '\n';
  }

  void print_answer(const Method& method, std::string_view name, const LiveQuery& query,
                    Text& out) {
    begin(method, name, out);
    std::vector<uint32_t> live;
    const AnswerWords answer =
        words_for(LiveTable::of(map)->query(query, [&](uint32_t slot) { live.push_back(slot); }));
    const uint32_t pushed = map.pushed_bytes_at(query.offset);
    if (options.json) {
      JsonWriter(map, image.cpu(), out).write_slots();
      out << R"(,"offset":)" << query.offset << R"(,"answer":")" << answer.json << '"';
      if (pushed > 0) out << R"(,"bytes_pushed":)" << pushed;
      write_array(live, out << R"(,"live":)", [&](uint32_t slot) { out << slot; });
      out << "}\n";
      return;
    }
    const Palette& palette = options.palette;
    out << "  +" << Hex{query.offset} << ": " << answer.text;
    if (pushed > 0) out << "; " << pushed << " bytes pushed";
    out << '\n';
    for (const uint32_t slot : live) {
      spell_slot(map.slots[slot], image.cpu(), out << "    " << palette.live);
      out << palette.reset;
      if (!map.slots[slot].tracked) out << palette.dim << "  untracked" << palette.reset;
      out << '\n';
    }
    if (live.empty()) out << palette.dim << "    no references" << palette.reset << '\n';
  }

  const Image& image;
  const ViewOptions& options;
  GcMap map;
  TextWriter text;
};

}  // namespace

void print_gc_maps(const Selection& selection, const ViewOptions& options, Diagnostics& diagnostics,
                   Output& output) {
  print_methods(selection, options.jobs, diagnostics, output, [&]() -> MethodPrinter {
    return std::bind_front(&Printer::print_map,
                           std::make_shared<Printer>(selection.image(), options));
  });
}

void print_live_slots(const Selection& selection, Rva address, LiveQuery query,
                      const ViewOptions& options, Diagnostics& diagnostics, Output& output) {
  Printer printer(selection.image(), options);
  print_methods(selection, 1, diagnostics, output, [&]() -> MethodPrinter {
    return [&](const Method& method, std::string_view name, Text& out) {
      const std::optional<uint32_t> inside = method.offset_of(address);
      query.offset = inside ? *inside : method.offset_of(address - 1).value() + 1;
      printer.print_answer(method, name, query, out);
    };
  });
}

}  // namespace aotscope
