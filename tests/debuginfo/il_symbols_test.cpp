#include "debuginfo/il_symbols.h"

#include <random>
#include <set>

#include "container/pe.h"
#include "debuginfo/il_pdb.h"
#include "debuginfo/pdb_file.h"
#include "debuginfo/source_link.h"
#include "support/open.h"
#include "support/paths.h"
#include "support/run.h"
#include "support/symbols.h"

namespace aotscope::test {
namespace {

constexpr uint32_t post = 0x06000001;  // Ledger.Post

std::string place_of(const SourceSpan& span) {
  if (span.file == nullptr) return "?";
  return format("{}:{}:{}-{}:{}", span.file->path, span.line, span.column, span.end_line,
                span.end_column);
}

struct Assembly : Surroundings {
  explicit Assembly(const std::string& path = fixture("symbols/il/Ledger.dll"),
                    SearchOptions search = {})
      : Surroundings(std::move(search)),
        file(Input::map(path)),
        pe(file.bytes),
        symbols(path, pe, environment()) {}

  // The first IL offset that has this line.
  uint32_t offset_of(uint32_t line) const {
    uint32_t offset = 0;
    while (offset < 100 && symbols.span_of(post, offset).line != line) ++offset;
    return offset;
  }

  Input file;
  PeFile pe;
  IlSymbols symbols;
};

TEST(PortablePdb, GivesEachStatementItsSpanAndSkipsHiddenOnes) {
  const Assembly ledger;
  std::vector<std::string> places;
  for (uint32_t offset = 0; offset < 100; ++offset) {
    const std::string place = place_of(ledger.symbols.span_of(post, offset));
    if (places.empty() || places.back() != place) places.push_back(place);
  }
  const std::vector<std::string> statements = {
      "/src/Ledger.cs:5:5-5:6",         "/src/Ledger.cs:6:9-7:15",
      "/src/Made Up.g.cs:500:9-500:22", "/src/Ledger.cs:13:9-13:10",
      "/src/Ledger.cs:14:13-14:35",     "/src/Ledger.cs:15:13-15:28",
      "/src/Ledger.cs:16:9-16:10",      "/src/Ledger.cs:17:9-17:24",
      "/src/Ledger.cs:18:5-18:6",       "?"};  // the IL ends before offset 100
  EXPECT_EQ(places, statements);
  EXPECT_EQ(place_of(ledger.symbols.span_of(0x06000099, 0)), "?");
  EXPECT_EQ(place_of(ledger.symbols.span_of(0x02000001, 0)), "?");
  EXPECT_TRUE(ledger.messages.empty());
}

TEST(PortablePdb, GivesSourceLinkUrls) {
  const Assembly ledger;
  EXPECT_EQ(ledger.symbols.span_of(post, ledger.offset_of(500)).file->url,
            "https://example.com/shop/1a2b/Made%20Up.g.cs");
}

TEST(IlSymbols, GivesAPrologTheFirstLineAndUnmappedCodeNone) {
  using enum Bound::Kind;
  const Assembly ledger;
  const std::vector<Bound> bounds = {{0, 0, prolog},
                                     {4, ledger.offset_of(6), mapped},
                                     {4, ledger.offset_of(14), mapped},
                                     {8, ledger.offset_of(17), mapped},
                                     {12, 0, epilog},
                                     {16, 0, unmapped},
                                     {20, 0, epilog}};
  std::vector<SourceRow> rows;
  ledger.symbols.rows(post, bounds, rows);
  std::vector<uint32_t> lines;
  for (uint32_t offset = 0; offset <= 20; offset += 4) lines.push_back(span_at(rows, offset).line);
  EXPECT_EQ(lines, (std::vector<uint32_t>{5, 14, 17, 17, 0, 18}));

  ledger.symbols.rows(post, {}, rows);
  EXPECT_TRUE(rows.empty());
}

TEST(IlSymbols, NamesLocalsButNotTemporaries) {
  const Assembly ledger;
  std::vector<Variable> variables = {
      {.index = 0}, {.index = 1}, {.index = 2}, {.kind = Variable::Kind::argument, .index = 0}};
  ledger.symbols.name_locals(post, {}, variables);
  EXPECT_EQ(variables[0].name, "balance");
  EXPECT_EQ(variables[1].name, "fee");
  EXPECT_EQ(variables[2].name, "");
  EXPECT_EQ(variables[3].name, "");
}

TEST(IlSymbols, RefusesThePdbOfAnotherBuild) {
  const ScratchFolder folder;
  folder.add("Ledger.pdb", read_file(fixture("r2r/il/Units.pdb")));
  const Assembly ledger(folder.add("Ledger.dll", read_file(fixture("symbols/il/Ledger.dll"))));
  EXPECT_EQ(place_of(ledger.symbols.span_of(post, 0)), "?");
  EXPECT_EQ(place_of(ledger.symbols.span_of(post, 1)), "?");
  ASSERT_EQ(ledger.messages.size(), 1U);
  EXPECT_TRUE(contains(ledger.messages[0], "Ledger.pdb was not used: it is of another build"));
  EXPECT_FALSE(ledger.diagnostics.damaged());
}

TEST(IlSymbols, RefusesAPdbThatIsCutShort) {
  const ScratchFolder folder;
  const std::string pdb = read_file(fixture("symbols/il/Ledger.pdb"));
  folder.add("Ledger.pdb", pdb.substr(0, pdb.size() - 8));
  const Assembly ledger(folder.add("Ledger.dll", read_file(fixture("symbols/il/Ledger.dll"))));
  EXPECT_EQ(place_of(ledger.symbols.span_of(post, 0)), "?");
  EXPECT_TRUE(contains(ledger.messages.at(0), "cut short"));
}

TEST(IlSymbols, ReadsSourceOnDiskOnlyIfItsChecksumMatches) {
  const std::string source = read_file(source_path("tests/samples/symbols/Ledger.cs"));
  std::string with_crlf;
  for (const char character : source)
    with_crlf += character == '\n' ? "\r\n" : std::string(1, character);

  for (const std::string& text : {source, with_crlf, source + "// changed\n"}) {
    const ScratchFolder folder;
    folder.add("Ledger.cs", text);
    const Assembly ledger(fixture("symbols/il/Ledger.dll"),
                          {.source_maps = {"/src=" + folder.path()}});
    const auto found = Documents::text_of(*ledger.symbols.span_of(post, 0).file);
    if (text.ends_with("changed\n")) {
      EXPECT_EQ(found, std::nullopt);
      EXPECT_TRUE(contains(ledger.messages.at(0), "checksum"));
    } else {
      EXPECT_EQ(found, text);
    }
  }
}

TEST(IlSymbols, SurvivesDamageToAnyByte) {
  const std::string pdb = read_file(fixture("symbols/il/Ledger.pdb"));
  size_t refused = 0;
  for (size_t at = 0; at < pdb.size(); ++at) {
    std::vector<uint8_t> bytes(pdb.begin(), pdb.end());
    bytes[at] ^= 0xa5;
    Surroundings around;
    refused += !around.diagnostics.attempt("", [&] {
      const auto damaged = open_portable_pdb(Input::adopt("", bytes), "", around.environment());
      std::vector<SourceRow> points;
      damaged->sequence_points(post, points);
      EXPECT_TRUE(std::ranges::is_sorted(points, {}, &SourceRow::offset));
      damaged->locals(post);
    });
  }
  EXPECT_GT(refused, 20U);
}

class PrecompiledLines : public testing::TestWithParam<const char*> {};

TEST_P(PrecompiledLines, AreTheStatementsOfTheSource) {
  const std::string source = read_file(source_path("tests/samples/r2r/Shop.cs"));
  const OpenImage image(fixture(format("r2r/{}", GetParam())),
                        {.symbol_paths = {fixture("r2r/il")}});
  std::vector<SourceRow> rows;
  image->source_map()->rows(image.method("Cart.Pay("), rows);
  ASSERT_FALSE(rows.empty());
  EXPECT_EQ(rows[0].offset, 0U);
  EXPECT_EQ(rows[0].span.line, line_with(source, "Charge(card);"));
  EXPECT_EQ(rows[0].span.file->path, "/src/Shop.cs");

  std::set<uint32_t> lines;
  for (const SourceRow& row : rows) lines.insert(row.span.line);
  for (const char* in_funclet : {"\"bad card\"", "\"declined\"", "(Gate)"}) {
    EXPECT_TRUE(lines.contains(line_with(source, in_funclet))) << in_funclet;
  }
  EXPECT_LE(*lines.rbegin(), line_with(source, "return false;") + 1);
}

INSTANTIATE_TEST_SUITE_P(Images, PrecompiledLines,
                         testing::Values("net10-linux-x64/Shop.dll", "net8-linux-arm64/Shop.dll",
                                         "net10-windows-x86/Shop.dll", "net11-linux-x64/Shop.dll",
                                         "net10-linux-x64-embedded/Shop.dll",
                                         "net10-linux-x64-composite/app.r2r.dll"));

TEST(EmbeddedPdb, HasTheSourceText) {
  const OpenImage image(fixture("r2r/net10-linux-x64-embedded/Shop.dll"));
  const SourceSpan span = image->source_map()->span_of(0, *image.method("Greet").token, 0);
  ASSERT_NE(span.file, nullptr);
  EXPECT_EQ(image->source_map()->text_of(*span.file),
            read_file(source_path("tests/samples/r2r/Shop.cs")));
}

TEST(SourceLink, TakesTheLongestRuleInAnyCase) {
  const std::string json = R"({"documents": {"C:\\src\\*": "https://a.example/*?raw",
      "C:\\src\\lib\\*": "https://b.example/*", "C:\\src\\one.cs": "https://c.example/1"}})";
  const SourceLink link(Bytes(json.data(), json.size(), "json"));
  EXPECT_EQ(link.url_of("c:\\SRC\\app\\A#.cs"), "https://a.example/app/A%23.cs?raw");
  EXPECT_EQ(link.url_of("C:\\src\\lib\\B.cs"), "https://b.example/B.cs");
  EXPECT_EQ(link.url_of("C:\\src\\one.cs"), "https://c.example/1");
  EXPECT_EQ(link.url_of("C:\\src\\one.csx"), "https://a.example/one.csx?raw");
  EXPECT_EQ(link.url_of("D:\\other.cs"), "");

  const std::string deep(1 << 20, '[');
  EXPECT_EQ(SourceLink(Bytes(deep.data(), deep.size(), "json")).url_of("a"), "");
}

