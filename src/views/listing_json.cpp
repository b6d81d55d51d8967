#include "isa/decoder.h"
#include "views/listing_writer.h"
#include "views/method_view.h"

namespace aotscope {
namespace {

constexpr uint32_t none = ListingLine::none;

// Writes `"key":[...]` after a comma, unless there are no items.
template <typename Items, typename WriteItem>
void write_list(std::string_view key, const Items& items, Text& out, WriteItem write_item) {
  if (items.empty()) return;
  out << R"(,")" << key << R"(":)";
  char separator = '[';
  for (const auto& item : items) {
    out << std::exchange(separator, ',');
    write_item(item);
  }
  out << ']';
}

void write_range(OffsetRange range, Text& out) {
  out << R"("start":)" << range.start << R"(,"end":)" << range.end;
}

class JsonWriter final : public ListingWriter {
 public:
  JsonWriter(const Image& image, bool with_bytes)
      : image_(image),
        with_bytes_(with_bytes),
        bytecode_key_(image.identity().bytecode == Bytecode::dex ? R"(,"dex_pc":)"
                                                                 : R"(,"il_offset":)") {}

  void write(const Listing& listing, std::string_view name, Text& out) override {
    listing_ = &listing;
    slots_.spell(listing.gc, image_.cpu());
    origin_.clear();
    spelled_live_ = none;
    write_method_fields(image_, listing.method, name, out << '{');
    out << R"(,"instructions":[)";
    for (const ListingLine& line : listing.lines) write_line(line, out);
    if (!listing.lines.empty()) out.truncate(out.size() - 1);
    out << ']';
    write_tables(out);
    out << "}\n";
  }

