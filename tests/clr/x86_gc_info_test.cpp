#include <gtest/gtest.h>

#include "clr/gcinfo/x86_header.h"
#include "support/gc.h"

namespace aotscope::test {
namespace {

using Info = std::vector<uint8_t>;
using clr::X86Header;

constexpr clr::GcInfoFormat with_funclets = {Arch::x86, Os::windows, 4, true};
constexpr clr::GcInfoFormat without_funclets = {Arch::x86, Os::windows, 2, false};

enum Correction : uint8_t {
  frame_of_2 = 0x02,
  prolog_of_4 = 0x15,
  epilog_of_3 = 0x25,
  two_epilogs = 0x31,
  one_untracked = 0x38,
  two_untracked = 0x39,
  saves_esi = 0x3c,
  saves_ebp = 0x3e,
  ebp_frame = 0x3f,
  interruptible = 0x40,
  double_aligned = 0x41,
  security_object = 0x42,
  handlers = 0x43,
  localloc = 0x44,
  lifetimes = 0x46,
  gs_cookie = 0x4a,
  synchronized = 0x4b,
  generics_context = 0x4c,
  context_is_method_desc = 0x4d,
  reverse_pinvoke = 0x4e,
  second_set = 0x4f,
};

// A method of 100 bytes. It starts from common header 1: no prolog, and `ret` as the one epilog.
Info method(const Info& corrections, const Info& tables) {
  Info info = {100, 0x01};
  for (const uint8_t correction : corrections) {
    info.back() |= 0x80;
    info.push_back(correction);
  }
  info.insert(info.end(), tables.begin(), tables.end());
  info.push_back(0xff);
  return info;
}

X86Header header_of(const Info& info, uint8_t version) {
  X86Header header;
  clr::read_x86_header(Bytes(info, "GC info"), version, header);
  return header;
}

std::string caller_at(const GcMap& map, uint32_t offset) {
  return reported(map, Arch::x86, {.offset = offset});
}

std::string active_at(const GcMap& map, uint32_t offset) {
  return reported(map, Arch::x86, {.offset = offset, .active = true});
}

std::string aborted_at(const GcMap& map, uint32_t offset) {
  return reported(map, Arch::x86, {.offset = offset, .aborted = true});
}

const Info ebp_calls = method(
    {saves_ebp, ebp_frame, prolog_of_4, one_untracked, lifetimes},
    {
        2,    0,                 // two lifetimes; the distance to the last table
        0x06,                    // fp-0x8, pinned
        0x0c, 10,   20,          // fp-0xc from 10 to 30
        0x12, 30,   40,          // fp-0x10, with the second flag, from 40 to 80
        0x2a,                    // at 10: esi
        0x94, 0x85,              // at 30: ebx, words 0 and 2
        0xf9, 5,    0x63, 0x22,  // at 35: edi and word 1 interior; esi, word 0
        0xfd, 0x00, 0x82, 0x21,  // at 53: edi, word 11
        0xfa, 0x44, 7,    0,    0, 0, 0, 0, 1, 0, 0, 0, 1, 0,  // at 60: ebx and word 16, interior
        0xfb, 0x00, 5,    0,    0, 0, 2, 0, 0, 0, 3, 0, 0, 0,
        4,    0x82, 0x01,  // at 65: a list of two words
        0x20, 0x25,        // `this` is in esi; at 70: esi
    });

const Info esp_calls = method(
    {frame_of_2, one_untracked},
    {
        0x44,           // sp+0x4
        0x05,           // at 5: push
        0x20, 2,        // and two more
        0x82,           // at 17, common call 2: esi; pops one word
        0xf0, 0x28,     // ebp and word 1 are interior
        0xd9, 0x42,     // at 25: edi, ebp, word 1
        0x40, 20,       // at 45:
        0xe4, 1,    1,  // ebx, word 0; pops one word
        0xf8, 0x11, 5, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1,  // at 50: a list of one word
        0x53,                                                           // at 53: pop
    });

const Info every_change = method(
    {prolog_of_4, epilog_of_3, two_epilogs, interruptible, lifetimes, second_set, 5},
    {
        1,    60,   37,   0,  // one lifetime; epilogs at 60 and 97; the distance to the last table
        40,   5,              // no GC from 40 to 45
        0x02, 10,   20,       // sp+0x0, pinned, from 10 to 30
        0x74,                 // at 4: esi
        0xbf, 0x42,           // at 6: eax, interior
        0x82,                 // at 8: push a reference as word 0
        0xb2,                 // at 10: push something else
        0x92,                 // at 12: push a reference as word 2
        0xf0,                 // skip 8
        0x00,                 // at 20: eax dies,
        0xd0,                 // and a call has popped two words
        0xc5, 0xfd, 1,        // at 25: the reference left is dead
        0xcb,                 // at 28: pop it
        0xb8, 14,   0x30,     // at 42: esi dies
    });

TEST(X86GcInfo, HeaderCorrections) {
  // The frame is 2 words, then 0x23; the arguments 1, then 0x12; the prolog 4, then 0x21.
  const X86Header header = header_of(method({frame_of_2, 0x53, 0x09, 0x62, prolog_of_4, 0x71,
                                             epilog_of_3, two_epilogs, saves_esi, saves_ebp},
                                            {60, 37}),
                                     4);
  EXPECT_EQ(header.code_length, 100);
  EXPECT_EQ(header.frame_size, 0x23 * 4);
  EXPECT_EQ(header.argument_size, 0x12 * 4);
  EXPECT_EQ(header.prolog_size, 0x21);
  EXPECT_EQ(header.epilog_starts, (std::vector<uint32_t>{60, 97}));
  EXPECT_EQ(header.saved_registers(), 1 << 6 | 1 << 5);
  EXPECT_EQ(header_of(method({}, {}), 4).epilog_starts, std::vector<uint32_t>{99});
}

TEST(X86GcInfo, Version5RenumbersTheSecondSet) {
  const Info info = method({second_set, 5}, {0});
  EXPECT_EQ(header_of(info, 4).no_gc_region_count, 1);
  EXPECT_EQ(header_of(info, 5).no_gc_region_count, 0);
  EXPECT_EQ(header_of(info, 5).return_kind, 1);
  EXPECT_TRUE(header_of(info, 5).has(X86Header::async));
  EXPECT_EQ(header_of(method({second_set, 9}, {7, 0}), 4).no_gc_region_count, 7);
  EXPECT_EQ(header_of(method({second_set, 9}, {0}), 5).no_gc_region_count, 1);
  EXPECT_EQ(header_of(method({second_set, 13}, {7, 0}), 5).no_gc_region_count, 7);
}

TEST(X86GcInfo, SpecialSlots) {
  const Info info =
      method({saves_ebp, saves_esi, ebp_frame, security_object, localloc, generics_context,
              context_is_method_desc, gs_cookie, synchronized, reverse_pinvoke},
             {0x20, 10, 90, 0x30});
  const GcHeader header = decode(info, without_funclets).header;
  const auto below_ebp = [](int32_t bytes) { return Location{Location::Base::fp, -bytes}; };
  EXPECT_EQ(header.security_object, below_ebp(8));
  EXPECT_EQ(header.generics_context, below_ebp(16));
  EXPECT_EQ(header.generics_context_kind, "method_desc");
  EXPECT_EQ(header.gs_cookie, below_ebp(0x20));
  EXPECT_EQ(header.reverse_pinvoke_frame, below_ebp(0x30));
  EXPECT_EQ(header.synchronized_range, (OffsetRange{10, 90}));
}

TEST(X86GcInfo, ArgumentsOfAnAlignedFrameAreFoundFromEbp) {
  const Info info =
      method({frame_of_2, saves_esi, saves_ebp, double_aligned, two_untracked}, {0x44, 0x50});
  EXPECT_EQ(caller_at(decode(info, with_funclets), 50), "sp+0x4 fp+0x8");
}

TEST(X86GcInfo, CallsInAnEbpFrame) {
  const GcMap map = decode(ebp_calls, with_funclets);
  EXPECT_EQ(map.safepoints.size(), 7);
  EXPECT_EQ(caller_at(map, 10), "esi fp-0x8:pinned");
  EXPECT_EQ(caller_at(map, 30), "ebx sp+0x0 sp+0x8 fp-0xc fp-0x8:pinned");
  EXPECT_EQ(caller_at(map, 35), "esi edi:interior sp+0x0 sp+0x4:interior fp-0x8:pinned");
  EXPECT_EQ(caller_at(map, 53), "edi sp+0x2c fp-0x10:pinned fp-0x8:pinned");
  EXPECT_EQ(caller_at(map, 60), "ebx:interior sp+0x40:interior fp-0x10:pinned fp-0x8:pinned");
  EXPECT_EQ(caller_at(map, 65), "sp+0x4 sp+0x100:interior fp-0x10:pinned fp-0x8:pinned");
  EXPECT_EQ(caller_at(map, 70), "esi:this fp-0x10:pinned fp-0x8:pinned");
}

TEST(X86GcInfo, AnUnlistedCallStillReportsStackSlots) {
  const GcMap map = decode(ebp_calls, with_funclets);
  EXPECT_EQ(answer(map, {.offset = 20}), LiveAnswer::unlisted_call);
  EXPECT_EQ(caller_at(map, 11), "fp-0xc fp-0x8:pinned");
  EXPECT_EQ(caller_at(map, 31), "fp-0x8:pinned");
}

TEST(X86GcInfo, WithoutFuncletsAnAbortedFrameKeepsThisAndItsStackSlots) {
  const GcMap map = decode(ebp_calls, without_funclets);
  EXPECT_EQ(aborted_at(map, 2), "");
  EXPECT_EQ(aborted_at(map, 10), "fp-0xc fp-0x8:pinned");
  EXPECT_EQ(aborted_at(map, 53), "fp-0x10:this fp-0x8:pinned");
  EXPECT_EQ(aborted_at(map, 90), "esi:this fp-0x8:pinned");
  EXPECT_EQ(answer(decode(ebp_calls, with_funclets), {.offset = 10, .aborted = true}),
            LiveAnswer::silent);
}

TEST(X86GcInfo, CallsInAnEspFrame) {
  const GcMap map = decode(esp_calls, with_funclets);
  EXPECT_EQ(caller_at(map, 17), "esi sp+0x4");
  EXPECT_EQ(caller_at(map, 25), "ebp:interior edi sp-0x4:interior sp+0x4");
  EXPECT_EQ(caller_at(map, 45), "ebx sp-0x4 sp+0x4");
  EXPECT_EQ(caller_at(map, 50), "edi:interior sp-0x4:interior sp+0x4");
  for (const auto [offset, bytes] :
       {PushedBytes{4, 0}, {5, 12}, {16, 12}, {17, 8}, {45, 4}, {53, 0}}) {
    EXPECT_EQ(map.pushed_bytes_at(offset), bytes) << offset;
  }
}

TEST(X86GcInfo, FullyInterruptible) {
  const GcMap map = decode(every_change, with_funclets);
  const std::vector<OffsetRange> ranges = {{4, 40}, {45, 61}, {63, 98}};
  EXPECT_TRUE(std::ranges::equal(map.ranges, ranges, {}, &InterruptibleRange::range));
  EXPECT_EQ(active_at(map, 4), "esi");
  EXPECT_EQ(active_at(map, 12), "eax:interior esi sp-0xc sp-0x4 sp+0x0:pinned");
  EXPECT_EQ(map.pushed_bytes_at(12), 12);
  EXPECT_EQ(active_at(map, 24), "esi sp-0x4 sp+0x0:pinned");
  EXPECT_EQ(active_at(map, 25), "esi sp+0x0:pinned");
  EXPECT_EQ(map.pushed_bytes_at(25), 4);
  EXPECT_EQ(active_at(map, 45), "");
  EXPECT_EQ(aborted_at(map, 12), "sp+0x0:pinned");
}

TEST(X86GcInfo, ACallerIsInsideItsCallButWithoutItsArguments) {
  const GcMap map = decode(every_change, with_funclets);
  EXPECT_EQ(caller_at(map, 20), "esi sp-0x4 sp+0x0:pinned");
  EXPECT_EQ(caller_at(map, 30), "esi sp+0x0:pinned");
  EXPECT_EQ(active_at(map, 30), "esi");
}

TEST(X86GcInfo, WithoutFuncletsAnEbpFrameRecordsOnlyPushedReferences) {
  // References are pushed as words 1 and 4, at 2 and 4; a pop at 6 takes one reference.
  const Info pushes = {0x8a, 0xa2, 0xca};
  const GcMap map =
      decode(method({frame_of_2, saves_ebp, ebp_frame, interruptible}, pushes), without_funclets);
  EXPECT_EQ(active_at(map, 4), "fp-0x1c fp-0x10");
  EXPECT_EQ(active_at(map, 6), "fp-0x10");
  EXPECT_TRUE(map.pushed_bytes.empty());
  // Where sp moves in ways that the table does not say, there is no fixed distance from ebp.
  EXPECT_EQ(active_at(decode(method({saves_ebp, ebp_frame, interruptible, handlers}, pushes),
                             without_funclets),
                      6),
            "sp-0x8");
}

TEST(X86GcInfo, DamageIsNamed) {
  const auto cause = [](const Info& info) { return decode_error(info, with_funclets); };
  EXPECT_TRUE(contains(cause(method({second_set, 10}, {})), "unknown code"));
  EXPECT_TRUE(contains(cause(method({two_epilogs}, {60, 40})), "epilog ends outside"));
  EXPECT_TRUE(contains(cause(method({}, {0x51})), "pushes and pops"));
  EXPECT_TRUE(contains(cause(method({}, {0x40, 101})), "outside the method"));
  EXPECT_TRUE(contains(cause(method({interruptible}, {0x60})), "unknown code"));
  EXPECT_TRUE(contains(cause(Info(8, 0x80)), "does not end"));
}

TEST(X86GcInfo, SurvivesDamage) {
  for (const Info& info : {ebp_calls, esp_calls, every_change}) {
    expect_damage_is_contained(info, with_funclets);
    expect_damage_is_contained(info, {Arch::x86, Os::windows, 4, false});
  }
}

}  // namespace
}  // namespace aotscope::test
