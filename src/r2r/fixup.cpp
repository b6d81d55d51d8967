#include "r2r/fixup.h"

#include <array>

#include "base/escape.h"
#include "base/limits.h"
#include "r2r/member_signature.h"
#include "r2r/runtime_names.h"

namespace aotscope::r2r {
namespace {

using clr::read_compressed;
using clr::TableId;
using Kind = Target::Kind;

constexpr uint8_t module_override = 0x80;

enum class Operands : uint8_t {
  type,
  method,
  field,
  method_def,
  member_ref,
  slot,
  helper,
  string,
  lookup,
  lookup_in_type,
  layout,
  field_offset,
  field_offsets,
  delegate,
  instruction_sets,
  override,
  il_body,
  address,
  none,
};

struct KindRow {
  uint8_t number;
  std::string_view name;
  Operands operands;
  Kind target;
  std::string_view prefix;
  std::string_view suffix;
};

constexpr KindRow kinds[] = {
    {0x07, "ThisObjDictionaryLookup", Operands::lookup_in_type, Kind::helper, "look up "},
    {0x08, "TypeDictionaryLookup", Operands::lookup, Kind::helper, "look up "},
    {0x09, "MethodDictionaryLookup", Operands::lookup, Kind::helper, "look up "},
    {0x10, "TypeHandle", Operands::type, Kind::type, "typeof(", ")"},
    {0x11, "MethodHandle", Operands::method, Kind::method, "handle of "},
    {0x12, "FieldHandle", Operands::field, Kind::field, "handle of "},
    {0x13, "MethodEntry", Operands::method, Kind::method},
    {0x14, "MethodEntry", Operands::method_def, Kind::method},
    {0x15, "MethodEntry", Operands::member_ref, Kind::method},
    {0x16, "VirtualEntry", Operands::method, Kind::method},
    {0x17, "VirtualEntry", Operands::method_def, Kind::method},
    {0x18, "VirtualEntry", Operands::member_ref, Kind::method},
    {0x19, "VirtualEntry", Operands::slot, Kind::method},
    {0x1a, "Helper", Operands::helper, Kind::helper},
    {0x1b, "StringHandle", Operands::string, Kind::string},
    {0x1c, "NewObject", Operands::type, Kind::type, "new "},
    {0x1d, "NewArray", Operands::type, Kind::type, "new "},
    {0x1e, "IsInstanceOf", Operands::type, Kind::type, "is "},
    {0x1f, "ChkCast", Operands::type, Kind::type, "cast to "},
    {0x20, "FieldAddress", Operands::field, Kind::field, "&"},
    {0x21, "CctorTrigger", Operands::type, Kind::type, "initialise "},
    {0x22, "StaticBaseNonGC", Operands::type, Kind::type, "statics of "},
    {0x23, "StaticBaseGC", Operands::type, Kind::type, "GC statics of "},
    {0x24, "ThreadStaticBaseNonGC", Operands::type, Kind::type, "thread statics of "},
    {0x25, "ThreadStaticBaseGC", Operands::type, Kind::type, "GC thread statics of "},
    {0x26, "FieldBaseOffset", Operands::type, Kind::type, "offset of the fields of "},
    {0x27, "FieldOffset", Operands::field, Kind::field, "offset of "},
    {0x28, "TypeDictionary", Operands::type, Kind::type, "dictionary of "},
    {0x29, "MethodDictionary", Operands::method, Kind::method, "dictionary of "},
    {0x2a, "Check_TypeLayout", Operands::layout, Kind::type, "layout of "},
    {0x2b, "Check_FieldOffset", Operands::field_offset, Kind::field, "offset of "},
    {0x2c, "DelegateCtor", Operands::delegate, Kind::method, "new "},
    {0x2d, "DeclaringTypeHandle", Operands::type, Kind::type, "declaring type "},
    {0x2e, "IndirectPInvokeTarget", Operands::method, Kind::method, "native "},
    {0x2f, "PInvokeTarget", Operands::method, Kind::method, "native "},
    {0x30, "Check_InstructionSetSupport", Operands::instruction_sets, Kind::data,
     "instruction sets"},
    {0x31, "Verify_FieldOffset", Operands::field_offsets, Kind::field, "offset of "},
    {0x32, "Verify_TypeLayout", Operands::layout, Kind::type, "layout of "},
    {0x33, "Check_VirtualFunctionOverride", Operands::override, Kind::method, "override of "},
    {0x34, "Verify_VirtualFunctionOverride", Operands::override, Kind::method, "override of "},
    {0x35, "Check_IL_Body", Operands::il_body, Kind::method, "IL of "},
    {0x36, "Verify_IL_Body", Operands::il_body, Kind::method, "IL of "},
    {0x37, "Continuation_Layout", Operands::layout, Kind::type, "layout of "},
    {0x38, "ResumptionStubEntryPoint", Operands::address, Kind::method, "resumption stub at "},
    {0x39, "InjectStringThunks", Operands::none, Kind::data, "thunks by name"},
    {0x3a, "StoreMultiCallableAddrOfCode", Operands::none, Kind::data, "callable address of code"},
};

constexpr auto rows_by_number = [] {
  std::array<const KindRow*, module_override> rows{};
  for (const KindRow& row : kinds) rows[row.number] = &row;
  return rows;
}();

const KindRow& kind_at(const Cursor& cursor) {
  const uint8_t number = cursor.peek() & ~module_override;
  if (rows_by_number[number] == nullptr)
    cursor.fail(format("unknown kind of fixup, {:#x}", number));
  return *rows_by_number[number];
}

class FixupSpeller {
 public:
  FixupSpeller(Bytes signature, const Modules& modules, Text& out)
      : cursor_(signature),
        modules_(modules),
        module_(modules.default_module()),
        speller_(modules, tree_, out),
        out_(out) {}

