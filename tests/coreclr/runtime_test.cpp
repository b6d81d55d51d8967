#include <random>

#include <gtest/gtest.h>

#include "coreclr/fake_clr.h"
#include "image/gc_map.h"
#include "image/image.h"
#include "image/source_map.h"
#include "image/unwind_table.h"
#include "support/paths.h"
#include "support/run.h"

namespace aotscope::test {
namespace {

using namespace std::string_view_literals;

constexpr Register rax = 0;
constexpr Register rbx = 3;
constexpr Register rsp = 4;
constexpr Register rbp = 5;

ProcessAddress at(uint64_t address) { return ProcessAddress(address); }

std::optional<Code> code_at(const Runtime& runtime, uint32_t offset) {
  return runtime.code_at(at(FakeClr::code_start + offset));
}

// The offset in the code heap of the method that holds an offset, or 0.
uint64_t start_of(const Runtime& runtime, uint32_t offset) {
  const std::optional<Code> code = code_at(runtime, offset);
  return code && code->managed ? code->method.address.value - FakeClr::code_start : 0;
}

// Makes it the only record of a new thread.
uint64_t add_record(FakeClr& clr, uint64_t kind, uint64_t size = 64) {
  const uint64_t record = clr.allocate(size);
  clr.put(record, {kind, UINT64_MAX});
  clr.put(clr.add_thread(200, 2) + 8, record);
  return record;
}

TransitionRecord first_record(FakeClr& clr) { return clr.open()->threads().at(0).records.at(0); }

TEST(CoreClrVersion, IsToldByTheLayoutThatFits) {
  struct Case {
    const char* description;
    Arch arch;
    unsigned store_index, string_index, first, link, os_id;
  };
  for (const Case& version : {Case{".NET 8 (CoreCLR)", Arch::x64, 16, 43, 160, 224, 416},
                              Case{".NET 8 (CoreCLR)", Arch::arm64, 16, 43, 168, 264, 456},
                              Case{".NET 9 (CoreCLR)", Arch::x64, 16, 46, 160, 112, 296},
                              Case{".NET 9 (CoreCLR)", Arch::arm64, 16, 46, 168, 152, 336},
                              Case{".NET 10 (CoreCLR)", Arch::arm64, 15, 45, 88, 152, 336},
                              Case{".NET 11 (CoreCLR)", Arch::x64, 15, 46, 88, 0, 224},
                              Case{".NET 11 (CoreCLR)", Arch::arm64, 15, 46, 88, 0, 272}}) {
    FakeClr clr(version.arch);
    clr.set_variable(45, 0);
    const uint64_t store = clr.allocate(256);
    const uint64_t thread = clr.allocate(640);
    clr.put(store + version.first, thread + version.link);
    clr.put(thread + version.os_id, 100);
    clr.set_variable(version.store_index, store);
    clr.set_variable(version.string_index, clr.string_type);
    const Runtime* runtime = clr.open();
    ASSERT_NE(runtime, nullptr) << version.description;
    EXPECT_EQ(runtime->description(), version.description);
    EXPECT_EQ(runtime->threads().size(), 1);
  }
}

TEST(CoreClrVersion, OneThatFitsNoLayoutIsNotRead) {
  FakeClr clr;
  clr.set_variable(45, clr.add_type("Item"));
  EXPECT_EQ(clr.open(), nullptr);
  EXPECT_TRUE(contains(clr.messages.at(0), "fits none of .NET 8 to 11"));
}

TEST(CoreClrDescriptor, OverridesTheBuiltInLayout) {
  FakeClr clr;
  const uint64_t record = add_record(clr, 42);
  const uint64_t thread = clr.get(clr.thread_store + 88) - 112;
  clr.put(thread + 600, 77);
  clr.set_variable(15, 0);
  clr.set_descriptor(
      R"({"types": {"Thread": {"Id": [600, "uint32"]}, "RangeSection": {"Flags": 16}},
      "globals": {"ThreadStore": [[1], "pointer"], "NewFrameIdentifier": ["0x2a", "nuint"]}})",
      {0, clr.words({clr.thread_store})});
  const ManagedThread read = clr.open()->threads().at(0);
  EXPECT_EQ(read.managed_id, 77);
  EXPECT_EQ(read.records.at(0).address, at(record));
  EXPECT_EQ(read.records.at(0).name, "NewFrame");
  EXPECT_TRUE(clr.messages.empty());
}

