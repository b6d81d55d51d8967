// The runtime keeps who inlined whom, so that a profiler that rewrites a method can discard its
// inliners too. Three sections have held this, each for a wider notion of "method".

#include <map>

#include "clr/nibble_reader.h"
#include "r2r/fixup.h"
#include "r2r/tables.h"

namespace aotscope::r2r {
namespace {

using clr::read_native_unsigned;

// A MethodDef row. A method outside the version bubble is the index of its IL body's fixup instead.
struct Party {
  static constexpr uint32_t foreign = UINT32_MAX;

  uint32_t module = 0;
  uint32_t number = 0;

  auto operator<=>(const Party&) const = default;
};

class Inlinings {
 public:
  explicit Inlinings(const ImageFile& file) : most_(file.input.bytes.size()) {}

  void add(Party inlinee, Party inliner) {
    // Entries can share a list, so nothing else bounds their total.
    if (++count_ > most_)
      throw_damaged("the inlining table has more pairs than the file has bytes");
    inliners_[inlinee].push_back(inliner);
  }
  const std::map<Party, std::vector<Party>>& by_inlinee() const { return inliners_; }

 private:
  std::map<Party, std::vector<Party>> inliners_;
  size_t count_ = 0;
  size_t most_;
};

// An index of (inlinee, offset) pairs, then at each offset a count and steps between inliners.
void read_first_form(Bytes section, uint32_t module, Inlinings& out) {
  const Bytes index = section.slice(4, section.u32(0));
  const Bytes lists = section.from(4 + index.size());
  for (Cursor cursor(index); !cursor.at_end();) {
    const Party inlinee{module, cursor.u32()};
    clr::NibbleReader list(lists.from(cursor.u32()));
    uint32_t row = 0;
    for (uint32_t count = list.read_count(); count > 0; --count)
      out.add(inlinee, {module, row += list.read()});
  }
}

// The later forms are hash tables whose entries are counted runs of numbers.
class Numbers {
 public:
  explicit Numbers(Cursor cursor) : cursor_(cursor), left_(read_native_unsigned(cursor_)) {}

  bool empty() const { return left_ == 0; }
  uint32_t next() {
    if (left_-- == 0) cursor_.fail("an inlining entry is cut short");
    return read_native_unsigned(cursor_);
  }
  // A step in rows, above a bit that says that a module follows.
  Party next_method(uint32_t& row, uint32_t module) {
    const uint32_t packed = next();
    row += packed >> 1;
    return {(packed & 1) != 0 ? next() : module, row};
  }

