#include "unwind/walker.h"

#include <random>

#include <gtest/gtest.h>

#include "image/image.h"
#include "process/elf_core.h"
#include "support/core_builder.h"
#include "support/run.h"

namespace aotscope {
namespace {

using test::contains;
using test::words;
using At = ProcessAddress;

// Functions are 0x100 bytes long. One's address says how it unwinds.
constexpr uint64_t plain = 0x1010;      // native: 8 bytes of locals under its return address
constexpr uint64_t framed = 0x1110;     // native: by its frame pointer
constexpr uint64_t outermost = 0x1210;  // native: has no caller
constexpr uint64_t bare = 0x1310;       // native: has no rules
constexpr uint64_t plt = 0x1410;        // native: the CFA is an expression
constexpr uint64_t managed = 0x2010;    // like `plain`
constexpr uint64_t trampoline = 0x3000;
constexpr uint64_t stack = 0x8000;

class FakeProgram final : public Image, public Modules {
 public:
  explicit FakeProgram(const Process& process) : Image({.cpu = process.cpu}), process_(process) {}

  std::optional<Code> code_at(ProcessAddress address) const override {
    if (module_at(address) == nullptr) return std::nullopt;
    return Code{this,
                {},
                {.address = Rva(address.value & ~0xffULL), .size = 0x100},
                address.value >= 0x2000};
  }

  bool unwind_table(const Method& method, UnwindTable& out) const override {
    // rsp + 8 + (((rip & 15) >= 11) << 3), as linkers write for a PLT.
    static constexpr uint8_t plt_cfa[] = {0x77, 8,    0x80, 0,    0x3f, 0x1a,
                                          0x3b, 0x2a, 0x33, 0x24, 0x22};
    const uint64_t kind = method.address.value + 0x10;
    FrameRules rules{
        .cfa = UnwindRule::value(kind == framed ? cpu().frame_pointer : cpu().stack_pointer, 16),
        .return_address = UnwindRule::memory(UnwindRule::cfa, -8)};
    if (kind == framed)
      rules.registers[cpu().frame_pointer] = UnwindRule::memory(UnwindRule::cfa, -16);
    if (kind == outermost) rules.return_address.kind = UnwindRule::Kind::undefined;
    if (kind == plt) rules.cfa = {UnwindRule::Kind::expression_value};
    out.clear();
    out.expressions = {Bytes(plt_cfa, "expression")};
    out.set(0, rules);
    return kind != bare;
  }

  const Module* module_at(ProcessAddress address) const override {
    return address.within(At(0x1000), 0x2000) ? &module_ : nullptr;
  }
  const Memory& memory() const override { return *process_.memory; }
  std::span<const Module> list() const override { return {&module_, 1}; }
  const ModuleFile* file_at(ProcessAddress, std::string_view) const override { return nullptr; }
  const Image* image_at(ProcessAddress) const override { return this; }
  std::optional<At> find_export(const Module&, std::string_view) const override { return {}; }
  void describe(Row&) const override {}
  void spell_name(const Method&, Text&) const override {}
  Bytes bytes_from(Rva) const override { return {}; }

 private:
  std::vector<Method> list_methods() const override { return {}; }

  const Process& process_;
  Module module_{"program", At(0x1000)};
};

class WalkerTest : public testing::Test, private FrameVisitor {
 protected:
  // Each frame as "ip@sp:how", and each record as its name.
  std::string walk(uint64_t ip, const std::vector<uint64_t>& contents, uint64_t fp = 0x10) {
    test::CoreBuilder builder = core;
    const std::string bytes =
        builder.thread(1, ip, stack, fp).memory(stack, words(contents)).build();
    Diagnostics diagnostics;
    const Process process =
        open_core(Input::adopt("core", {bytes.begin(), bytes.end()}), diagnostics);
    const FakeProgram program(process);
    CodeSites sites(process, program, nullptr);
    cpu_ = process.cpu;
    frames_.clear();
    stop_reason = walk_stack(sites, process.threads[0].registers, &thread, 2000, *this);
    return frames_.substr(1);
  }

  void add_record(uint64_t ip, uint64_t sp, bool interrupted = false) {
    Registers caller{.ip = At(ip), .interrupted = interrupted};
    caller.set(cpu_of(Arch::x64).stack_pointer, sp);
    thread.records.push_back({.address = At(sp), .name = "record", .caller = caller});
  }

