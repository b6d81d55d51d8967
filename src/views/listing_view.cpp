#include "views/listing_view.h"

#include "views/listing_writer.h"
#include "views/method_view.h"

namespace aotscope {

void SlotNames::spell(const GcMap& gc, const Cpu& cpu) {
  text_.clear();
  ends_.assign(1, 0);
  for (const GcSlot& slot : gc.slots) {
    spell_slot(slot, cpu, text_);
    ends_.push_back(static_cast<uint32_t>(text_.size()));
  }
  text_.reserve(Encoding::text_slack);
}

void spell_literal(const Bytes& literal, Text& out) {
  out << "0x";
  for (size_t at = literal.size(); at-- > 0;) out << HexDigits{literal.u8(at), 2};
}

void spell_variable(const Variable& variable, Text& out) {
  if (!variable.name.empty()) {
    out << Printable{variable.name};
  } else {
    out << (variable.kind == Variable::Kind::argument ? "arg"
            : variable.kind == Variable::Kind::local  ? "loc"
                                                      : "hidden")
        << variable.index;
  }
}

void print_listings(const Selection& selection, const ViewOptions& options, bool with_bytes,
                    Diagnostics& diagnostics, Output& output) {
  const Image& image = selection.image();
  // Each thread has its own megabytes of encodings, and one thread writes all the output.
  constexpr unsigned most_jobs = 8;
  print_methods(selection, std::min(options.jobs, most_jobs), diagnostics, output,
                [&]() -> MethodPrinter {
                  const std::shared_ptr<ListingWriter> writer =
                      options.json ? make_json_writer(image, with_bytes)
                                   : make_text_writer(image, options.palette, with_bytes);
                  return [writer, lister = std::make_shared<Lister>(image, diagnostics)](
                             const Method& method, std::string_view name, Text& out) {
                    writer->write(lister->list(method), name, out);
                  };
                });
}

}  // namespace aotscope