TEST(CoreClrDescriptor, OfANewerVersionIsUsedWithAWarning) {
  FakeClr clr;
  clr.set_descriptor(
      R"({"types": {}, "globals": {"RuntimeProductVersionString": ["12.0.1", "string"]}})", {});
  EXPECT_EQ(clr.open()->description(), ".NET 12 (CoreCLR)");
  EXPECT_TRUE(contains(clr.messages.at(0), "results may be wrong"));
}

TEST(CoreClrDescriptor, ADamagedOneIsReportedAndLeftAside) {
  for (const std::string& json :
       {std::string("{\"types\": "), std::string(9000, '['),
        std::string(R"({"types": {}, "globals": {"ThreadStore": [5]}})")}) {
    FakeClr clr;
    clr.set_descriptor(json, {0});
    EXPECT_EQ(clr.open()->threads().at(0).managed_id, 1);
    EXPECT_TRUE(contains(clr.messages.at(0), "contract descriptor"));
  }
}

TEST(CoreClrThreads, HaveNamesExceptionsAndHijacks) {
  FakeClr clr;
  clr.add_thread(0, 3);
  clr.process.threads.pop_back();
  const uint64_t thread = clr.add_thread(200, 2);
  const uint64_t object = clr.add_object(clr.add_type("Item"));
  clr.put(object + 24, clr.add_string(u"wörker"));
  clr.put(thread + 304, clr.words({object}));
  clr.put(thread + 336, clr.words({0x1230}));
  clr.put(thread + 152, {0x4000, 0x5000});
  EXPECT_FALSE(clr.open()->threads().at(0).hijack);
  clr.put(thread, 0x80, 4);

  const std::vector<ManagedThread> threads = clr.open()->threads();
  ASSERT_EQ(threads.size(), 2);
  EXPECT_EQ(threads[0].os_id, 200);
  EXPECT_EQ(threads[0].name, "wörker");
  EXPECT_EQ(threads[0].exception, at(0x1230));
  EXPECT_EQ(threads[0].hijack.value().return_address, at(0x4000));
  EXPECT_EQ(threads[0].hijack.value().slot, at(0x5000));
  EXPECT_EQ(threads[1].managed_id, 1);
}

TEST(CoreClrThreads, ABrokenListGivesThoseBeforeTheBreak) {
  for (const bool loops : {true, false}) {
    FakeClr clr;
    const uint64_t second = clr.add_thread(200, 2);
    const uint64_t first = clr.add_thread(300, 3);
    clr.put(second + 112, loops ? first + 112 : FakeClr::absent);
    EXPECT_EQ(clr.open()->threads().size(), 2);
    EXPECT_TRUE(contains(clr.messages.at(0), loops ? "twice" : "lacks"));
  }
}

TEST(CoreClrRecords, ALoopSparesTheOtherThreads) {
  FakeClr clr;
  const uint64_t record = add_record(clr, 17);
  clr.put(record + 8, record);
  const std::vector<ManagedThread> threads = clr.open()->threads();
  ASSERT_EQ(threads.size(), 2);
  ASSERT_EQ(threads[0].records.size(), 1);
  EXPECT_EQ(threads[0].records[0].name, "DebuggerU2MCatchHandlerFrame");
  EXPECT_FALSE(threads[0].records[0].caller);
  EXPECT_TRUE(contains(clr.messages.at(0), "thread 200: the list of transition records"));
}

TEST(CoreClrRecords, APInvokeCountsOnlyWhileItRuns) {
  FakeClr clr;
  const uint64_t record = add_record(clr, 1);
  clr.put(record + 16, {0x7002, 0x1000, 0, 0x1040});
  EXPECT_TRUE(clr.open()->threads().at(0).records.empty());

  clr.put(record + 32, 0x4000);
  const TransitionRecord read = first_record(clr);
  const Registers caller = read.caller.value();
  EXPECT_EQ(read.method.value, 0x7000);
  EXPECT_EQ(caller.ip, at(0x4000));
  EXPECT_EQ(caller.get(rsp), 0x1000);
  EXPECT_EQ(caller.get(rbp), 0x1040);
  EXPECT_FALSE(caller.get(rbx));
}