// Only Windows can write a Windows PDB for managed code, so these tests put one together.

template <typename... Parts>
std::string pack(const Parts&... parts) {
  std::string out;
  const auto add = [&]<typename T>(const T& part) {
    if constexpr (std::is_same_v<T, std::string>) {
      out += part;
    } else {
      out.append(reinterpret_cast<const char*>(&part), sizeof part);  // a literal keeps its zero
    }
  };
  (add(parts), ...);
  return out;
}

using u16 = uint16_t;
uint32_t size_of(const std::string& bytes) { return static_cast<uint32_t>(bytes.size()); }
std::string zeros(size_t count) { return std::string(count, '\0'); }
std::string padded(const std::string& bytes, size_t unit) {
  return bytes + zeros(align_up(bytes.size(), unit) - bytes.size());
}

std::string record(u16 kind, const std::string& data) {
  return pack(static_cast<u16>(padded(data, 4).size() + 2), kind, padded(data, 4));
}

// Each stream's blocks are stored last first, so none can be read in place.
std::vector<uint8_t> multi_stream_file(const std::vector<std::string>& streams) {
  constexpr uint32_t block = 512;
  std::string blocks = zeros(block);
  const auto store = [&](const std::string& contents) {
    std::string numbers;
    const std::string whole = padded(contents, block);
    for (size_t end = whole.size(); end > 0; end -= block) {
      numbers.insert(0, pack(size_of(blocks) / block));
      blocks += whole.substr(end - block, block);
    }
    return numbers;
  };
  std::string directory = pack(static_cast<uint32_t>(streams.size()));
  for (const std::string& stream : streams) directory += pack(size_of(stream));
  for (const std::string& stream : streams) directory += store(stream);
  const std::string map = store(store(directory));
  const std::string header = pack("Microsoft C/C++ MSF 7.00\r\n\032DS\0\0", block, 1,
                                  size_of(blocks) / block, size_of(directory), 0, map);
  blocks.replace(0, header.size(), header);
  return {blocks.begin(), blocks.end()};
}

