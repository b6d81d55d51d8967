#include "views/report/code.h"

#include "views/listing_writer.h"
#include "views/report/page.h"

namespace aotscope {
namespace {

constexpr uint32_t none = ListingLine::none;

// From a line to a line, or to a method.
using Reference = std::pair<uint32_t, uint32_t>;

void write_references(const std::vector<Reference>& references, Text& out) {
  write_array(references, out, [&](Reference reference) {
    out << '[' << reference.first << ',' << reference.second << ']';
  });
}

std::vector<Reference> find_jumps(const Listing& listing) {
  std::vector<Reference> jumps;
  for (uint32_t at = 0; at < listing.lines.size(); ++at) {
    const ListingLine& line = listing.lines[at];
    if (line.jump_table != none) {
      for (const uint32_t offset : listing.jump_tables[line.jump_table].cases) {
        if (const uint32_t to = listing.line_at(offset); to != none) jumps.emplace_back(at, to);
      }
    } else if (line.refers_to != none && line.instruction->flow == Flow::jump) {
      jumps.emplace_back(at, line.refers_to);
    }
  }
  return jumps;
}

// The lines at which something starts and stops to hold, in turn.
using Edges = std::vector<uint32_t>;

// A call shows what is live when it returns, and any other line what is live before it runs.
void write_liveness(const Listing& listing, const Cpu& cpu, Text& out) {
  const GcMap& gc = listing.gc;
  Edges stops;
  std::vector<Edges> lives(gc.slots.size());
  const std::vector<uint64_t> nothing(gc.words_per_set);
  const auto words_of = [&](LiveSetId id) { return id == none ? nothing : gc.live_set(id); };
  LiveSetId before = none;
  const auto move_to = [&](uint32_t at, LiveSetId now) {
    if (now == before) return;
    if (now == none || before == none) stops.push_back(at);
    for (uint32_t word = 0; word < gc.words_per_set; ++word) {
      const uint64_t flipped = words_of(before)[word] ^ words_of(now)[word];
      for_each_slot({&flipped, 1}, [&](uint32_t bit) { lives.at(word * 64 + bit).push_back(at); });
    }
    before = now;
  };
  uint32_t at = 0;
  for (const ListingLine& line : listing.lines) {
    move_to(at++, line.safepoint != none ? line.safepoint : line.live);
  }
  move_to(at, none);

  std::vector<uint32_t> tracked;
  std::vector<uint32_t> untracked;
  for (uint32_t slot = 0; slot < gc.slots.size(); ++slot) {
    if (!gc.slots[slot].tracked) untracked.push_back(slot);
    if (!lives[slot].empty()) tracked.push_back(slot);
  }
  const auto write_name = [&](uint32_t slot) {
    spell_slot(gc.slots[slot], cpu, out << '"');
    out << '"';
  };
  write_numbers(stops, out << R"("stops":)");
  write_array(untracked, out << R"(,"alwaysLive":)", write_name);
  write_array(tracked, out << R"(,"live":)", [&](uint32_t slot) {
    out << '[';
    write_name(slot);
    write_numbers(lives[slot], out << ',');
    out << ']';
  });
}

class CodeWriter {
 public:
  CodeWriter(const Image& image, const MethodTable& methods, Diagnostics& diagnostics)
      : image_(image),
        methods_(methods),
        lister_(image, diagnostics),
        text_(make_text_writer(image, page_palette, false)) {}

  const Image& image() const { return image_; }

  void write(const MethodTable::Entry& entry, std::vector<uint32_t>& callees, Text& out) {
    const Listing& listing = lister_.list(*entry.method);
    std::vector<Reference> calls;
    for (uint32_t at = 0; at < listing.lines.size(); ++at) {
      if (const std::optional<uint32_t> callee = methods_.named_by(image_, listing.lines[at])) {
        calls.emplace_back(at, *callee);
        callees.push_back(*callee);
      }
    }
    write_references(calls, out << R"({"calls":)");
    write_references(find_jumps(listing), out << R"(,"jumps":)");
    write_liveness(listing, image_.cpu(), out << ',');
    text_->write(listing, entry.name, out << "}\n");
  }

 private:
  const Image& image_;
  const MethodTable& methods_;
  Lister lister_;
  std::unique_ptr<ListingWriter> text_;
};

}  // namespace

ItemPrinter make_code_printer(const MethodTable& methods, Diagnostics& diagnostics,
                              std::vector<std::vector<uint32_t>>& callees) {
  return [&, writer = std::shared_ptr<CodeWriter>()](size_t number, Text& out) mutable {
    const MethodTable::Entry& entry = methods.entries()[number];
    const size_t start = out.size();
    try {
      if (!writer || &writer->image() != entry.image) {
        writer = std::make_shared<CodeWriter>(*entry.image, methods, diagnostics);
      }
      writer->write(entry, callees[number], out);
    } catch (const Error& error) {
      out.truncate(start);
      diagnostics.damage(entry.image->identity().path, error.within(entry.name));
    }
  };
}

}  // namespace aotscope