TEST(CoreClrRecords, AStubsBlockHasThePreservedRegisters) {
  FakeClr clr;
  const uint64_t block = clr.words({0, 0, 0, 0, 0, 0, 12, 13, 14, 15, 0xb, 0xf, 0x4000});
  clr.put(add_record(clr, 9) + 16, {block, 0x7000});
  const TransitionRecord read = first_record(clr);
  const Registers caller = read.caller.value();
  EXPECT_EQ(read.name, "PrestubMethodFrame");
  EXPECT_EQ(read.method.value, 0x7000);
  EXPECT_EQ(caller.ip, at(0x4000));
  EXPECT_EQ(caller.get(rsp), block + 104);
  EXPECT_EQ(caller.get(12), 12);
  EXPECT_EQ(caller.get(rbx), 0xb);
  EXPECT_EQ(caller.get(rbp), 0xf);
}

TEST(CoreClrRecords, AHijackResumesAfterItsBlock) {
  FakeClr clr;
  const uint64_t block = clr.words({0xa, 0, 0, 12, 13, 14, 15, 0xb, 0xf, 0});
  clr.put(add_record(clr, 8) + 16, {0x4000, 0, block});
  const Registers caller = first_record(clr).caller.value();
  EXPECT_EQ(caller.ip, at(0x4000));
  EXPECT_EQ(caller.get(rsp), block + 80);
  EXPECT_EQ(caller.get(15), 15);
  EXPECT_EQ(caller.get(rax), 0xa);
  EXPECT_TRUE(caller.interrupted);
}

TEST(CoreClrRecords, OnlyAnInterruptionKeepsScratchRegisters) {
  struct Case {
    uint64_t kind, context_at;
    bool interrupted, threw;
  };
  for (const Case& each : {Case{3, 512, true, false}, {4, 32, true, true}, {5, 288, false, true}}) {
    FakeClr clr;
    const uint64_t record = add_record(clr, each.kind, 1024);
    const uint64_t context = record + each.context_at;
    clr.put(record + 16, context);
    clr.put(context + 0x78, {0xa, 0, 0, 0xb, 0x1000});
    clr.put(context + 0xf8, 0x4000);
    const TransitionRecord read = first_record(clr);
    const Registers caller = read.caller.value();
    EXPECT_EQ(caller.ip, at(0x4000));
    EXPECT_EQ(caller.get(rsp), 0x1000);
    EXPECT_EQ(caller.get(rbx), 0xb);
    EXPECT_EQ(caller.get(rax).has_value(), each.interrupted);
    EXPECT_EQ(caller.interrupted, each.interrupted);
    EXPECT_EQ(read.threw, each.threw);
  }
}

TEST(CoreClrRecords, BeforeNet10AreKnownByVtablesWhereverAPatchMovedThem) {
  for (const uint64_t first_vtable : {99, 101}) {
    FakeClr clr;
    constexpr uint64_t jit_manager_vtable = 0x9000;
    constexpr uint64_t helper_vtable = 0x9100;
    const uint64_t record = add_record(clr, helper_vtable, 256);
    clr.put(record + 64, {12, 13, 14, 15, 0xb, 0xf});
    clr.put(record + 216, {0x4000, 0x1000});
    clr.put(clr.thread_store + 160, clr.get(clr.thread_store + 88));
    clr.set_variable(4, clr.words({jit_manager_vtable}));
    clr.set_variable(16, clr.thread_store);
    clr.set_variable(46, clr.string_type);
    clr.put(clr.dac_table + 8 * first_vtable, jit_manager_vtable);
    clr.put(clr.dac_table + 8 * (first_vtable + 33), helper_vtable);
    const TransitionRecord read = first_record(clr);
    EXPECT_EQ(read.name, "HelperMethodFrame_1OBJ");
    EXPECT_EQ(read.caller.value().ip, at(0x4000));
    EXPECT_EQ(read.caller.value().get(rbp), 0xf);
  }
}

