#include "tasks/listing.h"

#include "tasks/listing_code.h"
#include "tasks/listing_notes.h"

namespace aotscope {

struct Lister::Parts {
  Parts(const Image& image, Diagnostics& diagnostics)
      : code(image, listing), notes(image, diagnostics, listing) {}

  Listing listing;
  CodeReader code;
  Annotator notes;
};

Lister::Lister(const Image& image, Diagnostics& diagnostics)
    : parts_(std::make_unique<Parts>(image, diagnostics)) {}

Lister::~Lister() = default;

const Listing& Lister::list_code(const Method& method) {
  parts_->notes.clear();
  parts_->code.read(method);
  return parts_->listing;
}

const Listing& Lister::list(const Method& method) {
  parts_->code.read(method);
  parts_->notes.annotate();
  return parts_->listing;
}

}  // namespace aotscope
