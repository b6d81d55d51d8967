#include "base/input.h"
#include "isa/decoder.h"
#include "views/listing_writer.h"
#include "views/method_view.h"

// The column at the right tells the state after a line: what became live or dead, and where
// variables went. A line that is not simply run next gets its state in full, beside its label.

namespace aotscope {
namespace {

using Phase = ListingLine::Phase;
constexpr uint32_t none = ListingLine::none;

class TextWriter final : public ListingWriter {
 public:
  TextWriter(const Image& image, const Palette& palette, bool with_bytes)
      : image_(image),
        palette_(palette),
        colored_(!palette.reset.empty()),
        bytes_width_(!with_bytes                 ? 0
                     : image.cpu().link_register ? 10
                                                 : 22),
        bytecode_prefix_(image.identity().bytecode == Bytecode::dex ? "pc_" : "IL_") {}

  void write(const Listing& listing, std::string_view name, Text& out) override {
    start_method(listing, out);
    write_method_heading(image_, listing.method, name, palette_, out);
    write_untracked_slots();
    const std::span<const ListingLine> lines = listing.lines;
    bool state_is_told = false;
    for (const ListingLine& line : lines) {
      if (!state_is_told) {
        write_marks(static_cast<uint32_t>(&line - lines.data()));
        write_label(line);
      }
      if (line.origin != none) enter_origin(line);
      write_instruction(line, out);
      if (line.safepoint != none) write_live_set(line.safepoint);
      const ListingLine* next = &line + 1;
      state_is_told = next != next_marked_ && next->label == 0 && line.instruction->falls_through();
      if (state_is_told && (line.live != next->live || next->variable != none)) {
        write_changes(line, *next);
      }
      out << '\n';
    }
    write_marks(static_cast<uint32_t>(lines.size()));
    out << '\n';
  }

 private:
  static constexpr size_t origin_width = 9;
  static constexpr size_t instruction_width = 44;
  static constexpr size_t longest_source_text = 200;

  void start_method(const Listing& listing, Text& out) {
    const Method& method = listing.method;
    listing_ = &listing;
    out_ = &out;
    slots_.spell(listing.gc, image_.cpu());
    const std::vector<CodePart>& parts = listing.layout.parts;
    lay_out_margin(method, image_.identity().bytecode != Bytecode::none ||
                               !listing.layout.epilogs.empty() || !listing.origins.empty() ||
                               (!parts.empty() && parts[0].prolog_size > 0));
    marks_ = listing.marks;
    bytecode_offset_ = shown_bytecode_offset_ = none;
    shown_span_ = {};
    shown_inlined_ = {};
  }

  // A line starts as a copy of the margin: the address, and blanks for the bytes and the origin.
  void lay_out_margin(const Method& method, bool has_origins) {
    address_digits_ =
        std::max(2U, hex_digits(std::max(method.address.value + method.size,
                                         method.cold_address.value + method.cold_size)));
    margin_.fill(' ');
    address_at_ = 2 + palette_.dim.size();
    std::ranges::copy(palette_.dim, &margin_[2]);
    bytes_at_ = address_at_ + address_digits_ + 2;
    origin_at_ = has_origins ? bytes_at_ + bytes_width_ : 0;
    const size_t reset_at = bytes_at_ + bytes_width_ + (has_origins ? origin_width : 0);
    std::ranges::copy(palette_.reset, &margin_[reset_at]);
    margin_size_ = reset_at + palette_.reset.size();
    margin_escapes_ = palette_.dim.size() + palette_.reset.size();
    margin_page_ = UINT64_MAX;
    state_column_ = margin_size_ - margin_escapes_ + instruction_width;
  }

  // Escapes take no room on the screen, so they move the place that columns count from.
  void paint(std::string_view escape) {
    if (!colored_) return;
    *out_ << escape;
    line_start_ += escape.size();
  }

  void start_comment(std::string_view color) {
    paint(color);
    *out_ << "; ";
  }
  void end_comment() {
    paint(palette_.reset);
    *out_ << '\n';
  }

