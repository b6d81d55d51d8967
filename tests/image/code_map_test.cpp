#include "image/code_map.h"

#include <random>

#include <gtest/gtest.h>

namespace aotscope {
namespace {

uint32_t search_all(const std::vector<Method>& methods, Rva address) {
  for (uint32_t i = 0; i < methods.size(); ++i) {
    if (methods[i].offset_of(address)) return i;
  }
  return CodeMap::no_method;
}

TEST(CodeMap, AgreesWithASearchOfEveryMethodAtEveryAddress) {
  for (const uint32_t largest : {1U, 20U, 300U, 5000U}) {
    std::mt19937 random(largest);
    std::vector<Method> methods(largest < 100 ? 1200 : 40);
    Rva next(0x10000 + random() % 2048);
    const auto place = [&](Rva& address, uint32_t& size) {
      address = next + (random() % 3 == 0 ? random() % largest : 0);
      size = 1 + random() % largest;
      next = address + size;
    };
    for (Method& method : methods) place(method.address, method.size);
    for (size_t i = methods.size(); i-- > 0;) {
      if (i % 5 == 1) place(methods[i].cold_address, methods[i].cold_size);
    }

    const CodeMap map(methods);
    for (Rva at(0xfff0); at < next + 1100; at = at + (largest < 100 ? 3 : 1)) {
      ASSERT_EQ(map.find(at), search_all(methods, at)) << "at " << at.value << ", seed " << largest;
    }
  }
}

TEST(CodeMap, AnswersWithTheFirstOfMethodsThatShareABody) {
  const Method shared{.address = Rva(0x400), .size = 8};
  const std::vector<Method> methods = {{.address = Rva(0), .size = 0x400}, shared, shared};
  EXPECT_EQ(CodeMap(methods).find(Rva(0x3ff)), 0U);
  EXPECT_EQ(CodeMap(methods).find(Rva(0x407)), 1U);
  EXPECT_EQ(CodeMap(methods).find(Rva(0x408)), CodeMap::no_method);
}

TEST(CodeMap, OfNoMethodsFindsNone) { EXPECT_EQ(CodeMap({}).find(Rva(0)), CodeMap::no_method); }

}  // namespace
}  // namespace aotscope
