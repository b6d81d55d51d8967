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
    for (uint32_t at = 0; at < lines.size(); ++at) {
      const ListingLine& line = lines[at];
      if (at == next_marked_line_) write_marks(at);
      if (!state_is_told) write_label(line);
      if (line.origin != none) enter_origin(line);
      write_instruction(line);
      if (line.safepoint != none) write_live_set(line.safepoint);
      state_is_told = at + 1 < lines.size() && lines[at + 1].label == 0 &&
                      line.instruction->falls_through() && at + 1 != next_marked_line_;
      if (state_is_told) write_changes(line, lines[at + 1]);
      out << '\n';
    }
    write_marks(static_cast<uint32_t>(lines.size()));
    out << '\n';
  }

 private:
  static constexpr size_t mnemonic_width = 8;
  static constexpr size_t origin_width = 9;
  static constexpr size_t instruction_width = 44;
  static constexpr size_t longest_source_text = 200;

  void start_method(const Listing& listing, Text& out) {
    const Method& method = listing.method;
    listing_ = &listing;
    out_ = &out;
    slots_.spell(listing.gc, image_.cpu());
    address_digits_ = hex_digits(
        std::max(method.address.value + method.size, method.cold_address.value + method.cold_size));
    const std::vector<CodePart>& parts = listing.layout.parts;
    has_origins_ = image_.identity().bytecode != Bytecode::none ||
                   !listing.layout.epilogs.empty() || !listing.origins.empty() ||
                   (!parts.empty() && parts[0].prolog_size > 0);
    state_column_ =
        address_digits_ + 4 + bytes_width_ + (has_origins_ ? origin_width : 0) + instruction_width;
    marks_ = listing.marks;
    next_marked_line_ = marks_.empty() ? none : marks_[0].line;
    bytecode_offset_ = shown_bytecode_offset_ = none;
    shown_span_ = {};
    shown_inlined_ = {};
  }

  // Escapes take no room on the screen, so they move the place that columns count from.
  void paint(std::string_view escape) {
    if (!colored_) return;
    *out_ << escape;
    line_start_ += escape.size();
  }
  char* paint(char* at, std::string_view escape) {
    if (!colored_) return at;
    line_start_ += escape.size();
    return put(at, escape);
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
    next_marked_line_ = marks_.empty() ? none : marks_[0].line;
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

  static char* put_blanks(char* at, size_t count) {
    std::memset(at, ' ', 64);
    return at + count;
  }

  // The address, the bytes and the origin.
  char* put_margin(char* at, const ListingLine& line) {
    at = paint(put(at, "  "), palette_.dim);
    at = put(put_hex(at, listing_->method.address_at(line.offset).value, address_digits_), "  ");
    if (bytes_width_ > 0) {
      const size_t used = size_t{2} * line.instruction->size;
      at = put_blanks(put_bytes(at, listing_->bytes_of(line)),
                      std::max(bytes_width_, used + 1) - used);
    }
    if (has_origins_) {
      char* end = at + origin_width;
      std::memset(at, ' ', 16);
      if (line.phase != Phase::body) {
        std::memcpy(at, line.phase == Phase::prolog ? "prolog" : "epilog", 6);
        shown_bytecode_offset_ = none;
      } else if (bytecode_offset_ != shown_bytecode_offset_) {
        shown_bytecode_offset_ = bytecode_offset_;
        if (bytecode_offset_ == none) {
          *at = '-';
        } else {
          std::memcpy(at, bytecode_prefix_, 3);
          at = put_hex(at + 3, bytecode_offset_, std::max(4U, hex_digits(bytecode_offset_)));
          std::memset(at, ' ', 8);
          end = std::max(end, at + 1);
        }
      }
      at = end;
    }
    return paint(at, palette_.reset);
  }

  void write_instruction(const ListingLine& line) {
    Text& out = *out_;
    const Encoding& encoding = *line.instruction.encoding;
    line_start_ = out.size();
    char* at = put_margin(out.reserve(line_room), line);
    if (encoding.flow == Flow::undecoded) [[unlikely]] {
      at = put(paint(at, palette_.fault), "(bad)   ");
      return out.commit(paint(put_bytes(at, listing_->bytes_of(line)), palette_.reset));
    }
    at = put_padded(at, encoding.mnemonic());
    const bool has_operands =
        encoding.text_end > encoding.mnemonic_end || encoding.hole != Hole::none;
    const size_t gap = mnemonic_width - std::min<size_t>(encoding.mnemonic_end, mnemonic_width - 1);
    std::memset(at, ' ', mnemonic_width);
    out.commit(put_padded(at + (has_operands ? gap : 0), encoding.before_hole()));
    if (encoding.hole != Hole::none) {
      if (!line.target_is_hole || !write_reference(line)) {
        spell_hole(line.instruction, listing_->instruction_set, out);
      }
      out.commit(put_padded(out.reserve(line_room), encoding.after_hole()));
    }
    if (line.target_is_hole) return;
    if ((line.target && !line.named_again) || line.refers_to != none) {
      out << "  ; ";
      write_reference(line);
    } else if (line.jump_table != none) {
      write_cases(listing_->jump_tables[line.jump_table]);
    }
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
  bool has_origins_ = false;
  size_t state_column_ = 0;
  size_t line_start_ = 0;
  std::span<const RegionMark> marks_;  // those still to come
  uint32_t next_marked_line_ = none;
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
