#include "nativeaot/types.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace aotscope::nativeaot {

class Types::Speller {
 public:
  Speller(const Types& types, Text& out)
      : types_(types),
        module_(types.module_),
        out_(out),
        limit_(out.size() + Limits::name_length) {}

  void type(Rva address, clr::TypeStyle style, unsigned depth) {
    if (depth > Limits::nesting_depth || out_.size() > limit_) {
      throw_damaged("MethodTable at address {:#x}: its name is too large", address.value);
    }
    const MethodTable table = types_.at(address);
    if (table.kind() == MethodTable::Kind::parameterized) {
      if (table.element() == MethodTable::Element::by_reference) out_ << "ref ";
      type(types_.related_type(address), style, depth + 1);
      suffix(table);
    } else if (table.kind() == MethodTable::Kind::function_pointer) {
      function_pointer(address, table, depth);
    } else if (table.is_generic_instance()) {
      instance(types_.composition_of(address, table), style, depth);
    } else {
      named(address, style, 0, {});
    }
  }

 private:
  void argument(Rva field, unsigned depth) {
    type(module_.relative_at(field), clr::TypeStyle::brief, depth + 1);
  }

  void suffix(const MethodTable& table) {
    // An array of several dimensions has two bounds for each, after a vector's fields.
    constexpr uint32_t vector_size = 24;
    if (table.element() == MethodTable::Element::array) {
      clr::spell_array_rank(std::min((table.base_size - vector_size) / 8, highest_array_rank),
                            out_);
    } else if (table.element() != MethodTable::Element::by_reference) {
      out_ << (table.element() == MethodTable::Element::vector ? "[]" : "*");
    }
  }

  void function_pointer(Rva address, const MethodTable& table, unsigned depth) {
    const Rva parameters = types_.composition_of(address, table);
    out_ << "delegate*<";
    for (uint64_t i = 0; i < (table.base_size & 0xffff); ++i) {
      argument(parameters + 4 * i, depth);
      out_ << ", ";
    }
    type(types_.related_type(address), clr::TypeStyle::brief, depth + 1);
    out_ << '>';
  }

  // The generic type, then the only argument or a list of them.
  void instance(Rva fields, clr::TypeStyle style, unsigned depth) {
    const Rva generic = module_.relative_at(fields);
    const MethodTable definition = types_.at(generic);
    // .NET 8 keeps the arity where an array has its component size.
    const uint32_t arity =
        definition.component_size() != 0 ? definition.component_size() : definition.base_size;
    const Rva list = arity == 1 ? fields + 4 : module_.relative_at(fields + 4);
    named(generic, style, arity, [&](uint64_t i) { argument(list + 4 * i, depth); });
  }

  void named(Rva address, clr::TypeStyle style, unsigned arity, clr::ArgumentSpeller arguments) {
    const Handle handle = types_.handle_of(address);
    const std::string stand_in = handle ? "" : format("type_{:x}", address.value);
    const NamedType name =
        handle ? types_.metadata_.named_type(handle) : NamedType{.nest = {stand_in}};
    clr::spell_type({name.name_space, name.nest}, style, arity, arguments, out_);
  }

  const Types& types_;
  const Module& module_;
  Text& out_;
  size_t limit_;
};

std::span<const Types::Mapped> Types::mapped() const {
  return mapped_.get([&] {
    std::vector<Mapped> found;
    const ReferenceTable references = module_.references();
    module_.hash_table(SectionId::type_map).for_each([&](Cursor entry) {
      const Rva table = references.read(entry);
      found.push_back({table, metadata_.from_token(clr::read_native_unsigned(entry))});
    });
    std::ranges::sort(found, {}, &Mapped::table);
    return found;
  });
}

// All MethodTables lie in one piece of memory, and only they point to the type manager. Before each
// such pointer, the table starts at the first place whose counts lead to it.
std::span<const Rva> Types::all() const {
  return all_.get([&] {
    std::vector<Rva> found;
    if (mapped().empty()) return found;
    const Rva piece = module_.piece_start(mapped().front().table);
    const Bytes bytes = module_.try_from(piece);
    const Rva manager = module_.header().section(SectionId::type_manager).address;
    uint64_t start = -piece.value % 8;
    for (uint64_t field = start; bytes.has(field, 4); field += 8) {
      if (piece + field + bytes.i32(field) != manager) continue;
      for (; start + sizeof(MethodTable) <= field; start += 8) {
        const auto table = bytes.read<MethodTable>(start);
        if (start + table.offsets_at() != field) continue;
        const Rva related = related_type(piece + start);
        if (table.element() != MethodTable::Element{} &&
            (!related || related.within(piece, bytes.size()))) {
          found.push_back(piece + start);
          break;
        }
      }
      start = field + 8;
    }
    return found;
  });
}

MethodTable Types::at(Rva address) const {
  return module_.from(address, "MethodTable").read<MethodTable>(0);
}

Rva Types::related_type(Rva address) const {
  return module_.pointer_at(address + offsetof(MethodTable, related_type)).value_or(Rva());
}

Handle Types::handle_of(Rva address) const {
  const auto found = std::ranges::lower_bound(mapped(), address, {}, &Mapped::table);
  return found != mapped().end() && found->table == address ? found->handle : Handle();
}

Rva Types::composition_of(Rva address, const MethodTable& table) const {
  constexpr uint32_t dispatch_map = 1 << 18;
  constexpr uint32_t finalizer = 1 << 20;
  constexpr uint32_t sealed_slots = 1 << 22;
  const uint32_t optional_fields = module_.release().has_optional_fields ? 1 << 24 : 0;
  const uint64_t optional =
      std::popcount(table.flags & (dispatch_map | finalizer | sealed_slots | optional_fields));
  // The type manager and the type's writable data come first.
  return address + table.offsets_at() + 4 * (2 + optional);
}

Handle Types::definition_of(Rva address) const {
  if (const Handle handle = handle_of(address)) return handle;
  const MethodTable table = at(address);
  if (!table.is_generic_instance()) return {};
  return handle_of(module_.relative_at(composition_of(address, table)));
}

void Types::spell(Rva address, clr::TypeStyle style, Text& out) const {
  Speller(*this, out).type(address, style, 0);
}

}  // namespace aotscope::nativeaot