constexpr Guid pdb_guid{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}};
constexpr uint32_t method_token = 0x0600002a;

std::vector<uint8_t> windows_pdb() {
  constexpr u16 end = 0x0006, block = 0x1103, slot = 0x1120, token_reference = 0x1129,
                procedure = 0x112a;
  constexpr uint32_t start = 0x100;
  const auto local = [&](uint32_t number, u16 flags, const std::string& name) {
    return record(slot, pack(number, 0, 0, u16{0}, flags, name, '\0'));
  };
  const std::string children = local(0, 0, "total") + local(1, 4, "CS$0$0") +
                               record(block, pack(0, 0, 6, start + 4, u16{1}, "")) +
                               local(2, 0, std::string(600, 'x')) + record(end, "");
  const auto head = [&](uint32_t end_position) {
    return pack(4, record(procedure, pack(0, end_position, 0, 20, 0, 0, method_token, start, u16{1},
                                          zeros(3), "Sum")));
  };
  const std::string symbols = head(size_of(head(0) + children)) + children + record(end, "");
  const std::string lines = pack(start, u16{1}, u16{1}, 20, 0, 3, 48,                   // headers
                                 0, 0xfeefee, 4, 0x82000000 | 41, 10, 0x80000000 | 45,  // lines
                                 u16{0}, u16{0}, u16{9}, u16{14}, u16{13}, u16{30});    // columns
  const std::string subsections = pack(0xf4, 8, 1, 0, 0xf2, size_of(lines), lines);
  const std::string module = padded(
      pack(zeros(34), u16{4}, size_of(symbols), 0, size_of(subsections), zeros(16), "Cart", ""), 4);
  const std::string names = pack("/names", "/src/files/c:\\shop\\cart.cs", "sourcelink");
  constexpr Guid md5{{0x60, 0xa6, 0x6e, 0x40, 0xcf, 0x64, 0x82, 0x4c, 0xb6, 0xf0, 0x42, 0xd4, 0x81,
                      0x72, 0xa7, 0x99}};
  return multi_stream_file({
      "",
      pack(20000404, 0, 7, pdb_guid, size_of(names), names, 3, 3, 1, 7, 0, 0, 6, 7, 7, 34, 8),
      "",
      pack(-1, 19990903, 1, zeros(8), u16{5}, u16{0}, size_of(module), zeros(36), module),
      symbols + subsections,
      record(token_reference, pack(0, 4, u16{1}, "0600002a")),
      pack(0xeffeeffe, 1, 17, "", "C:\\Shop\\Cart.cs"),
      pack(zeros(48), md5, 16, 16, zeros(16), 0,
           std::string("\xef\xbb\xbf"
                       "class C{}")),
      R"({"documents": {"C:\\Shop\\*": "https://example.com/*"}})",
  });
}