  void spell(bool is_looked_up = false) {
    const KindRow& kind = kind_at(cursor_);
    if ((cursor_.u8() & module_override) != 0) module_ = read_compressed(cursor_);
    if (is_looked_up &&
        (kind.operands == Operands::lookup || kind.operands == Operands::lookup_in_type)) {
      cursor_.fail("a look-up holds another");
    }
    out_ << kind.prefix;
    spell_operands(kind.operands);
    out_ << kind.suffix;
  }

 private:
  void spell_operands(Operands operands) {
    switch (operands) {
      case Operands::type:
        return speller_.type(read_type());
      case Operands::method:
        return read_method().spell(speller_, out_);
      case Operands::field:
        return spell_field();
      case Operands::method_def:
        return speller_.method({module_, {TableId::method_def, number()}});
      case Operands::member_ref:
        return speller_.method({module_, {TableId::member_ref, number()}});
      case Operands::slot:
        return spell_slot();
      case Operands::helper:
        return spell_helper();
      case Operands::string:
        return spell_string();
      case Operands::lookup_in_type:
        speller_.name_variables_after(read_type());
        [[fallthrough]];
      case Operands::lookup:
        return spell(true);
      case Operands::layout:
        return spell_layout();
      case Operands::field_offsets:
        number();
        [[fallthrough]];  // the base class's size
      case Operands::field_offset:
        return spell_field_offset();
      case Operands::delegate:
        return spell_delegate();
      case Operands::instruction_sets:
        return spell_instruction_sets();
      case Operands::override:
        return spell_override();
      case Operands::il_body:
        return spell_il_body();
      case Operands::address:
        out_ << Hex{cursor_.u32()};
        return;
      case Operands::none:
        return;
    }
  }

  uint32_t number() { return read_compressed(cursor_); }
  clr::TypeId read_type() { return tree_.read(cursor_, clr::ModuleScope::of(module_)); }
  MethodSignature read_method() { return MethodSignature::read(cursor_, module_, tree_); }
  void spell_field() { speller_.field(read_field_signature(cursor_, module_, tree_)); }

