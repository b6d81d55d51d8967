#include "views/report/page.h"

#include <mutex>
#include <new>

#include <libdeflate.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Base64.h>
#include <llvm/Support/SHA256.h>

#include "base/format.h"

namespace aotscope {

// From cmake/Embed.cmake.
extern const std::string_view page_html;
extern const std::string_view page_style;
extern const std::string_view page_script;

namespace {

constexpr size_t records_per_block = 256;

void write_block(std::string_view id, std::string_view text, Text& out) {
  constexpr int level = 5;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  Text packed;
  const size_t room = libdeflate_zlib_compress_bound(compressor.get(), text.size());
  char* start = packed.reserve(room);
  packed.commit(start +
                libdeflate_zlib_compress(compressor.get(), text.data(), text.size(), start, room));
  out << R"(<script type="text/plain" id=")" << id << R"(">)" << llvm::encodeBase64(packed.view())
      << "</script>\n";
}

// The page's policy lets the browser use the script and the style with these hashes, and no other.
std::string policy_hash(std::string_view text) {
  return "sha256-" + llvm::encodeBase64(llvm::SHA256::hash(llvm::arrayRefFromStringRef(text)));
}

}  // namespace

void write_page(std::string_view index_fields, Output& output) {
  Text index;
  write_block("index", format(R"({{"recordsPerBlock":{},{}}})", records_per_block, index_fields),
              index);
  Text out;
  std::string_view rest = page_html;
  const auto fill_next = [&](std::string_view blank, std::string_view text) {
    const size_t at = rest.find(blank);
    out << rest.substr(0, at) << text;
    rest = rest.substr(at).substr(blank.size());
  };
  fill_next("{{style hash}}", policy_hash(page_style));
  fill_next("{{script hash}}", policy_hash(page_script));
  fill_next("{{style}}", page_style);
  fill_next("{{index}}", index.view());
  fill_next("{{script}}", page_script);
  output.write((out << rest).view());
}

void write_series(const Series& series, unsigned jobs, Output& output) {
  const size_t blocks = (series.count + records_per_block - 1) / records_per_block;
  std::mutex mutex;
  print_in_order(blocks, 1, jobs, output, [&]() -> ItemPrinter {
    return [&, print = series.make_printer(), records = std::make_shared<Text>()](size_t block,
                                                                                  Text& out) {
      const size_t first = block * records_per_block;
      const size_t count = std::min(records_per_block, series.count - first);
      records->clear();
      for (size_t record = first; record < first + count; ++record) {
        print(record, *records);
        *records << '\x1e';
      }
      write_block(format("{}-{}", series.name, block), records->view(), out);
      const std::lock_guard lock(mutex);
      if (series.on_block) series.on_block(count);
    };
  });
}

}  // namespace aotscope