TEST(WindowsPdb, GivesLinesColumnsLocalsAndSource) {
  Surroundings around;
  const auto pdb = open_windows_il_pdb(Input::adopt("", windows_pdb()), "", around.environment());
  std::vector<SourceRow> points;
  pdb->sequence_points(method_token, points);
  ASSERT_EQ(points.size(), 2U);
  EXPECT_EQ(points[0].offset, 4U);
  EXPECT_EQ(place_of(points[0].span), "C:\\Shop\\Cart.cs:41:9-43:14");
  EXPECT_EQ(place_of(points[1].span), "C:\\Shop\\Cart.cs:45:13-45:30");
  EXPECT_EQ(points[0].span.file->url, "https://example.com/Cart.cs");
  EXPECT_EQ(Documents::text_of(*points[0].span.file), "class C{}");

  const std::vector<LocalName> locals = pdb->locals(method_token);
  ASSERT_EQ(locals.size(), 2U);
  EXPECT_EQ(locals[0].name, "total");
  EXPECT_EQ(locals[1].name, std::string(600, 'x'));
  EXPECT_EQ(locals[1].scope, (OffsetRange{4, 10}));

  pdb->sequence_points(method_token + 1, points);
  EXPECT_TRUE(points.empty());
}

TEST(WindowsPdb, IsKnownByItsGuidAndTheAgeThatTheLinkerWrote) {
  const std::vector<uint8_t> contents = windows_pdb();
  const Bytes file(contents, "file");
  EXPECT_EQ(PdbFile::mismatch(file, {.guid = pdb_guid, .age = 1}), std::nullopt);
  EXPECT_NE(PdbFile::mismatch(file, {.guid = pdb_guid, .age = 7}), std::nullopt);
  EXPECT_NE(PdbFile::mismatch(file, {.age = 1}), std::nullopt);
  EXPECT_THROW(PdbFile::mismatch(file.slice(0, file.size() - 1), {.guid = pdb_guid, .age = 1}),
               Error);
}

TEST(WindowsPdb, SurvivesDamage) {
  const std::vector<uint8_t> whole = windows_pdb();
  std::mt19937 random(5);
  size_t refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::vector<uint8_t> bytes = whole;
    for (int i = 0; i < 20; ++i) bytes[random() % bytes.size()] = static_cast<uint8_t>(random());
    Surroundings around;
    refused += !around.diagnostics.attempt("", [&] {
      const auto pdb = open_windows_il_pdb(Input::adopt("", bytes), "", around.environment());
      std::vector<SourceRow> points;
      pdb->sequence_points(method_token, points);
      pdb->locals(method_token);
    });
  }
  EXPECT_GT(refused, 50U);
}

}  // namespace
}  // namespace aotscope::test
