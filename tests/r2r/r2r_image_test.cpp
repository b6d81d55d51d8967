// Expected names, tokens and literals come from tests/samples/r2r; addresses and sizes from the
// list that the compiler wrote beside each image.

#include <map>
#include <set>
#include <sstream>

#include "image/code_map.h"
#include "support/open.h"
#include "support/r2r_sample.h"
#include "support/run.h"

namespace aotscope {
namespace {

using test::contains;
using test::OpenImage;

std::set<std::string> names_in(const Image& image) {
  std::set<std::string> names;
  for (const Method& method : image.methods()) names.insert(image.name_of(method));
  return names;
}

std::set<std::string> imports_of(const Image& image) {
  std::set<std::string> names;
  for (const Table& table : image.tables()) {
    if (table.name != "imports") continue;
    table.rows([&](const Row& row) { names.insert(std::get<std::string>(*row.find("name"))); });
  }
  return names;
}

SearchOptions with_il_folder() { return {.symbol_paths = {test::fixture("r2r/il")}}; }

class EverySample : public testing::TestWithParam<std::string> {
 protected:
  std::string folder = test::fixture("r2r/" + GetParam().substr(0, GetParam().find('/')));
  OpenImage image{test::fixture("r2r/" + GetParam()), with_il_folder()};
};

TEST_P(EverySample, HasTheMethodsOfItsSource) {
  const std::set<std::string> names = names_in(*image);
  for (const char* name : {
           "Shop.Item.get_Price()",
           "Shop.Cart.Total(int)",
           "Shop.Cart.Total(IPriced, Item)",
           "Shop.Cart.Discount(int, double)",
           "Shop.Cart.CountFree(Item[])",
           "Shop.Cart..cctor()",
           "Shop.Cart.<>c.<Total>b__3_0(Item)",
           "Shop.Shelf<__Canon>.Make(int)",
           "Shop.Shelf<int>.Row<byte>.Put<long>(int, List<byte>, long)",
           ("Shop.Stock.Shapes(ref int, out long, in Guid, int?, (string, bool), byte[][,], char*, "
            "delegate*<int, void>, nuint, decimal)"),
       }) {
    EXPECT_TRUE(names.contains(name)) << name << " is not in " << testing::PrintToString(names);
  }
  EXPECT_FALSE(image.diagnostics.damaged());
}

// The C# compiler numbers methods in the order of the source, with a constructor last in its type.
TEST_P(EverySample, HasTheTokensOfItsSource) {
  EXPECT_EQ(image.method("Item.get_Price").token, 0x06000002U);
  EXPECT_EQ(image.method("Item..ctor").token, 0x06000005U);
  EXPECT_EQ(image.method("Cart.Total(int)").token, 0x06000006U);
  EXPECT_EQ(image.method("Cart.Pay").token, 0x06000009U);
  EXPECT_EQ(image->module_name(image.method("Cart.Pay").module), "Shop.dll");
}

TEST_P(EverySample, NamesWhatItsSourceRefersTo) {
  const std::set<std::string> names = imports_of(*image);
  for (const char* name : {
           "\"Hello, \\\"caf\xc3\xa9\\\"\\n\"",
           R"("\u001b[31m")",
           R"("declined")",
           "System.Console.WriteLine(string)",
           "System.String.Concat(string, string, string)",
           "Shop.IPriced.get_Price()",
           "Shop.Item.Describe()",
           "Units.Tax.On(int)",
           "new System.ArgumentException",
           "new System.Collections.Generic.List<Item>",
           "is Shop.Item",
           "cast to System.Func<object>",
           "Overflow",
       }) {
    EXPECT_TRUE(names.contains(name)) << name << " is not in " << testing::PrintToString(names);
  }
  EXPECT_FALSE(image.diagnostics.damaged());
}

TEST_P(EverySample, HasTheClausesOfPayInsideOneMethod) {
  const Method pay = image.method("Cart.Pay");
  std::vector<Clause> clauses;
  image->clauses(pay, clauses);
  ASSERT_GE(clauses.size(), 3U);
  EXPECT_EQ(clauses[0].kind, Clause::Kind::filter);
  EXPECT_EQ(clauses[1].kind, Clause::Kind::typed_catch);
  EXPECT_EQ(clauses[1].caught_type, "System.InvalidOperationException");
  EXPECT_EQ(clauses[0].protected_range, clauses[1].protected_range);
  // The compiler copies a finally block into the normal path, and keeps the handler as a fault.
  EXPECT_GE(clauses[2].kind, Clause::Kind::finally);
  for (const Clause& clause : clauses) {
    const std::optional<Method> holder = image->method_at(pay.address_at(clause.handler.start));
    EXPECT_TRUE(holder && holder->address == pay.address);
  }
}

TEST_P(EverySample, FindsTheSameMethodWithAndWithoutTheCodeMap) {
  const OpenImage unlisted(image->identity().path, with_il_folder());
  const auto address_of = [](const std::optional<Method>& method) {
    return method ? method->address.value : 0;
  };
  int gaps = 0;
  for (const Method& method : image->methods()) {
    for (const Rva at :
         {method.address - 1, method.address, method.address + (method.size - 1),
          method.address + method.size, method.address_at(method.code_length() - 1)}) {
      const auto holder = std::ranges::find_if(
          image->methods(), [&](const Method& m) { return m.offset_of(at).has_value(); });
      const uint64_t expected = holder == image->methods().end() ? 0 : holder->address.value;
      gaps += expected == 0 ? 1 : 0;
      EXPECT_EQ(address_of(unlisted->method_at(at)), expected);
      EXPECT_EQ(address_of(image->method_at(at)), expected);
    }
  }
  EXPECT_GT(gaps, 0);
}

const std::vector<std::string> mapped_samples = {"net10-linux-x64/Shop.dll",
                                                 "net10-linux-arm64/Shop.dll",
                                                 "net10-linux-arm/Shop.dll",
                                                 "net10-windows-x64/Shop.dll",
                                                 "net10-windows-x86/Shop.dll",
                                                 "net8-linux-x64/Shop.dll",
                                                 "net8-linux-arm64/Shop.dll",
                                                 "net8-windows-x86/Shop.dll",
                                                 "net11-linux-x64/Shop.dll",
                                                 "net10-linux-x64-avx512/Shop.dll",
                                                 "net10-linux-x64-bubble/Shop.dll",
                                                 "net10-linux-x64-crossmodule/Shop.dll",
                                                 "net10-linux-x64-composite/app.r2r.dll"};

std::string test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param.substr(0, info.param.find('/'));
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(R2r, EverySample, testing::ValuesIn(mapped_samples), test_name);
INSTANTIATE_TEST_SUITE_P(MachO, EverySample, testing::Values("net11-osx-arm64-macho/app.r2r.o"),
                         test_name);

class MappedSample : public EverySample {};

TEST_P(MappedSample, HasTheBodiesThatTheCompilerListed) {
  std::map<uint64_t, uint32_t> listed;
  std::istringstream lines(test::read_file(folder + "/methods.r2rmap"));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("FFFFFFF"))
      listed[std::stoull(line, nullptr, 16)] = std::stoul(line.substr(9), nullptr, 16);
  }
  ASSERT_EQ(image->methods().size(), listed.size());
  EXPECT_EQ(image->method_count(), listed.size());
  for (const Method& method : image->methods()) {
    // On arm64 the compiler counts the jump table and the constants after the code.
    if (image->cpu().arch == Arch::arm64 && method.address == image.method("Discount").address) {
      EXPECT_LE(method.size, listed[method.address.value]);
    } else {
      EXPECT_EQ(method.size, listed[method.address.value]) << image->name_of(method);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(R2r, MappedSample, testing::ValuesIn(mapped_samples), test_name);

TEST(HotColdSplit, ThrowsAndFuncletsGoToTheColdPartAndTheFirstMethodStaysWhole) {
  const std::string path = test::fixture("r2r/net10-linux-x64-split/Split.dll");
  const OpenImage image(path);
  ASSERT_EQ(image->methods().size(), 3U);
  EXPECT_EQ(image.method("Whole").cold_size, 0U);

  const Method log = image.method("Log");
  EXPECT_GT(image.method("InRange").cold_address, log.address);
  MethodLayout layout;
  image->layout(log, layout);
  ASSERT_EQ(layout.parts.size(), 3U);
  EXPECT_EQ(layout.parts[1].kind, CodePart::Kind::cold);
  EXPECT_EQ(layout.parts[1].range.start, log.size);
  std::vector<Clause> clauses;
  image->clauses(log, clauses);
  EXPECT_EQ(layout.parts[2].range, clauses.at(0).handler);

  const Rva in_handler = log.address_at(clauses[0].handler.start);
  EXPECT_EQ(image->method_at(in_handler).value().address, log.address);
  EXPECT_EQ(OpenImage(path)->method_at(in_handler).value().address, log.address);
}

TEST(Composite, AMissingComponentLeavesOnlyItsOwnNamesUnresolved) {
  const test::ScratchFolder folder;
  const std::string source = test::fixture("r2r/net10-linux-x64-composite/");
  folder.add("Shop.dll", test::read_file(source + "Shop.dll"));
  const OpenImage image(folder.add("app.r2r.dll", test::read_file(source + "app.r2r.dll")));

  const std::set<std::string> names = names_in(*image);
  EXPECT_TRUE(names.contains("Shop.Cart.Total(int)"));
  EXPECT_TRUE(names.contains("Shop.Cart.Reprice(Box<Money>, Money)"));
  EXPECT_TRUE(names.contains("Units!0x06000004"));  // Tax.On
  EXPECT_EQ(image->module_name(image.method("Units!0x06000004").module), "Units.dll");
  std::vector<Variable> variables;
  image->variables(image.method("Units!0x06000004"), variables);
  EXPECT_EQ(variables.at(0).kind, Variable::Kind::unknown);
  ASSERT_EQ(image.messages.size(), 1U);
  EXPECT_TRUE(contains(image.messages[0], "Units.dll"));
  EXPECT_FALSE(image.diagnostics.damaged());
}

TEST(Composite, NeverUsesAComponentOfAnotherBuild) {
  const test::ScratchFolder folder;
  const std::string source = test::fixture("r2r/net10-linux-x64-composite/");
  folder.add("Shop.dll", test::read_file(test::shop_sample("net10-linux-x64-embedded")));
  folder.add("Units.dll", test::read_file(source + "Units.dll"));
  const OpenImage image(folder.add("app.r2r.dll", test::read_file(source + "app.r2r.dll")));

  const std::set<std::string> names = names_in(*image);
  EXPECT_TRUE(names.contains("Shop!0x06000006"));
  EXPECT_TRUE(names.contains("Units.Tax.On(int)"));
  EXPECT_TRUE(contains(image.messages.at(0), "another build"));
}

TEST(Variables, ArgumentsStartInTheRegistersOfTheCallingConvention) {
  const std::pair<const char*, std::vector<std::string>> conventions[] = {
      {"net8-linux-x64", {"rdi", "xmm0"}},  {"net10-linux-x64", {"rdi", "xmm0"}},
      {"net11-linux-x64", {"rdi", "xmm0"}}, {"net10-windows-x64", {"rcx", "xmm1"}},
      {"net8-linux-arm64", {"x0", "v0"}},   {"net10-linux-arm64", {"x0", "v0"}}};
  for (const auto& [target, registers] : conventions) {
    const OpenImage image(test::shop_sample(target));
    std::vector<Variable> variables;
    image->variables(image.method("Cart.Discount"), variables);
    std::map<std::string, std::string> at_entry;
    for (const Variable& variable : variables) {
      if (variable.range.start == 0) at_entry[variable.name] = variable.location;
    }
    EXPECT_EQ(at_entry["tier"], registers[0]) << target;
    EXPECT_EQ(at_entry["price"], registers[1]) << target;
  }
}

TEST(Bounds, AreTheSameILOffsetsInEveryEncoding) {
  // Charge is: ldarg.0, callvirt, ldc.i4.s, beq.s (10 bytes); ldstr, ldstr, newobj, throw (16).
  for (const char* target : {"net8-linux-x64", "net10-linux-x64", "net11-linux-x64"}) {
    const OpenImage image(test::shop_sample(target));
    std::vector<Bound> bounds;
    image->bounds(image.method("Cart.Charge"), bounds);
    ASSERT_FALSE(bounds.empty());
    EXPECT_EQ(bounds[0].kind, Bound::Kind::prolog);
    std::set<uint32_t> statements;
    for (const Bound& bound : bounds) {
      if (bound.kind == Bound::Kind::mapped && (bound.flags & Bound::stack_empty) != 0)
        statements.insert(bound.bytecode_offset);
    }
    EXPECT_TRUE(statements.contains(0) && statements.contains(10) && statements.contains(26))
        << target << testing::PrintToString(statements);
  }
}

}  // namespace
}  // namespace aotscope
