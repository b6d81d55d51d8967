#include <map>

#include <gtest/gtest.h>

#include "base/error.h"
#include "clr/assembly.h"
#include "clr/debug_info.h"
#include "clr/native_format.h"
#include "clr/nibble_reader.h"
#include "clr/speller.h"
#include "support/paths.h"

namespace aotscope::clr {
namespace {

using Data = std::vector<uint8_t>;

template <typename Read>
auto read_from(const Data& data, Read read) {
  Cursor cursor(Bytes(data, "test"));
  const auto value = read(cursor);
  EXPECT_TRUE(cursor.at_end());
  return value;
}

// The examples of ECMA-335 II.23.2.
TEST(CompressedIntegers, MatchTheStandard) {
  EXPECT_EQ(read_from({0x7f}, read_compressed), 0x7fU);
  EXPECT_EQ(read_from({0xae, 0x57}, read_compressed), 0x2e57U);
  EXPECT_EQ(read_from({0xdf, 0xff, 0xff, 0xff}, read_compressed), 0x1fffffffU);
  EXPECT_EQ(read_from({0x06}, read_compressed_signed), 3);
  EXPECT_EQ(read_from({0x7b}, read_compressed_signed), -3);
  EXPECT_EQ(read_from({0x80, 0x01}, read_compressed_signed), -8192);
  EXPECT_EQ(read_from({0xc0, 0x00, 0x00, 0x01}, read_compressed_signed), -268435456);
}

TEST(NativeIntegers, HaveAsManyMoreBytesAsLowOneBits) {
  EXPECT_EQ(read_from({0x18}, read_native_unsigned), 12U);
  EXPECT_EQ(read_from({0xa1, 0x0f}, read_native_unsigned), 1000U);
  EXPECT_EQ(read_from({0x03, 0x00, 0x02}, read_native_unsigned), 1U << 14);
  EXPECT_EQ(read_from({0x07, 0x00, 0x00, 0x02}, read_native_unsigned), 1U << 21);
  EXPECT_EQ(read_from({0x0f, 0x78, 0x56, 0x34, 0x12}, read_native_unsigned), 0x12345678U);
  EXPECT_EQ(read_from({0xfe}, read_native_signed), -1);
  EXPECT_EQ(read_from({0x61, 0xf0}, read_native_signed), -1000);
}

TEST(NibbleIntegers, PutTheHighBitsFirst) {
  const Data data = {0x09, 0x89, 0x18, 0x03};
  NibbleReader reader(Bytes(data, "test"));
  EXPECT_EQ(reader.read(), 8U);
  EXPECT_EQ(reader.read(), 513U);
  EXPECT_EQ(reader.read_signed(), -1);
  const Data endless(20, 0xff);
  EXPECT_THROW(NibbleReader(Bytes(endless, "test")).read(), Error);
}

TEST(NativeArray, FindsWhatItEnumerates) {
  // 16 elements. The root has both children, each a lone element: 2 on the left, 13 on the right.
  const Data data = {16 << 3, 1, (3 << 2 | 3) << 1, 2 << 3, 'a', 13 << 3, 'b'};
  const NativeArray array(Bytes(data, "test"));
  std::map<uint32_t, char> walked;
  array.for_each_in_block(0, [&](uint32_t index, Cursor cursor) { walked[index] = cursor.u8(); });
  std::map<uint32_t, char> found;
  for (uint32_t index = 0; index < 20; ++index) {
    if (std::optional<Cursor> cursor = array.find(index)) found[index] = cursor->u8();
  }
  EXPECT_EQ(walked, (std::map<uint32_t, char>{{2, 'a'}, {13, 'b'}}));
  EXPECT_EQ(found, walked);
}

// Module 0 is Shop, 1 is Units, and 2 is missing.
class Signatures : public testing::Test, public ModuleSet {
 protected:
  const Metadata* metadata(uint32_t module) const override {
    return module == 0 ? &shop_.metadata() : module == 1 ? &units_.metadata() : nullptr;
  }
  std::string_view assembly_name(uint32_t) const override { return "Gone"; }

