#include <filesystem>
#include <random>

#include "base/bit_cursor.h"
#include "base/cursor.h"
#include "base/diagnostics.h"
#include "base/escape.h"
#include "base/guid.h"
#include "base/inflate.h"
#include "base/lazy.h"
#include "base/limits.h"
#include "base/parallel.h"
#include "base/search.h"
#include "support/paths.h"
#include "support/run.h"

namespace aotscope {
namespace {

using test::contains;

template <typename Step>
std::string error_from(Step step) {
  try {
    step();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

template <typename T>
std::string printed(T value) {
  Text out;
  return (out << value).str();
}

Bytes bytes_of(std::string_view text) { return {text.data(), text.size(), "test table", 0x100}; }

TEST(Bytes, AReadPastTheEndNamesTheTableAndTheFileOffset) {
  const Bytes bytes = bytes_of("abcdef").from(2);
  EXPECT_EQ(bytes.u32(0), 0x66656463U);
  EXPECT_EQ(error_from([&] { bytes.u32(1); }),
            "test table at file offset 0x103: truncated: needs 4 bytes, has 3");
  EXPECT_THROW(bytes.slice(2, UINT64_MAX), Error);
  EXPECT_THROW(bytes.u8(UINT64_MAX), Error);
  EXPECT_THROW(bytes.c_string(0), Error);
  EXPECT_EQ(bytes.clipped(3, 100).chars(), "f");
}

TEST(Cursor, RefusesACountThatTheBytesCannotHold) {
  const Cursor cursor(bytes_of("12345678"), 2);
  EXPECT_EQ(cursor.checked_count(3, 2), 3U);
  EXPECT_THROW(cursor.checked_count(4, 2), Error);
}

TEST(BitCursor, AgreesWithReadingEachBitUpToTheLastOne) {
  std::mt19937 random(1);
  std::vector<uint8_t> data(40);
  for (uint8_t& byte : data) byte = random();
  for (int round = 0; round < 200; ++round) {
    const size_t start = random() % (data.size() * 8);
    const unsigned width = std::min<size_t>(random() % 57, data.size() * 8 - start);
    uint64_t expected = 0;
    for (size_t i = 0; i < width; ++i)
      expected |= uint64_t{data[(start + i) / 8] >> (start + i) % 8 & 1U} << i;
    EXPECT_EQ(BitCursor(Bytes(data, "bits"), start).bits(width), expected);
  }
  EXPECT_THROW(BitCursor(Bytes(data, "bits"), 317).bits(4), Error);
}

TEST(Search, AgreesWithTheStandardLibrary) {
  for (uint32_t count = 0; count < 20; ++count) {
    for (uint32_t point = 0; point <= count; ++point) {
      EXPECT_EQ(partition_index(count, [&](uint32_t i) { return i < point; }), point);
    }
  }
}

TEST(Escape, NothingFromAFileActsOnATerminal) {
  EXPECT_EQ(printed(Printable{"caf\xc3\xa9 <T>"}), "caf\xc3\xa9 <T>");
  EXPECT_EQ(printed(Printable{"a\x1b[2J\n\xff\xc2\x9b"}), R"(a\x1b[2J\x0a\xff\u009b)");
  EXPECT_EQ(printed(Printable{std::string{'\xe2', '\x80', '\xae'}}), R"(\u202e)");
}

TEST(Escape, FindsASpecialCharacterAtEveryPositionOfALongText) {
  for (size_t at = 0; at < 40; ++at) {
    const std::string before(at, 'a');
    const std::string after(39 - at, 'b');
    EXPECT_EQ(printed(Printable{before + "\x7f" + after}), before + "\\x7f" + after);
    EXPECT_EQ(printed(JsonString{before + "\"" + after}), '"' + before + "\\\"" + after + '"');
  }
}

TEST(Escape, JsonOfAnyBytesParsesAndKeepsValidText) {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    std::string text(random() % 40, ' ');
    for (char& c : text) c = static_cast<char>(round % 2 == 0 ? random() : random() % 128);
    const std::string parsed = test::Json::parse(printed(JsonString{text})).text();
    if (round % 2 == 1) EXPECT_EQ(parsed, text);
  }
  EXPECT_EQ(printed(JsonString{"a\xff"}), "\"a\xef\xbf\xbd\"");
}

TEST(Escape, ALiteralShowsPairsAsCharactersAndLoneSurrogatesAsEscapes) {
  const std::u16string text = {'"', '\t', 0xd83d, 0xde00, 0xd800, 'x'};
  const Bytes utf16(text.data(), 2 * text.size(), "literal");
  EXPECT_EQ(printed(StringLiteral{utf16}), "\"\\\"\\t\xf0\x9f\x98\x80\\ud800x\"");
  EXPECT_EQ(to_utf8(utf16), "\"\t\xf0\x9f\x98\x80\xef\xbf\xbdx");
}

TEST(Guid, IsSpelledAsWindowsDoes) {
  const Guid guid{{0x33, 0x22, 0x11, 0x00, 0x55, 0x44, 0x77, 0x66, 0x88, 0x99, 0xaa, 0xbb, 0xcc,
                   0xdd, 0xee, 0xff}};
  EXPECT_EQ(guid.text(), "00112233-4455-6677-8899-aabbccddeeff");
}

TEST(Inflate, RefusesASizeThatTheStreamCannotHave) {
  const std::vector<uint8_t> stored_block = {0x01, 0x02, 0x00, 0xfd, 0xff, 'h', 'i'};
  const Bytes stream(stored_block, "stream");
  EXPECT_EQ(inflate(Compression::deflate, stream, 2), (std::vector<uint8_t>{'h', 'i'}));
  EXPECT_THROW(inflate(Compression::deflate, stream, 3), Error);
  EXPECT_TRUE(
      contains(error_from([&] { inflate(Compression::deflate, stream, 1 << 30); }), "claim"));
}

TEST(Lazy, RemembersAFailure) {
  const Lazy<int> value;
  int calls = 0;
  const auto fail = [&]() -> int { throw_damaged("call {}", ++calls); };
  EXPECT_EQ(error_from([&] { value.get(fail); }), "call 1");
  EXPECT_EQ(error_from([&] { value.get(fail); }), "call 1");
}

TEST(Diagnostics, SaysEachThingOnceAndCountsAFlood) {
  std::vector<std::string> heard;
  Diagnostics diagnostics([&](auto, std::string_view message) { heard.emplace_back(message); });
  diagnostics.warn("a.dll", "no PDB");
  diagnostics.warn("a.dll", "no PDB");
  EXPECT_EQ(heard, std::vector<std::string>{"a.dll: no PDB"});
  EXPECT_FALSE(diagnostics.damaged());
  for (unsigned i = 0; i < Limits::damage_messages + 7; ++i) {
    EXPECT_FALSE(diagnostics.attempt("a.dll", [&] { throw_damaged("fault {}", i); }));
  }
  EXPECT_EQ(heard.size(), 1 + Limits::damage_messages);
  EXPECT_EQ(diagnostics.withheld(), 7U);
}

TEST(PrintInOrder, GivesTheSameOutputForAnyNumberOfJobs) {
  std::string expected;
  for (int i = 0; i < 1000; ++i) expected += std::to_string(i) + ' ';
  for (const unsigned jobs : {1, 2, 7}) {
    StringOutput output;
    print_in_order(1000, 3, jobs, output,
                   [] { return [](size_t item, Text& out) { out << item << ' '; }; });
    EXPECT_EQ(output.contents, expected);
  }
}

TEST(PrintInOrder, StopsEveryThreadWhenOneThrows) {
  StringOutput output;
  const auto make_printer = [] {
    return [](size_t item, Text& out) {
      if (item == 10) throw_damaged("ten");
      out << 'x';
    };
  };
  EXPECT_EQ(error_from([&] { print_in_order(100000, 1, 4, output, make_printer); }), "ten");
  EXPECT_LE(output.contents.size(), 10U);
}

TEST(FileOutput, AppearsWholeOrNotAtAll) {
  const test::ScratchFolder folder;
  const std::string path = folder.add("out", "old");
  FileOutput(path).write("abandoned");
  EXPECT_EQ(test::read_file(path), "old");

  FileOutput output(path);
  output.write("new");
  output.commit();
  EXPECT_EQ(test::read_file(path), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace aotscope