TEST(CoreClrRecords, APInvokeHasOneMoreFieldInNet8) {
  FakeClr clr;
  const uint64_t thread = clr.allocate(640);
  clr.put(thread + 8, clr.words({0x9100, UINT64_MAX, 0, 0, 0x1000, 0x4000, 0x1040}));
  clr.put(thread + 416, 100);
  clr.put(clr.thread_store + 160, thread + 224);
  clr.set_variable(4, clr.words({0x9000}));
  clr.set_variable(16, clr.thread_store);
  clr.set_variable(43, clr.string_type);
  clr.put(clr.dac_table + 8 * 97, 0x9000);
  clr.put(clr.dac_table + 8 * 135, 0x9100);
  const Registers caller = first_record(clr).caller.value();
  EXPECT_EQ(caller.ip, at(0x4000));
  EXPECT_EQ(caller.get(rsp), 0x1000);
  EXPECT_EQ(caller.get(rbp), 0x1040);
}

TEST(CoreClrCode, AnAddressBelongsToTheMethodThatCoversIt) {
  FakeClr clr;
  const uint64_t method = clr.add_method(clr.add_type("Cart"), "Pay");
  clr.add_code(0x30, method, {0x20});
  clr.add_code(0x74, method, {0x600});
  clr.add_block(0x700, 1);
  clr.add_code(0x834, method, {0x600});
  // As .NET 10 marks the words that one method covers.
  for (uint64_t word = 9; word < 14; ++word) clr.put(clr.nibble_map + 4 * word, 0x830 + 9 + 1, 4);
  const Runtime& runtime = *clr.open();

  for (const auto& [offset, start] :
       std::initializer_list<std::pair<uint32_t, uint32_t>>{{0x2f, 0},
                                                            {0x30, 0x30},
                                                            {0x4f, 0x30},
                                                            {0x50, 0},
                                                            {0x73, 0},
                                                            {0x74, 0x74},
                                                            {0x673, 0x74},
                                                            {0x674, 0},
                                                            {0x900, 0x834},
                                                            {0xe33, 0x834},
                                                            {0xe34, 0}}) {
    EXPECT_EQ(start_of(runtime, offset), start) << offset;
  }
  EXPECT_EQ(code_at(runtime, 0x708).value().stub, "runtime stub");
  EXPECT_EQ(runtime.code_at(at(FakeClr::start)).value().stub, "runtime stub");
  EXPECT_FALSE(runtime.code_at(at(FakeClr::absent)));
  EXPECT_FALSE(runtime.code_at(at(FakeClr::heap_start)));
}

TEST(CoreClrCode, UnusedRuntimeFunctionsAreIgnored) {
  FakeClr clr;
  const uint64_t header = clr.add_code(0x30, 0, {0x20, 0x10});
  clr.put(header + 48, 0);
  clr.put(header + 56, 0, 4);
  EXPECT_EQ(code_at(*clr.open(), 0x30).value().method.size, 0x20);
}

TEST(CoreClrCode, DamageIsAnError) {
  FakeClr clr;
  const uint64_t header = clr.add_code(0x30, 0, {0x20});
  clr.put(header + 32, 0x7fff'ffff, 4);
  clr.put(clr.fragment, clr.fragment);
  EXPECT_THROW(code_at(*clr.open(), 0x30), Error);
  EXPECT_THROW(clr.open()->code_at(at(FakeClr::heap_start)), Error);
}

TEST(CoreClrCode, ATableThatTheDumpCutsShortIsNoDamage) {
  FakeClr clr;
  const uint64_t last_byte = FakeClr::start + FakeClr::size - 1;
  clr.put(clr.add_code(0x30, 0, {0x20}) + 16, last_byte);
  const Code code = code_at(*clr.open(), 0x30).value();
  GcMap map;
  try {
    code.image->gc_map(code.method, map);
    ADD_FAILURE() << "one byte was taken for GC info";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::unusable);
  }
}

