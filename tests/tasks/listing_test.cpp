#include "tasks/listing.h"

#include <map>
#include <random>

#include "support/hex.h"
#include "support/run.h"
#include "views/listing_view.h"

namespace aotscope {
namespace {

using test::contains;
using Names = std::vector<std::string>;

constexpr Rva code_address(0x1000);

// One method at 0x1000, and the cells A at 0x2008 and B at 0x2010.
class TinyImage final : public Image {
 public:
  TinyImage(Arch arch, std::string_view hex, Identity identity = {})
      : Image(with_cpu(std::move(identity), arch)), code(test::from_hex(hex)) {
    method = {.address = code_address, .size = static_cast<uint32_t>(code.size())};
  }

  void describe(Row&) const override {}
  void spell_name(const Method&, Text& out) const override { out << "Tiny"; }
  Bytes bytes_from(Rva address) const override {
    return Bytes(code, "code").clipped(address - code_address, UINT64_MAX);
  }
  Target target_at(Rva address) const override {
    const auto cell = cells.find(address.value);
    return cell == cells.end() ? Target{} : Target{Target::Kind::method, cell->second};
  }
  Target thread_field(uint32_t offset) const override {
    return offset == 0x60 ? Target{Target::Kind::helper, "pThrow"} : Target{};
  }
  std::optional<Rva> relocation_target(Rva field) const override {
    const auto found = relocations.find(field.value);
    return found == relocations.end() ? std::nullopt : std::optional(Rva(found->second));
  }
  bool gc_map(const Method&, GcMap& out) const override {
    if (!gc_is_damaged) return false;
    out.safepoints.push_back({1, 99});
    throw_damaged("bad GC info");
  }

  std::vector<uint8_t> code;
  Method method;
  std::map<uint64_t, std::string> cells = {{0x2008, "A"}, {0x2010, "B"}};
  std::map<uint64_t, uint64_t> relocations;
  bool gc_is_damaged = false;

