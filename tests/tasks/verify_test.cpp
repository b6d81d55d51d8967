#include "base/format.h"
#include "image/gc_map.h"
#include "support/hex.h"
#include "support/open.h"
#include "support/r2r_sample.h"
#include "support/run.h"

namespace aotscope::test {
namespace {

using r2r::SectionId;

// Passes if `verify` exits with 1 and reports the rule, with `words` in its message.
testing::AssertionResult trips(const EditableImage& image, std::string_view rule,
                               std::string_view words = "") {
  const Outcome outcome = aotscope({"verify", "--json", image.save()});
  for (const Json& fault : outcome.records()) {
    if (fault["rule"].text() == rule && contains(fault["message"].text(), words)) {
      return testing::AssertionResult(outcome.status == 1) << outcome.status << outcome.err;
    }
  }
  return testing::AssertionFailure() << outcome.out << outcome.err;
}

// One method of a sample, and a copy of the image in which to damage its code.
struct Victim {
  Victim(std::string_view name, std::string_view target = "net10-linux-x64")
      : sound(shop_sample(target)), method(sound.method(name)), image(shop_sample(target)) {
    sound->layout(method, layout);
  }

  size_t position(uint32_t offset) const { return image.position_of(method.address + offset); }

  // Replaces the first occurrence in the method's code.
  EditableImage& replace(std::string_view old_hex, std::string_view new_hex) {
    const auto chars = [](std::string_view hex) {
      const std::vector<uint8_t> bytes = from_hex(hex);
      return std::string(bytes.begin(), bytes.end());
    };
    const size_t found = image.bytes.substr(position(0), method.size).find(chars(old_hex));
    EXPECT_NE(found, std::string::npos) << old_hex;
    image.bytes.replace(position(0) + found, chars(new_hex).size(), chars(new_hex));
    return image;
  }

  // Fills the method with x86 nops, of which a two-byte one lies across `offset`.
  EditableImage& straddle(uint32_t offset) {
    image.bytes.replace(position(0), method.size, method.size, '\x90');
    return image.set(position(offset - 1), 0x66, 1);
  }

