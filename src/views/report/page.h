#pragma once

#include <functional>
#include <string_view>

#include "base/output.h"
#include "base/parallel.h"
#include "views/palette.h"

// A report is the files of page/, and blocks of data. A block is text, deflated and in base64, so
// nothing in it can end its element. The first block is an index, in JSON. The others hold series
// of records, and the page inflates one only when it shows a record from it. See page/data.js.

namespace aotscope {

// The page shows what the text views print, with these marks in place of colours.
inline constexpr Palette page_palette = {.heading = "\x01",
                                         .dim = "\x02",
                                         .label = "\x03",
                                         .method = "\x04",
                                         .type = "\x05",
                                         .string = "\x06",
                                         .source = "\x07",
                                         .live = "\x08",
                                         .fault = "\x0e",
                                         .reset = "\x0f"};

// `index_fields` are the index's, without braces.
void write_page(std::string_view index_fields, Output& output);

struct Series {
  std::string_view name;
  size_t count = 0;
  // Each thread calls it once. A record may hold any character but 0x1e, which ends it.
  std::function<ItemPrinter()> make_printer;
  // Told how many records each block has added, by one thread at a time. May be empty.
  std::function<void(size_t records)> on_block;
};

void write_series(const Series& series, unsigned jobs, Output& output);

// "[a,b]".
template <typename Items, typename WriteItem>
void write_array(const Items& items, Text& out, WriteItem write_item) {
  out << '[';
  std::string_view separator;
  for (const auto& item : items) {
    out << std::exchange(separator, ",");
    write_item(item);
  }
  out << ']';
}

template <typename Numbers>
void write_numbers(const Numbers& numbers, Text& out) {
  write_array(numbers, out, [&](uint32_t number) { out << number; });
}

}  // namespace aotscope