  void write_untracked_slots() {
    const std::vector<GcSlot>& slots = listing_->gc.slots;
    if (slots.empty() || slots.back().tracked) return;
    start_comment(palette_.live);
    *out_ << "always live:";
    for (uint32_t slot = 0; slot < slots.size(); ++slot) {
      if (!slots[slot].tracked) *out_ << ' ' << slots_[slot];
    }
    end_comment();
  }

  void write_marks(uint32_t line) {
    for (; !marks_.empty() && marks_[0].line == line; marks_ = marks_.subspan(1)) {
      start_comment(palette_.heading);
      write_mark(marks_[0]);
      // A funclet's line goes on to say which handler it is.
      if (marks_[0].kind == RegionMark::Kind::funclet && marks_.size() > 1 &&
          marks_[1].line == line && marks_[1].kind != RegionMark::Kind::try_start) {
        marks_ = marks_.subspan(1);
        *out_ << ": ";
        write_mark(marks_[0]);
      }
      end_comment();
    }
    next_marked_ =
        listing_->lines.data() + (marks_.empty() ? listing_->lines.size() : marks_[0].line);
  }

  void write_mark(const RegionMark& mark) {
    using enum RegionMark::Kind;
    Text& out = *out_;
    if (mark.kind == cold || mark.kind == funclet) {
      out << (mark.kind == cold ? "cold part" : "funclet");
      return;
    }
    const Clause& clause = listing_->clauses[mark.clause];
    if (mark.kind == try_end || mark.kind == handler_end) out << "end of ";
    out << (mark.kind == try_start || mark.kind == try_end ? "try"
            : mark.kind != filter && clause.kind == Clause::Kind::filter
                ? "catch"
                : clause_kind_name(clause.kind))
        << " #" << mark.clause + 1;
    if (mark.kind == handler && !clause.caught_type.empty()) {
      out << " (" << Printable{clause.caught_type} << ')';
    }
  }

  void write_label(const ListingLine& line) {
    if (line.label == 0 && line.live == none && line.variable == none) return;
    line_start_ = out_->size();
    if (line.label != 0) {
      write_label_name(line.label);
      *out_ << ':';
    }
    if (line.live != none) write_live_set(line.live);
    write_variables(line);
    *out_ << '\n';
  }

  void write_label_name(uint32_t label) {
    paint(palette_.label);
    *out_ << 'L' << label;
    paint(palette_.reset);
  }

  void write_place(const SourceSpan& span) {
    *out_ << Printable{file_name(span.file->path)} << ':' << span.line;
  }

  void enter_origin(const ListingLine& line) {
    const Origin& origin = listing_->origins[line.origin];
    bytecode_offset_ = origin.bytecode_offset.value_or(none);
    // A funclet's prolog has the method's first line, which would only mislead here.
    if (line.phase == Phase::prolog && line.offset > 0) return;
    const SourceSpan& span = origin.span;
    if (span.file != nullptr && (span.file != shown_span_.file || span.line != shown_span_.line)) {
      shown_span_ = span;
      shown_inlined_ = {};
      start_comment(palette_.source);
      write_place(span);
      const std::string_view text = origin.source_text;
      if (!text.empty()) *out_ << "   " << Printable{text.substr(0, longest_source_text)};
      if (text.size() > longest_source_text) *out_ << "...";
      end_comment();
    }
    if (origin.inlined_count > 0 || !shown_inlined_.empty()) write_inlined(origin);
  }

  // Outermost first, from the first frame that differs from those above.
  void write_inlined(const Origin& origin) {
    const std::span<const InlinedSource> frames = listing_->inlined_at(origin);
    const auto same = [](const InlinedSource& a, const InlinedSource& b) {
      return a.name == b.name && a.span.line == b.span.line;
    };
    auto frame = std::mismatch(frames.rbegin(), frames.rend(), shown_inlined_.rbegin(),
                               shown_inlined_.rend(), same)
                     .first;
    if (frame == frames.rend() && frames.size() < shown_inlined_.size()) {
      start_comment(palette_.source);
      *out_ << "end of inlined " << Printable{shown_inlined_.rbegin()[frames.size()].name};
      end_comment();
    }
    for (; frame != frames.rend(); ++frame) {
      start_comment(palette_.source);
      out_->pad_to(out_->size() + 2 * std::min<size_t>(frame - frames.rbegin() + 1, 16));
      *out_ << "inlined " << Printable{frame->name};
      if (frame->span.file != nullptr) {
        *out_ << "  ";
        write_place(frame->span);
      }
      end_comment();
    }
    shown_inlined_ = frames;
  }

