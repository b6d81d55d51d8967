#include "views/gc_json.h"

#include <array>

#include "views/row_view.h"

namespace aotscope {
namespace {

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
    Row header;
    describe_gc_header(map_.header, cpu_, header);
    write_json_fields(header, out_ << R"(,"header":{)");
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
    out_ << R"(,"kind":")" << stack_map_kind_name(stack_map.kind) << '"';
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

}  // namespace

void write_gc_map_json(const GcMap& map, const Cpu& cpu, Text& out) {
  JsonWriter(map, cpu, out).write_map();
}

void write_live_slots_json(const GcMap& map, const Cpu& cpu, uint32_t offset, LiveAnswer answer,
                           std::span<const uint32_t> live, Text& out) {
  constexpr std::array<std::string_view, 5> answers = {"safepoint", "interruptible",
                                                       "unlisted_call", "undescribed", "silent"};
  JsonWriter(map, cpu, out).write_slots();
  out << R"(,"offset":)" << offset << R"(,"answer":")" << answers.at(static_cast<size_t>(answer))
      << '"';
  if (const uint32_t pushed = map.pushed_bytes_at(offset)) out << R"(,"bytes_pushed":)" << pushed;
  write_array(live, out << R"(,"live":)", [&](uint32_t slot) { out << slot; });
}

}  // namespace aotscope