  OpenImage sound;
  Method method;
  MethodLayout layout;
  EditableImage image;
};

TEST(Verify, IsSilentOnEverySample) {
  const Outcome outcome = aotscope({"verify", fixture("r2r")});
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(Verify, NeedsNoSymbols) { EXPECT_EQ(aotscope({"verify", EditableImage().save()}).err, ""); }

TEST(Verify, SaysSoIfAFileHasNoCode) {
  const Outcome outcome = aotscope({"verify", fixture("symbols/il/Ledger.dll")});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.err, "Ledger.dll"));
}

TEST(Verify, ASafepointMustFollowACall) {
  Victim victim("Cart.Charge");
  GcMap map;
  victim.sound->gc_map(victim.method, map);
  const uint32_t safepoint = map.safepoints.at(0).offset;
  // `call [rip+n]` becomes `mov eax, [rip+n]`.
  const std::string path = victim.image.set(victim.position(safepoint - 6), 0x058b, 2).save();

  const Outcome text = aotscope({"verify", path});
  EXPECT_EQ(text.status, 1);
  EXPECT_EQ(text.out, format("{}+{:#x}: safepoint: a safepoint does not follow a call  in "
                             "Shop.Cart.Charge(string)+{:#x}\n",
                             path, victim.method.address.value + safepoint, safepoint));
  const Json fault = aotscope({"verify", path, "--json"}).records().at(0);
  EXPECT_EQ(fault["path"].text(), path);
  EXPECT_EQ(fault["address"].hex(), victim.method.address.value + safepoint);
  EXPECT_EQ(fault["name"].text(), "Shop.Cart.Charge(string)");
  EXPECT_EQ(fault["offset"].number(), safepoint);
}

TEST(Verify, TablesMustKeepToInstructionBoundaries) {
  Victim victim("Cart.Pay");
  std::vector<Clause> clauses;
  victim.sound->clauses(victim.method, clauses);
  EXPECT_TRUE(trips(victim.straddle(clauses.at(0).protected_range.end), "clause"));

  std::vector<Bound> bounds;
  victim.sound->bounds(victim.method, bounds);
  EXPECT_TRUE(trips(victim.straddle(bounds.at(2).offset), "bound"));

  std::vector<Variable> variables;
  victim.sound->variables(victim.method, variables);
  EXPECT_TRUE(trips(victim.straddle(variables.at(0).range.end), "variable"));

  GcMap map;
  victim.sound->gc_map(victim.method, map);
  EXPECT_TRUE(trips(victim.straddle(map.ranges.at(0).range.end), "gc-range", "range ends"));
  EXPECT_TRUE(trips(victim.straddle(map.changes.at(1).offset), "gc-range", "live set"));
  EXPECT_TRUE(trips(victim.straddle(victim.layout.parts.at(0).prolog_size), "prolog"));
  EXPECT_TRUE(trips(victim.straddle(1), "unwind", "inside an instruction"));

  Victim x86("Cart.Greet", "net10-windows-x86");
  EXPECT_TRUE(trips(x86.straddle(x86.layout.epilogs.at(0).start), "epilog"));
}

TEST(Verify, CodeMustDecode) {
  Victim victim("Cart.Greet");
  EXPECT_TRUE(trips(victim.image.set(victim.position(0), 0x06, 1), "instruction"));
}

TEST(Verify, UnwindRulesMustMatchTheProlog) {
  // push rbp becomes push rbx; sub rsp becomes add rsp; ret comes in place of the last pop.
  EXPECT_TRUE(trips(Victim("Cart.Pay").replace("55", "53"), "unwind", "rbp is said to be in"));
  EXPECT_TRUE(
      trips(Victim("Cart.Pay").replace("4883ec", "4883c4"), "unwind", "the prolog puts it"));
  EXPECT_TRUE(trips(Victim("Cart.Pay").replace("5dc3", "c3"), "unwind", "stack pointer moves"));
  // mov ebp, esp becomes mov eax, esp.
  EXPECT_TRUE(trips(Victim("Cart.Pay", "net10-windows-x86").replace("8bec", "8bc4"), "unwind",
                    "has not set that register"));
  // stp fp, lr becomes stp fp, x0.
  EXPECT_TRUE(trips(Victim("Cart.Pay", "net10-linux-arm64").replace("fd7b", "fd03"), "unwind",
                    "the return address is not in"));
  // The first push gets one more register.
  Victim arm("Cart.Pay", "net10-linux-arm");
  const uint32_t push = arm.image.u32(arm.position(0));
  EXPECT_TRUE(
      trips(arm.image.set(arm.position(0), push | 1 << 16, 4), "unwind", "the prolog puts it"));
}

TEST(Verify, UnwindRulesMustMatchEachReturn) {
  Victim victim("Cart.Pay", "net10-linux-arm64");
  constexpr uint32_t ret = 0xd65f03c0;
  victim.image.set(victim.position(victim.layout.epilogs.at(0).start), ret, 4);
  EXPECT_TRUE(trips(victim.image, "unwind", "at a return"));
}

// The x64 runtime function of a method: its start, its end and its unwind data.
size_t runtime_function(const Victim& victim) {
  size_t row = victim.image.section(SectionId::runtime_functions);
  while (victim.image.u32(row) != victim.method.address.value) row += 12;
  return row;
}

TEST(Verify, LengthsMustAgree) {
  Victim victim("Cart.Greet");
  const size_t end = runtime_function(victim) + 4;
  EXPECT_TRUE(trips(victim.image.set(end, victim.image.u32(end) - 1, 4), "code-length"));
}

TEST(Verify, ASavedRegisterNeedsARule) {
  Victim victim("Cart.Pay");
  EditableImage& image = victim.image;
  const size_t unwind = image.position_of(Rva(image.u32(runtime_function(victim) + 8)));
  // The last code, for `push rbp`, becomes an allocation of 8 bytes.
  image.set(unwind + 3 + 2 * static_cast<size_t>(image.bytes[unwind + 2]), 0x02, 1);
  EXPECT_TRUE(trips(image, "unwind", "the prolog saves rbp"));
  image.set(unwind + 5, 0x0f, 1);
  EXPECT_TRUE(trips(image, "unreadable", "unknown unwind code"));
}

TEST(Verify, AnImageChecksItsOwnTables) {
  EditableImage strays;
  const size_t clauses = strays.section(SectionId::exception_info);
  EXPECT_TRUE(trips(strays.set(clauses, strays.u32(clauses) + 1, 4), "clause-owner"));

  // An import section is an address, a size, flags, a kind, and the address of its signatures.
  EditableImage cells;
  EditableImage signatures;
  const size_t first = cells.section(SectionId::imports);
  const size_t size = cells.u32(cells.section_row(SectionId::imports) + 8);
  for (size_t row = first; row < first + size; row += 20) {
    if (cells.u32(row + 4) == 0) continue;
    cells.set(row + 4, 0, 4);
    const Rva signature(signatures.u32(signatures.position_of(Rva(signatures.u32(row + 12)))));
    signatures.set(signatures.position_of(signature), 0x7f, 1);
  }
  EXPECT_TRUE(trips(cells, "fixup"));
  EXPECT_TRUE(trips(signatures, "import-signature"));

  EditableImage orphans;
  orphans.set(orphans.section(SectionId::method_entry_points), 0, 1);
  EXPECT_TRUE(trips(orphans, "function-owner"));

  EditableImage disorder;
  const size_t functions = disorder.section(SectionId::runtime_functions);
  disorder.set(functions + 12, disorder.u32(functions), 4);
  EXPECT_TRUE(contains(aotscope({"verify", disorder.save()}).out, "function-order"));
}

}  // namespace
}  // namespace aotscope::test