 private:
  static Identity with_cpu(Identity identity, Arch arch) {
    identity.cpu = &cpu_of(arch);
    return identity;
  }
  std::vector<Method> list_methods() const override { return {method}; }
};

// The target of each call, or "?".
Names calls_in(const TinyImage& image) {
  Diagnostics diagnostics;
  Lister lister(image, diagnostics);
  Names names;
  for (const ListingLine& line : lister.list(image.method).lines) {
    if (line.instruction->flow == Flow::call)
      names.emplace_back(line.target ? line.target.name : "?");
  }
  return names;
}

Names calls_in(Arch arch, std::string_view hex) { return calls_in(TinyImage(arch, hex)); }

std::string text_of(const TinyImage& image, Diagnostics& diagnostics, ViewOptions options = {}) {
  StringOutput output;
  print_listings(Selection({std::shared_ptr<void>(), &image}), options, false, diagnostics, output);
  return output.contents;
}

std::string text_of(const TinyImage& image, ViewOptions options = {}) {
  Diagnostics diagnostics;
  return text_of(image, diagnostics, options);
}

TEST(Listing, ACallForgetsScratchRegistersOnly) {
  // lea r11, [A]; call [r11]; call [r11]
  EXPECT_EQ(calls_in(Arch::x64, "4c8d1d01100000 41ff13 41ff13"), (Names{"A", "?"}));
  // lea rbx, [A]; call [rbx]; call [rbx]
  EXPECT_EQ(calls_in(Arch::x64, "488d1d01100000 ff13 ff13"), (Names{"A", "A"}));
}

TEST(Listing, AnyWriteToARegisterForgetsIt) {
  // After lea rax, [A]: mov ah, 1; cdqe; mul rcx; xchg rcx, rax; pop rax; mov eax, eax; cmovne
  for (const std::string write : {"b401", "4898", "48f7e1", "4891", "58", "8bc0", "480f45c1"}) {
    EXPECT_EQ(calls_in(Arch::x64, "488d0501100000" + write + "ff10"), Names{"?"}) << write;
  }
  // adrp x11; add x11, x11, #8; ldr x0, [x11], #8; ldr x1, [x11]; blr x1
  EXPECT_EQ(calls_in(Arch::arm64, "0b0000b0 6b210091 608540f8 610140f9 20003fd6"), Names{"?"});
}

TEST(Listing, PathsThatMeetMustAgree) {
  // lea rax, [A]; je over; lea rax, [A or B]; over: call [rax]
  EXPECT_EQ(calls_in(Arch::x64, "488d0501100000 7407 488d05f80f0000 ff10"), Names{"A"});
  EXPECT_EQ(calls_in(Arch::x64, "488d0501100000 7407 488d0500100000 ff10"), Names{"?"});
}

TEST(Listing, AnAddressOutlastsALoopUnlessTheLoopChangesIt) {
  // adrp x20; add x20, x20, #8; loop: ldr x1, [x20]; blr x1; (add x20, x20, #8;) cbnz x0, loop
  const std::string start = "140000b0 94220091 810240f9 20003fd6";
  EXPECT_EQ(calls_in(Arch::arm64, start + "c0ffffb5"), Names{"A"});
  EXPECT_EQ(calls_in(Arch::arm64, start + "94220091 a0ffffb5"), Names{"?"});
}

TEST(Listing, ThumbPairsAreRelativeOrRelocated) {
  // movw r4, #0xffc; movt r4, #0; add r4, pc; ldr r3, [r4]; blx r3
  EXPECT_EQ(calls_in(Arch::arm, "40f6fc74 c0f20004 7c44 2368 9847"), Names{"A"});
  TinyImage absolute(Arch::arm, "42f21004 c0f20004 2368 9847");
  EXPECT_EQ(calls_in(absolute), Names{"?"});
  absolute.relocations[0x1000] = 0x2010;
  EXPECT_EQ(calls_in(absolute), Names{"B"});
  // The same as the first, with the load in an IT block.
  EXPECT_EQ(calls_in(Arch::arm, "40f6fc74 c0f20004 7c44 08bf 2368 9847"), Names{"?"});
}

TEST(Listing, X86ReadsItsPcWithACall) {
  // call next; pop ebp; call [ebp + 0x1003]
  EXPECT_EQ(calls_in(Arch::x86, "e800000000 5d ff9503100000"), (Names{"?", "A"}));
}

TEST(Listing, RelocatedX86AddressesAreRelative) {
  // push <the ret>; mov eax, [0x403000]; push 0x403000; ret
  TinyImage image(Arch::x86, "680f104000 a100304000 6800304000 c3");
  image.relocations = {{0x1001, 0x100f}, {0x1006, 0x3000}};
  EXPECT_TRUE(contains(text_of(image),
                       "push    L1\n  1005  mov     eax, [rel 0x3000]\n"
                       "  100a  push    0x403000\nL1:\n"));
}

TEST(Listing, ThePcIsNoRegisterToRemember) {
  EXPECT_TRUE(contains(text_of(TinyImage(Arch::arm, "41f6bc7f")), "movw    pc, #0x1fbc"));
}

TEST(Listing, AThunkHasItsCellsName) {
  TinyImage image(Arch::x64, "e801000000 c3  33c0 ff25fa0f0000");
  image.method.size = 6;
  EXPECT_EQ(calls_in(image), Names{"A"});
}

TEST(Listing, NamesThreadFieldsAndCallsThroughADescriptor) {
  // ldr lr, [r9, #0x60]; blx lr
  EXPECT_EQ(calls_in(Arch::arm, "d9f860e0 f047"), Names{"?"});
  EXPECT_EQ(calls_in(TinyImage(Arch::arm, "d9f860e0 f047", {.thread_register = 9})),
            Names{"pThrow"});
  // call gs:[0x60]; mov rdi, [A]; call [rdi + 0x18]
  const TinyImage image(Arch::x64, "65ff142560000000 488b3df90f0000 ff5718",
                        {.thread_register = gs_segment, .entry_point_offset = 0x18});
  EXPECT_EQ(calls_in(image), (Names{"pThrow", "A"}));
}

TEST(Listing, LiteralsAndInlineTablesAreData) {
  // ldr r0, literal; bx lr; literal
  EXPECT_TRUE(contains(text_of(TinyImage(Arch::arm, "0048 7047 ffffffff")),
                       "ldr     r0, [L1]\n  1002  bx      lr\nL1:\n  1004  .long   0xffffffff\n"));
  // cmp r1, #1; bhi out; adr r0, table; ldr r12, [r0, r1, lsl #2]; add r0, r12; bx r0; table
  const std::string text = text_of(TinyImage(
      Arch::arm, "0129 0ad8 0ff20800 50f821c0 6044 0047 0b000000 09000000 0120 0220 7047"));
  EXPECT_TRUE(contains(text,
                       "bx      r0  ; cases L3 L2\nL1:\n  1010  .long   0xb  ; L3\n"
                       "  1014  .long   0x9  ; L2\nL2:\n  1018  movs    r0, #0x1\n"));
}

TEST(Listing, DamagedGcInfoLeavesTheCode) {
  TinyImage image(Arch::x64, "ff1502100000 c3");
  image.gc_is_damaged = true;
  Diagnostics diagnostics;
  EXPECT_TRUE(contains(text_of(image, diagnostics), "call    [A]\n"));
  EXPECT_TRUE(diagnostics.damaged());
}

TEST(Listing, ANameStaysText) {
  TinyImage image(Arch::x64, "ff1502100000");
  image.cells[0x2008] = "\x1b[2J\"";
  EXPECT_TRUE(contains(text_of(image), R"(call    [\x1b[2J"])"));
  const auto line = test::Json::parse(text_of(image, {.json = true}))["instructions"].items().at(0);
  EXPECT_EQ(line["text"].text(), "call [\x1b[2J\"]");
}

TEST(Listing, LinesCoverEveryByteOfRandomCode) {
  std::mt19937 random(7);
  for (const Arch arch : {Arch::x64, Arch::x86, Arch::arm64, Arch::arm}) {
    TinyImage image(arch, "");
    Diagnostics diagnostics;
    Lister lister(image, diagnostics);
    for (uint32_t size = 0; size < 3000; size += 1 + size / 8) {
      image.code.resize(size);
      for (uint8_t& byte : image.code) byte = static_cast<uint8_t>(random());
      uint32_t offset = 0;
      for (const ListingLine& line : lister.list({.address = code_address, .size = size}).lines) {
        ASSERT_EQ(line.offset, offset);
        offset = line.end();
      }
      ASSERT_EQ(offset, size);
    }
  }
}

}  // namespace
}  // namespace aotscope