  // Writes a field of the margin, which ends at `end`. One that is too long moves the rest.
  static char* put_field(char* field, size_t width, std::string_view text, char* end) {
    const size_t more = text.size() - std::min(text.size(), width - 1);
    if (more > 0)
      std::memmove(field + width - 1 + more, field + width - 1, end - (field + width - 1));
    put(field, text);
    return end + more;
  }

  char* put_margin(char* start, const ListingLine& line) {
    constexpr std::string_view digits = "0123456789abcdef";
    const uint64_t address = listing_->method.address_at(line.offset).value;
    if (address >> 8 != margin_page_) [[unlikely]] {
      margin_page_ = address >> 8;
      std::array<char, 24> text;
      std::copy(text.data(), put_hex(text.data(), address, address_digits_), &margin_[address_at_]);
    }
    char* const low_digits = start + bytes_at_ - 4;
    char* end = start + margin_size_;
    std::memcpy(start, margin_.data(), margin_.size());
    low_digits[0] = digits[address >> 4 & 15];
    low_digits[1] = digits[address & 15];
    if ((line.phase != Phase::body || bytecode_offset_ != shown_bytecode_offset_) &&
        origin_at_ != 0) {
      end = put_origin(start + origin_at_, line.phase, end);
    }
    if (bytes_width_ == 0) return end;
    std::array<char, 40> text;
    return put_field(start + bytes_at_, bytes_width_,
                     {text.data(), put_bytes(text.data(), listing_->bytes_of(line))}, end);
  }

  char* put_origin(char* field, Phase phase, char* end) {
    shown_bytecode_offset_ = phase == Phase::body ? bytecode_offset_ : none;
    if (phase != Phase::body) {
      std::memcpy(field, phase == Phase::prolog ? "prolog" : "epilog", 6);
    } else if (bytecode_offset_ == none) {
      *field = '-';
    } else {
      std::array<char, 16> text;
      std::memcpy(text.data(), bytecode_prefix_, 3);
      const unsigned digits = std::max(4U, hex_digits(bytecode_offset_));
      put_short_hex(&text[3], bytecode_offset_, digits);
      if (digits > 4) return put_field(field, origin_width, {text.data(), 3 + digits}, end);
      std::memcpy(field, text.data(), 3 + 4);
    }
    return end;
  }

  void write_instruction(const ListingLine& line, Text& out) {
    const Encoding& encoding = *line.instruction.encoding;
    line_start_ = out.size() + margin_escapes_;
    char* const at = put_margin(out.reserve(line_room), line);
    if (encoding.flow == Flow::undecoded) [[unlikely]] {
      out.commit(at);
      return write_undecoded(line);
    }
    out.commit(put_padded(at, encoding.in_columns_before_hole()));
    if (encoding.hole != Hole::none) {
      if (!line.target_is_hole || !write_reference(line)) {
        if (line.relocated) out << "rel ";
        spell_hole(line.instruction, listing_->instruction_set, out);
      }
      out.commit(put_padded(out.reserve(line_room), encoding.after_hole()));
      if (line.literal != none) spell_literal(listing_->literals[line.literal], out << "  ; = ");
      if (line.target_is_hole) return;
    }
    if ((line.target && !line.named_again) || line.refers_to != none) {
      out << "  ; ";
      write_reference(line);
    } else if (line.jump_table != none) {
      write_cases(listing_->jump_tables[line.jump_table]);
    }
  }

  void write_undecoded(const ListingLine& line) {
    paint(palette_.fault);
    *out_ << "(bad)   " << to_hex(listing_->bytes_of(line));
    paint(palette_.reset);
  }

  // Returns false if there is neither a name nor a label.
  bool write_reference(const ListingLine& line) {
    if (line.refers_to != none) {
      write_label_name(listing_->lines[line.refers_to].label);
      return true;
    }
    if (!line.target) return false;
    using enum Target::Kind;
    const Target::Kind kind = line.target.kind;
    paint(kind == string                     ? palette_.string
          : kind == method || kind == helper ? palette_.method
                                             : palette_.type);
    *out_ << Printable{line.target.name};
    paint(palette_.reset);
    return true;
  }