  std::string spell(const Data& signature) const {
    TypeTree tree;
    Text out;
    Cursor cursor(Bytes(signature, "test"));
    Speller(*this, tree, out).type(tree.read(cursor, ModuleScope::of(0)));
    return out.str();
  }

 private:
  Assembly shop_{Input::map(test::fixture("r2r/il/Shop.dll"))};
  Assembly units_{Input::map(test::fixture("r2r/il/Units.dll"))};
};

// After <Module>, types are numbered as the source declares them. Row 3 is Shop.Item in one
// assembly and Units.Box<T> in the other.
TEST_F(Signatures, ArgumentsAfterAModuleOverrideBelongToTheOuterModuleAgain) {
  EXPECT_EQ(spell({0x3f, 1, 0x15, 0x12, 3 << 2, 1, 0x12, 3 << 2}), "Units.Box<Item>");
  EXPECT_EQ(spell({0x3f, 1, 0x1d, 0x11, 2 << 2}), "Units.Money[]");
}

TEST_F(Signatures, AMissingModuleLeavesOnlyItsOwnNameUnresolved) {
  EXPECT_EQ(spell({0x3f, 2, 0x15, 0x12, 3 << 2, 2, 0x12, 3 << 2, 0x08}),
            "Gone!0x02000003<Item, int>");
}

TEST_F(Signatures, RefuseEndlessNestingAndUnknownElements) {
  Data deep(100000, 0x0f);
  deep.push_back(0x08);
  EXPECT_THROW(spell(deep), Error);
  EXPECT_THROW(spell({0x17}), Error);
  EXPECT_THROW(spell({0x15, 0x08, 1, 0x08}), Error);
}

Data nibbles(std::initializer_list<uint32_t> numbers) {
  Data digits;
  for (const uint32_t number : numbers) {
    for (int shift = number == 0 ? 0 : (std::bit_width(number) - 1) / 3 * 3; shift >= 0;
         shift -= 3) {
      digits.push_back((number >> shift & 7) | (shift > 0 ? 8 : 0));
    }
  }
  Data bytes((digits.size() + 1) / 2);
  for (size_t i = 0; i < digits.size(); ++i) bytes[i / 2] |= digits[i] << (i % 2 * 4);
  return bytes;
}

std::vector<Variable> variables_in(const Data& body, unsigned version, Arch arch) {
  const auto size = static_cast<uint32_t>(body.size());
  Data info = version >= 17 ? nibbles({0, 0, size, 0, 0, 0, 0}) : nibbles({0, size});
  info.insert(info.end(), body.begin(), body.end());
  std::vector<Variable> variables;
  DebugInfo(Bytes(info, "test"), version).read_variables(cpu_of(arch), variables);
  return variables;
}

// Versions 20 and 21 were in previews only, so no image has this layout.
TEST(DebugInfo, EachVersionNumbersTheHiddenVariablesItsOwnWay) {
  const std::pair<unsigned, Data> same_variable[] = {{16, nibbles({1, 10, 5, 1, 3, 5, 17})},
                                                     {20, nibbles({1, 10, 5, 2, 3, 5, 17})},
                                                     {22, nibbles({1, 3, 10, 5, 3, 5, 17})}};
  for (const auto& [version, body] : same_variable) {
    const std::vector<Variable> variables = variables_in(body, version, Arch::x64);
    ASSERT_EQ(variables.size(), 1U);
    EXPECT_EQ(variables[0].name, "generic context");
    EXPECT_EQ(variables[0].range, (OffsetRange{10, 15}));
    EXPECT_EQ(variables[0].location, "rbp-0x8");
  }
}

TEST(DebugInfo, SpellsAVariableThatIsSplitBetweenARegisterAndTheStack) {
  EXPECT_EQ(variables_in(nibbles({1, 0, 1, 4, 6, 2, 9, 4}), 16, Arch::x86).at(0).location,
            "edx:esp+0x8");
  EXPECT_EQ(variables_in(nibbles({1, 0, 1, 4, 7, 3, 5, 0}), 16, Arch::x86).at(0).location,
            "ebp-0x4:eax");
}

}  // namespace
}  // namespace aotscope::clr
