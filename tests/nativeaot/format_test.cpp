#include <random>

#include <gtest/gtest.h>

#include "image/gc_map.h"
#include "image/source_map.h"
#include "image/unwind_table.h"
#include "nativeaot/demangler.h"
#include "nativeaot/stubs.h"
#include "nativeaot/synthetic_program.h"
#include "support/open.h"
#include "support/paths.h"
#include "support/run.h"

namespace aotscope::test {
namespace {

using namespace std::string_view_literals;
using Program = SyntheticProgram;

class SyntheticNativeAot : public testing::Test {
 protected:
  std::string save(const Blob& program) const { return folder_.add("dock.exe", program.contents); }

 private:
  ScratchFolder folder_;
};

class EachNativeAotFormat : public SyntheticNativeAot,
                            public testing::WithParamInterface<std::tuple<Arch, int>> {
 protected:
  Program program_{std::get<0>(GetParam()), static_cast<uint16_t>(std::get<1>(GetParam()))};
};

INSTANTIATE_TEST_SUITE_P(NativeAot, EachNativeAotFormat,
                         testing::Combine(testing::Values(Arch::x64, Arch::arm64),
                                          testing::Values(9, 16, 26)));

TEST_P(EachNativeAotFormat, TellsManagedMethodsFromNativeFunctions) {
  const OpenImage image(save(program_));
  EXPECT_FALSE(image->method_at(Rva(0x1010)));
  EXPECT_FALSE(image->method_at(Rva(0x1810)));
  EXPECT_EQ(image->method_at(Rva(Program::first_method + Program::funclet_offset)).value().address,
            Rva(Program::first_method));

  ASSERT_EQ(image->methods().size(), Program::method_count);
  for (const Method& method : image->methods()) EXPECT_EQ(method.size, Program::method_size);
  EXPECT_EQ(image->name_of(image->methods()[0]), "Dock.Crane.Lift(Crane[])");
  EXPECT_EQ(image->name_of(image->methods()[1]), "method_1060");
  EXPECT_FALSE(image.diagnostics.damaged());
}

TEST_P(EachNativeAotFormat, ReadsRehydratedTypesAndStrings) {
  const OpenImage image(save(program_));
  EXPECT_EQ(image->target_at(Rva(Program::crane_type)).name, "Dock.Crane");
  EXPECT_EQ(image->target_at(Rva(Program::crane_type + 0x20)).name, "type_3020");
  EXPECT_EQ(image->target_at(Rva(Program::string)).name, "\"hi\"");
  EXPECT_FALSE(image->target_at(Rva(Program::string + 8)));

  std::vector<Clause> clauses;
  image->clauses(image->methods()[0], clauses);
  ASSERT_EQ(clauses.size(), 1U);
  EXPECT_EQ(clauses[0].protected_range, (OffsetRange{4, 12}));
  EXPECT_EQ(clauses[0].handler, (OffsetRange{Program::funclet_offset, Program::method_size}));
  EXPECT_EQ(clauses[0].caught_type, "Dock.Crane");
}

TEST_F(SyntheticNativeAot, GivesBuiltInLinesOnlyToTheirOwnMethod) {
  const OpenImage image(save(Program(Arch::x64, 26)));
  std::vector<SourceRow> rows;
  image->source_map()->rows(image->methods()[0], rows);
  EXPECT_EQ(span_at(rows, 7).file->path, "Crane.cs");
  EXPECT_EQ(span_at(rows, 7).line, 10U);
  EXPECT_EQ(span_at(rows, 8).file->path, "Hook.cs");
  EXPECT_EQ(span_at(rows, 8).line, 7U);
  image->source_map()->rows(image->methods()[1], rows);
  EXPECT_TRUE(rows.empty());
}

TEST_F(SyntheticNativeAot, KeepsTheLinesOfOtherDocumentsIfOneIsDamaged) {
  Program program(Arch::x64, 26);
  program.at(Program::line_documents + 4).u32(0xfffffff0);
  program.at(Program::line_row_count).u32(1);  // leaves out the row in that document
  const OpenImage image(save(program));
  std::vector<SourceRow> rows;
  image->source_map()->rows(image->methods()[0], rows);
  EXPECT_EQ(span_at(rows, 0).file->path, "Crane.cs");
}

TEST_F(SyntheticNativeAot, ReportsADamagedMethodAndListsTheOthers) {
  Program program(Arch::x64, 16);
  program.at(Program::record_of(5)).u8(0xff);
  const Outcome listed = aotscope({"methods", "--json", save(program)});
  EXPECT_EQ(listed.status, 3);
  EXPECT_EQ(listed.records().size(), Program::method_count - 1);
  EXPECT_TRUE(contains(listed.err, "method at 0x10e0"));
}

TEST_F(SyntheticNativeAot, NamesAMethodByItsAddressIfItsSignatureIsEndless) {
  Program program(Arch::x64, 16);
  program.at(Program::array_element_field).u32(0x70 << 7 | 0x37);  // an array of itself
  const OpenImage image(save(program));
  EXPECT_EQ(image->name_of(image->methods()[0]), "method_1040");
  EXPECT_TRUE(image.diagnostics.damaged());
}

TEST_F(SyntheticNativeAot, RehydratesNoFurtherThanTheRegion) {
  Program program(Arch::x64, 16);
  program.at(Program::dehydrated + 4).u8(30 << 3 | 1).u16(0x200);  // skips all of .data and more
  const Outcome dumped = aotscope({"dump", save(program), "strings"});
  EXPECT_EQ(dumped.status, 3);
  EXPECT_TRUE(contains(dumped.err, "past the end of its region"));
}

TEST_F(SyntheticNativeAot, SaysWhenAVersionIsNotKnown) {
  const Outcome newer = aotscope({"info", save(Program(Arch::x64, 40))});
  EXPECT_EQ(newer.status, 0);
  EXPECT_TRUE(contains(newer.err, "format 40.1 is not a known one"));
  const Outcome older = aotscope({"info", save(Program(Arch::x64, 8))});
  EXPECT_EQ(older.status, 2);
  EXPECT_TRUE(contains(older.err, "before .NET 8"));
}

TEST_F(SyntheticNativeAot, TakesNoOtherProgramForOne) {
  Program program(Arch::x64, 16);
  program.at(Program::header + 15).u8(0);
  const Outcome refused = aotscope({"methods", save(program)});
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(contains(refused.err, "native program"));
}

void query_everything(const Image& image) {
  const auto attempt = [](auto query) { Diagnostics().attempt("", query); };
  std::vector<Clause> clauses;
  std::vector<SourceRow> rows;
  MethodLayout layout;
  GcMap map;
  UnwindTable unwind;
  attempt([&] { image.method_at(Rva(Program::first_method + Program::funclet_offset)); });
  for (const Method& method : image.methods()) {
    EXPECT_FALSE(image.name_of(method).empty());
    attempt([&] { image.layout(method, layout); });
    attempt([&] { image.clauses(method, clauses); });
    attempt([&] { image.gc_map(method, map); });
    attempt([&] { image.unwind_table(method, unwind); });
    attempt([&] { image.source_map()->rows(method, rows); });
  }
  for (const Table& table : image.tables()) attempt([&] { table.rows([](const Row&) {}); });
  attempt([&] { image.check_tables([](std::string_view, Rva, const std::string&) {}); });
}

TEST_P(EachNativeAotFormat, SurvivesRandomDamage) {
  std::mt19937 random(6);
  int opened = 0;
  for (int round = 0; round < 100; ++round) {
    Blob damaged = program_;
    for (int i = 0; i < 12; ++i) damaged.at(0x2000 + random() % 0xb20).u8(random());
    Diagnostics().attempt("", [&] {
      const OpenImage image(save(damaged));
      ++opened;
      query_everything(*image);
    });
  }
  EXPECT_GT(opened, 50);
}

nativeaot::Demangler shop_demangler() {
  nativeaot::Demangler demangler;
  demangler.add({"Shop.Core", "Shop", {"Shelf`2"}});
  demangler.add({"Shop.Core", "Shop", {"Till"}});
  demangler.add({"Shop.Core", "Shop", {"Till", "<Ring>d__4"}});
  demangler.add({"System.Private.CoreLib", "System", {"Nullable`1"}});
  return demangler;
}

std::string spelled(const nativeaot::MethodName& name) {
  Text text;
  nativeaot::Metadata({}, 8).spell(name, text);
  return text.str();
}

TEST(NativeAotSymbols, AreReadAgainstKnownTypes) {
  const auto demangle = [](std::string_view symbol) {
    const std::optional<nativeaot::MethodName> name = shop_demangler().method_name(symbol);
    return name ? spelled(*name) : "unknown";
  };
  EXPECT_EQ(demangle("Shop_Core_Shop_Till___ctor"), "Shop.Till..ctor");
  EXPECT_EQ(demangle("Shop_Core_Shop_Till__Ring_d__4__MoveNext"), "Shop.Till.<Ring>d__4.MoveNext");
  EXPECT_EQ(demangle("Shop_Core_Shop_Shelf_2<Shop_Core_Shop_Till__Ring_d__4__System___Canon>__Put"),
            "Shop.Shelf<Till.<Ring>d__4, __Canon>.Put");
  EXPECT_EQ(demangle("String__Join<__Array<S_P_CoreLib_System_Nullable_1<Int8>>__UInt8<Pointer>>"),
            "System.String.Join<sbyte?[], byte*>");
  EXPECT_EQ(demangle("Other_Type__Method"), "unknown");
  EXPECT_EQ(demangle("Shop_Core_Shop_Shelf_2<Int32__Put"), "unknown");
}

TEST(NativeAotSymbols, InstantiateOnlyTheirOwnMethod) {
  const auto instantiate = [](std::string_view symbol) {
    nativeaot::MethodName name{{"Shop.Core", "Shop", {"Shelf`2"}}, {"TKey", "TItem"}, "Put", {"T"}};
    shop_demangler().instantiate(symbol, name);
    return spelled(name);
  };
  EXPECT_EQ(instantiate("Shop_Core_Shop_Shelf_2<Int32__Bool>__Put_0<Double>"),
            "Shop.Shelf<int, bool>.Put<double>");
  EXPECT_EQ(instantiate("Shop_Core_Shop_Shelf_2<Int32__Bool>__Take<Double>"),
            "Shop.Shelf<TKey, TItem>.Put<T>");
  EXPECT_EQ(instantiate("Shop_Core_Shop_Shelf_2<Other_Type__Bool>__Put<Other_Type>"),
            "Shop.Shelf<TKey, TItem>.Put<Other_Type>");
}

TEST(NativeAotStubs, LeadWhereTheirInstructionsSay) {
  const auto follow = [](auto decode, Arch arch, std::string_view code) {
    return decode(arch, Bytes(code.data(), code.size(), "code"), Rva(0x1010));
  };
  using nativeaot::import_stub_cell;
  using nativeaot::unboxing_stub_target;
  // endbr64; jmp [rip+0x100]
  EXPECT_EQ(follow(import_stub_cell, Arch::x64, "\xf3\x0f\x1e\xfa\xff\x25\0\1\0\0"sv), Rva(0x111a));
  // adrp x16, #0x4000; ldr x17, [x16, #0x368]
  EXPECT_EQ(follow(import_stub_cell, Arch::arm64, "\x30\0\0\x90\x11\xb6\x41\xf9"sv), Rva(0x5368));
  EXPECT_EQ(follow(import_stub_cell, Arch::x64, "\xff\x25\0"sv), std::nullopt);
  // add rcx, 8; jmp -0x19
  EXPECT_EQ(follow(unboxing_stub_target, Arch::x64, "\x48\x83\xc1\x08\xe9\xe7\xff\xff\xff"),
            Rva(0x1000));
  // add x0, x0, #8; b #-0x14
  EXPECT_EQ(follow(unboxing_stub_target, Arch::arm64, "\0\x20\0\x91\xfb\xff\xff\x17"sv),
            Rva(0x1000));
}

}  // namespace
}  // namespace aotscope::test