  void write_cases(const JumpTable& table) {
    *out_ << "  ; cases";
    for (const uint32_t offset : table.cases) {
      const uint32_t line = listing_->line_at(offset);
      *out_ << ' ';
      if (line == none) {
        *out_ << Hex{listing_->method.address_at(offset).value};
      } else {
        write_label_name(listing_->lines[line].label);
      }
    }
  }

  // What follows starts with a space.
  void go_to_state_column() {
    const size_t used = out_->size() - line_start_;
    const size_t gap = state_column_ - std::min(used, state_column_ - 1);
    char* at = out_->reserve(line_room);
    std::memset(at, ' ', 96);  // at least state_column_
    out_->commit(at + gap);
  }

  void write_slot(std::string_view sign, uint32_t slot) {
    out_->commit(put_padded(put(out_->reserve(line_room), sign), slots_[slot]));
  }

  void write_live_set(LiveSetId live) {
    go_to_state_column();
    paint(palette_.live);
    *out_ << " live:";
    const size_t start = out_->size();
    for_each_slot(listing_->gc.live_set(live), [&](uint32_t slot) { write_slot(" ", slot); });
    if (out_->size() == start) *out_ << " -";
    paint(palette_.reset);
  }

  void write_changes(const ListingLine& line, const ListingLine& next) {
    if (line.live != next.live && line.safepoint == none) {
      if (line.live == none) {
        write_live_set(next.live);
      } else if (next.live != none) {
        write_difference(listing_->gc.live_set(line.live), listing_->gc.live_set(next.live));
      } else if (next.phase == Phase::body) {
        go_to_state_column();
        paint(palette_.live);
        *out_ << " no GC";
        paint(palette_.reset);
      }
    }
    if (next.variable != none) write_variables(next);
  }

  void write_difference(std::span<const uint64_t> before, std::span<const uint64_t> after) {
    if (std::ranges::equal(before, after)) return;
    go_to_state_column();
    paint(palette_.live);
    for (uint32_t word = 0; word < after.size(); ++word) {
      const auto write_slots = [&](std::string_view sign, uint64_t bits) {
        for_each_slot({&bits, 1}, [&](uint32_t bit) { write_slot(sign, word * 64 + bit); });
      };
      write_slots(" -", before[word] & ~after[word]);
      write_slots(" +", after[word] & ~before[word]);
    }
    paint(palette_.reset);
  }

  void write_variables(const ListingLine& line) {
    if (line.variable == none) return;
    go_to_state_column();
    paint(palette_.dim);
    for (uint32_t index = line.variable; index != none; index = listing_->next_variable[index]) {
      const Variable& variable = listing_->variables[index];
      spell_variable(variable, *out_ << ' ');
      *out_ << '=' << variable.location;
    }
    paint(palette_.reset);
  }

  const Image& image_;
  Palette palette_;
  bool colored_;
  size_t bytes_width_;
  const char* bytecode_prefix_;

  // Of the method being written.
  const Listing* listing_ = nullptr;
  Text* out_ = nullptr;
  SlotNames slots_;
  unsigned address_digits_ = 0;
  std::array<char, 64> margin_ = {};
  uint64_t margin_page_ = 0;  // the address in it, without its last two digits
  size_t address_at_ = 0;
  size_t bytes_at_ = 0;
  size_t origin_at_ = 0;  // 0 if there is no such column
  size_t margin_size_ = 0;
  size_t margin_escapes_ = 0;
  size_t state_column_ = 0;
  size_t line_start_ = 0;
  std::span<const RegionMark> marks_;         // those still to come
  const ListingLine* next_marked_ = nullptr;  // the line of the first of them, or the end
  uint32_t bytecode_offset_ = none;
  uint32_t shown_bytecode_offset_ = none;
  SourceSpan shown_span_;
  std::span<const InlinedSource> shown_inlined_;
};

}  // namespace

std::unique_ptr<ListingWriter> make_text_writer(const Image& image, const Palette& palette,
                                                bool with_bytes) {
  return std::make_unique<TextWriter>(image, palette, with_bytes);
}

}  // namespace aotscope