TEST(CoreClrCode, ReadyToRunCodeNeedsNoFile) {
  FakeClr clr;
  const uint64_t base = FakeClr::code_start;
  const uint64_t section = clr.get(clr.fragment + 24);
  clr.put(section + 16, {0, 0, clr.module, 0});
  // Unwind data with no codes, a personality routine, and GC info for 0x30 bytes of code.
  clr.put(base + 0x400, {1, 0x30 << 2});
  const uint64_t functions = clr.allocate(36);
  uint64_t field = functions;
  for (const uint32_t value : {0x100, 0x120, 0x400, 0x120, 0x130, 0x400, 0x140, 0x170, 0x400}) {
    clr.put(std::exchange(field, field + 4), value, 4);
  }
  constexpr uint64_t bucket_count = 11;
  const uint64_t buckets = clr.allocate(64 * (1 + bucket_count));
  const uint64_t bucket =
      buckets + 64 * (1 + static_cast<uint32_t>((base + 0x100) >> 2) % bucket_count);
  clr.put(buckets, bucket_count);
  clr.put(bucket + 8, base + 0x100);
  clr.put(bucket + 40, clr.add_method(clr.add_type("Cart"), "Pay") >> 1);
  const uint64_t info = clr.allocate(512);
  clr.put(clr.module + 704, info);
  clr.put(info + 40, info);
  clr.put(info + 80, {functions, 3});
  clr.put(info + 360 + 16, buckets);

  const Runtime& runtime = *clr.open();
  const Code code = code_at(runtime, 0x128).value();
  MethodLayout layout;
  code.image->layout(code.method, layout);
  EXPECT_EQ(code.method.address.value, base + 0x100);
  EXPECT_EQ(code.method.token, clr.token_of("Pay"));
  EXPECT_EQ(layout.parts.size(), 2);
  EXPECT_EQ(runtime.code_version(code), "ReadyToRun");
  EXPECT_FALSE(code_at(runtime, 0x138));
  EXPECT_FALSE(code_at(runtime, 0x150));  // a method that the runtime has not used
}