 private:
  // Ends with a comma.
  void write_line(const ListingLine& line, Text& out) {
    const Encoding& encoding = *line.instruction.encoding;
    const uint64_t address = listing_->method.address_at(line.offset).value;
    char* at = put(out.reserve(line_room), R"({"address":"0x)");
    at = put(put_hex(at, address, hex_digits(address)), R"(","size":)");
    *at = '1';
    at += encoding.size / 10;
    *at++ = static_cast<char>('0' + encoding.size % 10);
    if (with_bytes_) at = put(put_bytes(put(at, R"(,"bytes":")"), listing_->bytes_of(line)), "\"");
    at = put_padded(put(at, R"(,"text":")"), encoding.mnemonic());
    *at = ' ';
    at += encoding.operands_at > encoding.mnemonic_end ? 1 : 0;
    out.commit(put_padded(at, encoding.before_hole()));
    if (line.target) {
      name_.clear();
      name_ << JsonString{line.target.name};
    }
    if (encoding.hole != Hole::none) {
      write_hole(line, out);
      out.commit(put_padded(out.reserve(line_room), encoding.after_hole()));
    }
    out << '"';
    if (line.target) out << R"(,"target":)" << name_.view();
    write_structure(line, out);
    if (line.origin != none) spell_origin(listing_->origins[line.origin]);
    append(origin_, out);
    const LiveSetId live = line.safepoint != none ? line.safepoint : line.live;
    if (live != none) {
      if (live != spelled_live_) spell_live(live);
      append(live_, out);
    }
    out << "},";
  }

  static void append(Text& part, Text& out) {
    part.reserve(Encoding::text_slack);
    out.commit(put_padded(out.reserve(part.size() + line_room), part.view()));
  }

  void write_hole(const ListingLine& line, Text& out) const {
    if (line.target_is_hole && line.refers_to != none) {
      out << 'L' << listing_->lines[line.refers_to].label;
    } else if (line.target_is_hole && line.target) {
      out << name_.view().substr(1, name_.size() - 2);
    } else {
      if (line.relocated) out << "rel ";
      spell_hole(line.instruction, listing_->instruction_set, out);
    }
  }

  void write_address(uint32_t offset, Text& out) const {
    out << '"' << Hex{listing_->method.address_at(offset).value} << '"';
  }

  void write_structure(const ListingLine& line, Text& out) const {
    if (line.label != 0) out << R"(,"label":"L)" << line.label << '"';
    if (line.refers_to != none) {
      write_address(listing_->lines[line.refers_to].offset, out << R"(,"refers_to":)");
    }
    if (line.literal != none) {
      spell_literal(listing_->literals[line.literal], out << R"(,"literal":")");
      out << '"';
    }
    if (line.jump_table != none) {
      write_list("cases", listing_->jump_tables[line.jump_table].cases, out,
                 [&](uint32_t offset) { write_address(offset, out); });
    }
    if (line.phase == ListingLine::Phase::prolog) out << R"(,"prolog":true)";
    if (line.phase == ListingLine::Phase::epilog) out << R"(,"epilog":true)";
    if (line.is_data) out << R"(,"data":true)";
    if (line.instruction->flow == Flow::undecoded) out << R"(,"undecoded":true)";
  }

  static void write_place(const SourceSpan& span, Text& out) {
    if (span.file == nullptr) return;
    out << R"(,"file":)" << JsonString{span.file->path} << R"(,"line":)" << span.line;
    if (!span.file->url.empty()) out << R"(,"url":)" << JsonString{span.file->url};
  }

  void spell_origin(const Origin& origin) {
    origin_.clear();
    if (origin.bytecode_offset) origin_ << bytecode_key_ << *origin.bytecode_offset;
    write_place(origin.span, origin_);
    write_list("inlined", listing_->inlined_at(origin), origin_, [&](const InlinedSource& frame) {
      origin_ << R"({"name":)" << JsonString{frame.name};
      if (frame.bytecode_offset) origin_ << bytecode_key_ << *frame.bytecode_offset;
      write_place(frame.span, origin_);
      origin_ << '}';
    });
  }

  void spell_live(LiveSetId live) {
    spelled_live_ = live;
    live_.clear();
    live_ << R"(,"live":[)";
    for_each_slot(listing_->gc.live_set(live), [&](uint32_t slot) {
      live_.commit(put(put_padded(put(live_.reserve(line_room), "\""), slots_[slot]), "\","));
    });
    if (live_.view().ends_with(',')) live_.truncate(live_.size() - 1);
    live_ << ']';
  }

  void write_tables(Text& out) {
    const Listing& listing = *listing_;
    const std::span<const GcSlot> slots = listing.gc.slots;
    const std::span untracked(std::ranges::find(slots, false, &GcSlot::tracked), slots.end());
    write_list("always_live", untracked, out, [&](const GcSlot& slot) {
      out << '"' << slots_[static_cast<uint32_t>(&slot - slots.data())] << '"';
    });
    if (listing.layout.parts.size() > 1) {
      write_list("parts", listing.layout.parts, out, [&](const CodePart& part) {
        constexpr std::array kinds = {"main", "funclet", "cold"};
        write_range(part.range,
                    out << R"({"kind":")" << kinds.at(static_cast<size_t>(part.kind)) << "\",");
        out << '}';
      });
    }
    write_list("clauses", listing.clauses, out, [&](const Clause& clause) {
      out << R"({"kind":")" << clause_kind_name(clause.kind) << '"';
      write_range(clause.protected_range, out << R"(,"try":{)");
      write_range(clause.handler, out << R"(},"handler":{)");
      out << '}';
      if (clause.kind == Clause::Kind::filter) out << R"(,"filter":)" << clause.filter_start;
      if (!clause.caught_type.empty()) out << R"(,"type":)" << JsonString{clause.caught_type};
      out << '}';
    });
    write_list("variables", listing.variables, out, [&](const Variable& variable) {
      name_.clear();
      spell_variable(variable, name_);
      out << R"({"name":)" << JsonString{name_.view()} << R"(,"location":")" << variable.location;
      write_range(variable.range, out << "\",");
      out << '}';
    });
  }

  const Image& image_;
  bool with_bytes_;
  std::string_view bytecode_key_;
  const Listing* listing_ = nullptr;
  SlotNames slots_;
  Text name_;
  // Fields that hold for many lines, each spelled once.
  Text origin_;
  Text live_;
  LiveSetId spelled_live_ = none;
};

}  // namespace

std::unique_ptr<ListingWriter> make_json_writer(const Image& image, bool with_bytes) {
  return std::make_unique<JsonWriter>(image, with_bytes);
}

}  // namespace aotscope