  // The stack of a handler that returns to the trampoline, on x64.
  std::vector<uint64_t> signal_stack(uint64_t ip, uint64_t sp) {
    core.memory(trampoline, std::string("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9));
    std::vector<uint64_t> contents(2 + 5 + 15);
    contents[1] = trampoline;
    contents.insert(contents.end(), {sp, ip});
    return contents;
  }

  test::CoreBuilder core;
  ManagedThread thread;
  std::string stop_reason;

 private:
  void visit(const WalkedFrame& frame) override {
    frames_ += format(" {:x}@{:x}:{}", frame.site.ip.value, frame.registers.sp(*cpu_).value,
                      name_of(frame.found_by));
  }
  void visit(const TransitionRecord& record) override { frames_ += " " + record.name; }

  const Cpu* cpu_ = nullptr;
  std::string frames_;
};

TEST_F(WalkerTest, FollowsRulesToTheOutermostFrame) {
  EXPECT_EQ(walk(plain, {0, framed, 0, 0, 0, managed, 0, outermost}, stack + 0x20),
            "1010@8000:context 1110@8010:table 2010@8030:table 1210@8040:table");
  EXPECT_EQ(stop_reason, "");
}

TEST_F(WalkerTest, EvaluatesTheExpressionOfAPltEntry) {
  EXPECT_EQ(walk(plt + 6, {outermost, 0}), "1416@8000:context 1210@8008:table");
  EXPECT_EQ(walk(plt + 11, {0, outermost}), "141b@8000:context 1210@8010:table");
}

TEST_F(WalkerTest, CrossesASignalFrameToALowerStack) {
  core.memory(0x5000, words({0, outermost}));
  EXPECT_EQ(walk(plain, signal_stack(managed, 0x5000)),
            "1010@8000:context 3000@8010:table 2010@5000:signal 1210@5010:table");
}

TEST_F(WalkerTest, Arm64CrossesASignalFrameAndStripsAuthenticationCodes) {
  core = test::CoreBuilder(Arch::arm64);
  core.memory(trampoline, words({0xd4000001'd2801168}));
  core.memory(0x5000, words({0, 0x002d'0000'0000'0000 | outermost}));
  std::vector<uint64_t> contents(2 + 39 + 31);
  contents[1] = trampoline;
  contents.insert(contents.end(), {0x5000, plain});
  EXPECT_EQ(walk(plain, contents),
            "1010@8000:context 3000@8010:table 1010@5000:signal 1210@5010:table");
}

TEST_F(WalkerTest, SignalFramesThatLoopEnd) {
  walk(plain, signal_stack(plain, stack));
  EXPECT_TRUE(contains(stop_reason, "form a loop"));
}

TEST_F(WalkerTest, AFramePointerThatLoopsEnds) {
  EXPECT_EQ(walk(framed, {stack, framed}, stack), "1110@8000:context 1110@8010:table");
  EXPECT_TRUE(contains(stop_reason, "corrupt"));
}

TEST_F(WalkerTest, SaysWhereTheDumpEndsOrTheCodeIsUnknown) {
  EXPECT_EQ(walk(plain, {0, plain}), "1010@8000:context 1010@8010:table");
  EXPECT_EQ(stop_reason, "the dump lacks the stack at 0x8018");
  walk(plain, {0, 0x41414141});
  EXPECT_EQ(stop_reason, "no known code is at 0x41414141");
}

TEST_F(WalkerTest, MarksEachKindOfGuess) {
  EXPECT_EQ(walk(0, {outermost}), "0@8000:context 1210@8008:leaf");
  EXPECT_EQ(walk(bare, {0, 0, 0, outermost}, stack + 0x10),
            "1310@8000:context 1210@8020:frame_pointer");
  EXPECT_EQ(walk(bare, {0, 0, 0, outermost}), "1310@8000:context 1210@8020:scan");
}

TEST_F(WalkerTest, ScanPassesOverAddressesThatFollowNoCallOrLeadNowhere) {
  core.memory(framed - 7, std::string(7, '\x90'))
      .memory(outermost - 7, "\x90\x90\x90\x90\xff\x50\x08");
  EXPECT_EQ(walk(bare, {0, framed, 0, plain, 0, 0x77, 0, outermost}),
            "1310@8000:context 1210@8040:scan");
}

TEST_F(WalkerTest, CarriesOnFromARecordWhereRulesAreMissing) {
  add_record(managed, stack + 0x20);
  // The frame pointer is the managed frame's own, and a stale return address lies in between.
  EXPECT_EQ(walk(bare, {0, managed + 0x100, 0, 0, 0, outermost}, stack + 0x20),
            "1310@8000:context record 2010@8020:record 1210@8030:table");
  EXPECT_EQ(stop_reason, "");
}

TEST_F(WalkerTest, ARecordThatRulesReachRepeatsNoFrame) {
  add_record(managed - 4, stack + 0x10);
  EXPECT_EQ(walk(plain, {0, managed, 0, outermost}),
            "1010@8000:context record 2010@8010:table 1210@8020:table");
}

TEST_F(WalkerTest, ARecordHasTheLastWordOnTheRegistersThatItKeeps) {
  add_record(framed, stack + 0x10);
  thread.records[0].caller.value().set(cpu_of(Arch::x64).frame_pointer, stack + 0x20);
  EXPECT_EQ(walk(plain, {0, framed, 0, 0, 0, outermost}),
            "1010@8000:context record 1110@8010:table 1210@8030:table");
}

TEST_F(WalkerTest, ScanRecoversAPushedFramePointer) {
  EXPECT_EQ(walk(bare, {0, 0, stack + 0x30, framed, 0, 0, 0, outermost}),
            "1310@8000:context 1110@8020:scan 1210@8040:table");
}

TEST_F(WalkerTest, ARecordKnowsThatAFrameFaulted) {
  add_record(managed, stack + 0x10, true);
  EXPECT_EQ(walk(plain, {0, managed, 0, outermost}),
            "1010@8000:context record 2010@8010:record 1210@8020:table");
}

TEST_F(WalkerTest, AHijackedReturnAddressReadsAsItWas) {
  thread.hijack = {At(stack + 8), At(outermost)};
  EXPECT_EQ(walk(managed, {0, bare}), "2010@8000:context 1210@8010:table");
}

TEST_F(WalkerTest, RandomStacksAndRecordsEndWithoutTheCapOnFrames) {
  std::mt19937 random(7);
  const auto code = [&] { return std::array{plain, framed, bare, managed, plt}[random() % 5]; };
  const auto slot = [&] { return stack + 8 * (random() % 64); };
  for (int round = 0; round < 300; ++round) {
    std::vector<uint64_t> contents(64);
    for (uint64_t& word : contents) word = random() % 2 == 0 ? code() : slot();
    thread.records.clear();
    for (int i = 0; i < 6; ++i) add_record(code(), slot(), random() % 2 == 0);
    walk(code(), contents, slot());
    ASSERT_FALSE(contains(stop_reason, "more than")) << round;
  }
}

}  // namespace
}  // namespace aotscope