TEST(CoreClrCode, HasFuncletsClausesAndUnwindRules) {
  FakeClr clr;
  const uint64_t header =
      clr.add_code(0x100, clr.add_method(clr.add_type("Cart"), "Pay"), {0x40, 0x10, 0x18});
  const auto pair = [](uint64_t low, uint64_t high) { return low | high << 32; };
  clr.put(header + 8, 8 + clr.words({2, 0,  //
                                     pair(0x1000'0000, 8), pair(0x20, 0x40), 0x50,
                                     clr.add_type("Item"), pair(2, 8), pair(0x30, 0x50), 0x68, 0}));
  const Code code = code_at(*clr.open(), 0x155).value();
  const Image& image = *code.image;
  EXPECT_EQ(image.name_of(code.method), "Shop.Cart.Pay(string)");
  EXPECT_EQ(image.module_name(code.method.module), "Shop.dll");
  EXPECT_EQ(code.method.token, clr.token_of("Pay"));
  EXPECT_EQ(code.method.size, 0x68);

  MethodLayout layout;
  image.layout(code.method, layout);
  ASSERT_EQ(layout.parts.size(), 3);
  EXPECT_EQ(layout.parts[0].kind, CodePart::Kind::main);
  EXPECT_EQ(layout.parts[2].kind, CodePart::Kind::funclet);
  EXPECT_EQ(layout.parts[2].range, (OffsetRange{0x50, 0x68}));

  std::vector<Clause> clauses;
  image.clauses(code.method, clauses);
  ASSERT_EQ(clauses.size(), 2);
  EXPECT_EQ(clauses[0].caught_type, "Shop.Item");
  EXPECT_EQ(clauses[0].protected_range, (OffsetRange{8, 0x20}));
  EXPECT_EQ(clauses[1].kind, Clause::Kind::finally);
  EXPECT_EQ(clauses[1].handler, (OffsetRange{0x50, 0x68}));

  UnwindTable table;
  ASSERT_TRUE(image.unwind_table(code.method, table));
  EXPECT_EQ(table.at(0x50)->cfa, UnwindRule::value(rsp, 8));
  EXPECT_EQ(table.at(0x55)->cfa, UnwindRule::value(rsp, 0x30));
}

TEST(CoreClrCode, BoundsFollowThePatchpointData) {
  FakeClr clr;
  const uint64_t header =
      clr.add_code(0x100, clr.add_method(clr.add_type("Cart"), "Greet"), {0x40});
  const uint64_t info = clr.allocate(64);
  clr.put(header, info);
  clr.put(info, 1, 1);
  clr.put(info + 1 + 16, 2, 4);
  // Four bytes of bounds: one entry of 2 + 6 + 8 bits, for code offset 9 and IL offset 0 + 3.
  clr.put_bytes(info + 1 + 40 + 8, "\x04\x51\x07\x24\x03");
  const Code code = code_at(*clr.open(), 0x110).value();
  std::vector<Bound> bounds;
  code.image->bounds(code.method, bounds);
  ASSERT_EQ(bounds.size(), 1);
  EXPECT_EQ(bounds[0].offset, 9);
  EXPECT_EQ(bounds[0].kind, Bound::Kind::mapped);
  EXPECT_EQ(code.image->source_map()->span_of(code.method.module, clr.token_of("Greet"), 0).line,
            42);
}

TEST(CoreClrCode, EachVersionHasItsOwnTier) {
  FakeClr clr;
  const uint64_t method = clr.add_method(clr.add_type("Cart"), "Pay");
  for (const uint32_t offset : {0x100, 0x200, 0x300}) clr.add_code(offset, method, {0x40});
  const uint64_t osr = clr.words({FakeClr::code_start + 0x200, method, 0, 0, uint64_t{2} << 32});
  const uint64_t tier1 =
      clr.words({FakeClr::code_start + 0x300, method, 0, osr, uint64_t{1} << 32});
  clr.put(osr + 24, tier1);
  clr.put(method + 8, clr.words({clr.words({method, 0, tier1})}));
  const Runtime& runtime = *clr.open();
  EXPECT_EQ(runtime.code_version(code_at(runtime, 0x100).value()), "");
  EXPECT_EQ(runtime.code_version(code_at(runtime, 0x200).value()), "OSR");
  EXPECT_EQ(runtime.code_version(code_at(runtime, 0x300).value()), "tier 1");
  clr.put(osr + 24, 0);
  EXPECT_EQ(runtime.code_version(code_at(runtime, 0x100).value()), "tier 0");
}

TEST(CoreClrNames, HaveTheirTypeArguments) {
  FakeClr clr;
  const uint64_t item = clr.add_type("Item");
  const uint64_t grid = clr.add_array_type(clr.add_array_type(item, 8), 8, 2);
  const uint64_t row = clr.add_type("Row`1", {clr.string_type, grid});
  const uint64_t put = clr.add_method(row, "Put", {clr.add_type("Cart")});
  const uint64_t lacking = clr.add_method(row, "Put", {FakeClr::absent});
  const uint64_t pointers = clr.add_array_type(clr.words({0x0f, 0, item}) + 2, 8);
  const Runtime& runtime = *clr.open();
  EXPECT_EQ(runtime.type_name(TypeHandle(clr.string_type)), "System.String");
  EXPECT_EQ(runtime.type_name(TypeHandle(pointers)), "Item*[]");
  EXPECT_EQ(runtime.method_name(MethodHandle(put)),
            "Shop.Shelf<string>.Row<Item[,][]>.Put<Cart>(string, List<Item[,][]>, Cart)");
  EXPECT_EQ(runtime.method_name(MethodHandle(lacking)),
            "Shop.Shelf<TKey>.Row<TValue>.Put<TExtra>(TKey, List<TValue>, TExtra)");
}

TEST(CoreClrNames, SharedCodeTakesThemFromItsContext) {
  FakeClr clr;
  const uint64_t shelf = clr.add_type("Shelf`1", {clr.string_type});
  const uint64_t derived = clr.add_type("Row`1", {shelf, shelf});
  clr.put(derived + 16, shelf);
  clr.add_code(0x100, clr.add_method(clr.add_type("Shelf`1"), "Make"), {0x40});
  const uint64_t other = clr.add_method(shelf, "Pay");
  const Runtime& runtime = *clr.open();
  const Code code = code_at(runtime, 0x100).value();
  EXPECT_EQ(runtime.instance_name(code, TypeHandle(derived), {}), "Shop.Shelf<string>.Make(int)");
  EXPECT_EQ(runtime.instance_name(code, TypeHandle(clr.string_type), {}), "");
  EXPECT_EQ(runtime.instance_name(code, {}, MethodHandle(other)), "");
}

TEST(CoreClrNames, ADynamicMethodKeepsItsOwn) {
  FakeClr clr;
  const uint64_t method = clr.add_method(clr.add_type("Cart"), "Pay");
  const uint64_t signature = clr.text("\x00\x02\x01\x10\x08\x21........"sv);
  clr.put(signature + 6, clr.add_type("Item"));
  clr.put(method + 6, 7, 2);
  clr.put(method + 16, {signature, 14, clr.text("Emitted")});
  clr.add_code(0x100, method, {0x40});
  const Runtime& runtime = *clr.open();
  const Code code = code_at(runtime, 0x100).value();
  EXPECT_EQ(code.image->name_of(code.method), "Emitted(ref int, Item)");
  EXPECT_EQ(runtime.code_version(code), "dynamic");
  EXPECT_FALSE(code.method.token);
}

TEST(CoreClrNames, WithoutMetadataAreTokens) {
  FakeClr clr;
  const uint64_t method = clr.add_method(clr.add_type("Cart"), "Pay");
  clr.put(clr.module + 192, {clr.text("Proxies"), 0});
  clr.put(clr.module + 224, 0);
  EXPECT_EQ(clr.open()->method_name(MethodHandle(method)),
            format("Proxies!{:#010x}", clr.token_of("Pay")));
}

TEST(CoreClrNames, AreNotTakenFromAFileWhoseMetadataLiesOtherwise) {
  const std::string file = read_file(fixture("r2r/il/Shop.dll"));
  const Bytes bytes = Bytes(reinterpret_cast<const uint8_t*>(file.data()), file.size(), "file");
  const uint64_t root = file.find("BSJB");
  // A stream's offset and size come before its name, and the blobs are the last stream.
  const uint64_t blobs = bytes.u32(file.find("#Blob") - 8);
  const uint64_t size = blobs + bytes.u32(file.find("#Blob") - 4);
  const auto is_used = [&](uint64_t root_at, uint64_t blobs_at, uint64_t total) {
    FakeClr clr;
    const uint64_t start = clr.get(clr.module + 224) + root_at;
    const uint64_t reader = clr.allocate(1480);
    clr.put(clr.module + 216, clr.words({0, 0, 0, reader}));
    clr.put(reader + 1344, start + bytes.u32(file.find("#Strings") - 8));
    clr.put(reader + 1376, start + blobs_at);
    clr.put(reader + 1464, {start, total});
    const MethodHandle method(clr.add_method(clr.add_type("Cart"), "Pay"));
    const bool is_named = contains(clr.open()->method_name(method), "Cart.Pay");
    EXPECT_EQ(clr.messages.size(), is_named ? 0 : 1);
    return is_named;
  };
  EXPECT_TRUE(is_used(root, blobs, size));
  EXPECT_FALSE(is_used(root + 4, blobs, size));
  EXPECT_FALSE(is_used(root, blobs + 4, size));
  EXPECT_FALSE(is_used(root, blobs, size + 4));
  EXPECT_TRUE(is_used(root, blobs, 0));  // it is no reader of that class
}

TEST(CoreClrNames, TypesThatLoopOrExplodeAreNotExpanded) {
  FakeClr clr;
  const uint64_t loop = clr.add_array_type(0, 8);
  clr.put(loop + 48, loop);
  uint64_t doubled = clr.string_type;
  for (int level = 0; level < 60; ++level) doubled = clr.add_type("Row`1", {doubled, doubled});
  EXPECT_EQ(clr.open()->type_name(TypeHandle(loop)), "");
  EXPECT_EQ(clr.open()->type_name(TypeHandle(doubled)), "Shop.Shelf<TKey>.Row<TValue>");
}

TEST(CoreClrObjects, AreFoundFromInside) {
  FakeClr clr;
  const uint64_t item_type = clr.add_type("Item");
  const uint64_t text = clr.add_string(std::u16string(300, u'é'));
  const uint64_t item = clr.add_object(item_type);
  const uint64_t array = clr.add_object(clr.add_array_type(item_type, 8), 1500);
  // A field that holds a type handle starts no object.
  clr.put(item + 32, item_type);
  clr.put(array + 32, item);
  clr.put(array - 8, 1);  // as a collection leaves it
  const Runtime& runtime = *clr.open();

  EXPECT_EQ(runtime.object_at(at(text)).value().text.value().size(), 2 * 256);
  EXPECT_EQ(runtime.object_at(at(item)).value().type.value, item_type);
  EXPECT_FALSE(runtime.object_at(at(array + 32)));
  EXPECT_EQ(runtime.object_around(at(text + 13)), at(text));
  EXPECT_EQ(runtime.object_around(at(item + 64)), at(item));
  EXPECT_EQ(runtime.object_around(at(array + 16 + 11992)), at(array));
  const uint64_t literal = clr.words({clr.string_type, 0});
  EXPECT_EQ(runtime.object_around(at(literal + 12)), at(literal));
  EXPECT_FALSE(runtime.object_around(at(array + 13000)));
  EXPECT_FALSE(runtime.object_around(at(clr.words({0, item_type, 0}) + 16)));
}

TEST(CoreClrObjects, AnExceptionHasItsMessageAndTrace) {
  FakeClr clr;
  const uint64_t type = clr.add_type("Item");
  const uint64_t error = clr.add_object(type);
  const uint64_t trace = clr.add_object(clr.add_array_type(type, 1), 16 + 2 * 32);
  const uint64_t keep_alive = clr.add_object(clr.add_array_type(type, 8), 2);
  clr.put(trace + 16, {1000, 0, 0x4000, 0, 0x7000, 0, 0x4100, 0, 0x7100, 0});
  clr.put(keep_alive + 16, trace);
  clr.put(error + 16, {clr.add_string(u"größe ≠ 12"), 0, 0x1230});
  clr.put(error + 108, 0x80131509, 4);
  for (const uint64_t holder : {trace, keep_alive}) {
    clr.put(error + 48, holder);
    const ExceptionObject read = clr.open()->exception_at(at(error));
    EXPECT_EQ(read.message, "größe ≠ 12");
    EXPECT_EQ(read.inner, at(0x1230));
    EXPECT_EQ(read.hresult, 0x80131509);
    ASSERT_EQ(read.trace.size(), 2);
    EXPECT_EQ(read.trace[1].instruction, at(0x4100));
    EXPECT_EQ(read.trace[1].method.value, 0x7100);
  }
}

// Asks all that a walk would. Returns how many of the questions were refused.
int refusals(const Runtime& runtime, uint64_t object) {
  Diagnostics diagnostics;
  int count = 0;
  const auto ask = [&](auto question) { count += diagnostics.attempt("", question) ? 0 : 1; };
  ask([&] { runtime.threads(); });
  ask([&] { runtime.type_name(runtime.exception_at(at(object)).type); });
  ask([&] { runtime.object_around(at(object + 40)); });
  ask([&] {
    const std::optional<Code> code = code_at(runtime, 0x148);
    if (!code || code->image == nullptr) return;
    UnwindTable table;
    std::vector<Clause> clauses;
    std::vector<Variable> variables;
    code->image->name_of(code->method);
    runtime.code_version(*code);
    code->image->unwind_table(code->method, table);
    code->image->clauses(code->method, clauses);
    code->image->variables(code->method, variables);
  });
  return count;
}

TEST(CoreClrDamage, AnyWordMayBeWrong) {
  FakeClr clr;
  const uint64_t type = clr.add_type("Row`1", {clr.string_type, clr.add_type("Item")});
  const uint64_t object = clr.add_object(type);
  clr.put(object + 16, clr.add_string(u"message"));
  clr.put(add_record(clr, 9) + 16, clr.allocate(104));
  clr.add_code(0x100, clr.add_method(type, "Put", {type}), {0x40, 0x10});
  ASSERT_EQ(refusals(*clr.open(), object), 0);

  std::vector<uint64_t> used;
  for (uint64_t address = FakeClr::start; address < FakeClr::start + FakeClr::size; address += 8) {
    if (clr.get(address) != 0) used.push_back(address);
  }
  std::mt19937_64 random(7);
  int refused = 0;
  for (const uint64_t address : used) {
    const uint64_t original = clr.get(address);
    for (const uint64_t value : {uint64_t{0}, UINT64_MAX, address, used[random() % used.size()],
                                 original ^ uint64_t{1} << random() % 64}) {
      clr.put(address, value);
      if (const Runtime* runtime = clr.open()) refused += refusals(*runtime, object);
    }
    clr.put(address, original);
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace aotscope::test