 private:
  Cursor cursor_;
  uint32_t left_;
};

void read_second_form(Bytes section, uint32_t module, Inlinings& out) {
  clr::NativeHashtable(section).for_each([&](Cursor cursor) {
    Numbers numbers(cursor);
    uint32_t row = 0;
    const Party inlinee = numbers.next_method(row, module);
    for (row = 0; !numbers.empty();) out.add(inlinee, numbers.next_method(row, module));
  });
}

void read_cross_module_form(Bytes section, bool has_modules, Inlinings& out) {
  enum : uint32_t { foreign_inlinee = 1, has_foreign_inliners = 2 };
  clr::NativeHashtable(section).for_each([&](Cursor cursor) {
    Numbers numbers(cursor);
    const uint32_t packed = numbers.next();
    const bool is_foreign = (packed & foreign_inlinee) != 0;
    const uint32_t module = !is_foreign && has_modules ? numbers.next() : 0;
    const Party inlinee{is_foreign ? Party::foreign : module, packed >> 2};
    uint32_t foreign_inliners = (packed & has_foreign_inliners) != 0 ? numbers.next() : 0;
    for (; foreign_inliners > 0; --foreign_inliners)
      out.add(inlinee, {Party::foreign, numbers.next()});
    for (uint32_t row = 0; !numbers.empty();) {
      const Party inliner =
          has_modules ? numbers.next_method(row, module) : Party{module, row += numbers.next()};
      out.add(inlinee, inliner);
    }
  });
}

// The format has a type for this section, but no compiler sets it.
uint32_t il_body_section(const Imports& imports) {
  for (uint32_t section = 0; section < imports.sections().size(); ++section) {
    if (imports.sections()[section].count > 0 &&
        fixup_kind(imports.signature_of({section, 0})).name.ends_with("_IL_Body")) {
      return section;
    }
  }
  throw_damaged("an inlined method is of another assembly, but no import section has IL bodies");
}

Row describe(const R2rImage& image, Party party) {
  Row row;
  image.file().attempt([&] {
    if (party.module == Party::foreign) {
      const ImportCell cell{il_body_section(image.imports()), party.number};
      row.add("name", fixup_subject(image.imports().signature_of(cell), image.modules()));
      return;
    }
    const clr::Token token{clr::TableId::method_def, party.number};
    row.add_token("token", token.value()).add("module", image.module_name(party.module));
    Text name;
    clr::TypeTree tree;
    clr::Speller(image.modules(), tree, name).method({party.module, token});
    row.add("name", name.view());
  });
  return row;
}

// The first form also lists the core library's non-versionable methods, by their rows there, and
// does not say which those are. If a row could be either assembly's, both names are given.
Row describe_first_form_inlinee(const R2rImage& image, Party inlinee, const clr::Assembly* core) {
  const clr::Token token{clr::TableId::method_def, inlinee.number};
  const auto is_in = [&](const clr::Metadata& metadata) {
    return token.row <= metadata.row_count(token.table);
  };
  Row row;
  if (core == nullptr) return std::move(row.add_token("token", token.value()));

  const clr::Metadata& metadata = core->metadata();
  constexpr std::string_view attribute = "NonVersionableAttribute";
  const bool may_be_cores =
      is_in(metadata) && (metadata.has_own_attribute(token, attribute) ||
                          metadata.has_own_attribute(
                              {clr::TableId::type_def, metadata.declaring_type(token)}, attribute));
  const bool may_be_own = is_in(image.file().assembly->metadata());
  if (may_be_own) {
    row = describe(image, inlinee);
  } else {
    row.add_token("token", token.value()).add("module", metadata.module_name());
  }
  if (!may_be_cores) return row;
  Text name;
  clr::spell_method_definition(metadata, token.value(), name);
  return std::move(row.add(may_be_own ? "or_name" : "name", name.view()));
}

Inlinings read_inlinings(const R2rImage& image) {
  const ImageFile& file = image.file();
  Inlinings inlinings(file);
  const auto read = [&](const Directory& directory, SectionId id, auto read_form, auto argument) {
    file.attempt([&] {
      const Bytes section = directory.section(file.memory(), id);
      if (!section.empty()) read_form(section, argument, inlinings);
    });
  };
  for (size_t i = 0; i < file.components.size(); ++i) {
    const uint32_t module = image.modules().of_component(i);
    read(file.components[i].directory, SectionId::inlining_v1, read_first_form, module);
    read(file.components[i].directory, SectionId::inlining_v2, read_second_form, module);
  }
  const Directory& directory = file.header.directory;
  read(directory, SectionId::cross_module_inlining, read_cross_module_form,
       (directory.flags & Directory::multi_module_bubble) != 0);
  return inlinings;
}

}  // namespace

void check_inlines(const R2rImage& image) { read_inlinings(image); }

void list_inlines(const R2rImage& image, const RowSink& sink) {
  const ImageFile& file = image.file();
  const Inlinings inlinings = read_inlinings(image);
  const bool is_ambiguous = !file.is_composite() && !file.section(SectionId::inlining_v1).empty() &&
                            image.modules().assembly_name(0) != core_library_name;
  const auto core =
      is_ambiguous ? image.modules().find_assembly(core_library_name, std::nullopt) : nullptr;
  for (const auto& [inlinee, inliners] : inlinings.by_inlinee()) {
    std::vector<Row> rows;
    for (const Party inliner : inliners) rows.push_back(describe(image, inliner));
    Row row = is_ambiguous ? describe_first_form_inlinee(image, inlinee, core.get())
                           : describe(image, inlinee);
    sink(row.add("inlined_into", std::move(rows)));
  }
}

}  // namespace aotscope::r2r