  void spell_slot() {
    MethodSignature signature{.flags = MethodSignature::by_slot};
    signature.method.token.row = number();
    signature.method.owner = read_type();
    signature.spell(speller_, out_);
  }

  void spell_helper() {
    const uint32_t helper = number();
    if (const std::string_view name = helper_name(helper); !name.empty()) {
      out_ << name;
    } else {
      out_ << "helper " << Hex{helper};
    }
  }

  void spell_string() {
    constexpr uint32_t string_token = 0x70000000;
    const uint32_t offset = number();
    const clr::Metadata* metadata = modules_.metadata(module_);
    if (metadata == nullptr) {
      out_ << modules_.assembly_name(module_) << '!' << Hex{string_token | offset};
      return;
    }
    const Bytes literal = metadata->user_string(offset);
    out_ << StringLiteral{literal.clipped(0, Limits::name_length)}
         << (literal.size() > Limits::name_length ? "..." : "");
  }

  void spell_layout() {
    enum : uint32_t { homogeneous = 1, has_alignment = 2, pointer_aligned = 4 };
    speller_.type(read_type());
    const uint32_t flags = number();
    out_ << ": " << number() << " bytes";
    if ((flags & homogeneous) != 0) out_ << ", homogeneous of kind " << number();
    if ((flags & (has_alignment | pointer_aligned)) == has_alignment)
      out_ << ", aligned to " << number();
  }

  void spell_field_offset() {
    const uint32_t offset = number();
    spell_field();
    out_ << ": " << offset;
  }

  void spell_delegate() {
    const MethodSignature target = read_method();
    speller_.type(read_type(), clr::TypeStyle::brief);
    target.spell(speller_, out_ << '(');
    out_ << ')';
  }

  // Each is one that the CPU must have (+) or must lack (-).
  void spell_instruction_sets() {
    constexpr uint32_t most = 1000;
    const uint32_t count = number();
    if (count > most) cursor_.fail("too many instruction sets");
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t entry = number();
      const std::string_view name = instruction_set_name(entry >> 1);
      out_ << ((entry & 1) != 0 ? " +" : " -") << name;
      if (name.empty()) out_ << '#' << (entry >> 1);
    }
  }

  void spell_override() {
    const bool is_overridden = (number() & 1) != 0;
    read_method().spell(speller_, out_);
    out_ << " in ";
    speller_.type(read_type());
    out_ << (is_overridden ? ": " : ": none");
    if (is_overridden) read_method().spell(speller_, out_);
  }

  void spell_il_body() {
    cursor_.skip(number());
    const uint32_t types = number();
    tree_.read_list(cursor_, types, clr::ModuleScope::of(module_));
    read_method().spell(speller_, out_);
  }

  Cursor cursor_;
  const Modules& modules_;
  uint32_t module_;
  clr::TypeTree tree_;
  clr::Speller speller_;
  Text& out_;
};

}  // namespace

FixupKind fixup_kind(Bytes signature) {
  const KindRow& row = kind_at(Cursor(signature));
  return {row.name, row.target};
}

void spell_fixup(Bytes signature, const Modules& modules, Text& out) {
  FixupSpeller(signature, modules, out).spell();
}

std::string fixup_subject(Bytes signature, const Modules& modules) {
  Text whole;
  spell_fixup(signature, modules, whole);
  const KindRow& kind = kind_at(Cursor(signature));
  whole.truncate(whole.size() - kind.suffix.size());
  return std::string(whole.view().substr(kind.prefix.size()));
}

std::optional<uint32_t> resumption_stub_in(Bytes signature) {
  Cursor cursor(signature);
  if (kind_at(cursor).operands != Operands::address) return std::nullopt;
  if ((cursor.u8() & module_override) != 0) read_compressed(cursor);
  return cursor.u32();
}

}  // namespace aotscope::r2r
