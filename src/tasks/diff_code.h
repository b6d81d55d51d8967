#pragma once

#include <string_view>
#include <vector>

#include "tasks/listing.h"

namespace aotscope {

inline constexpr std::string_view unnamed_method = "[unnamed method]";

// Appends a name without the numbers in it that shift when other code is added: the address of
// something unnamed, and the position of its member that a compiler puts in the name of a closure.
void append_stable_name(std::string_view name, Text& out);

// A method's code as text that stays the same wherever the method and what it uses are placed.
class StableCode {
 public:
  // Stands in the text for a label.
  static constexpr char label_mark = '\x01';

  struct Line {
    Rva address;  // 0 for a comment
    uint32_t text_end = 0;
    uint32_t labels_end = 0;
  };

  StableCode(const Image& image, Diagnostics& diagnostics)
      : image_(image), lister_(image, diagnostics) {}

  // Throws if the file lacks the code.
  void read(const Method& method);

  uint64_t hash() const;
  std::span<const Line> lines() const { return lines_; }
  std::string_view text_of(size_t line) const;
  // For each mark in a line's text, the line that it refers to.
  std::span<const uint32_t> labels_of(size_t line) const;

 private:
  // An instruction that holds all or part of an address, in a way that the listing leaves as it is.
  struct Piece {
    bool is_one = false;
    Rva address;  // the whole of it, if known
  };

  void find_pieces(const Listing& listing);
  void write(const Listing& listing, const ListingLine& line, Piece piece);
  void write_hole(const Listing& listing, const ListingLine& line, Piece piece);
  void write_reference(const ListingLine& line, Rva address);
  void write_label(uint32_t line);
  void end_line(Rva address);

  const Image& image_;
  Lister lister_;
  Text text_;
  std::vector<Line> lines_;
  std::vector<uint32_t> labels_;
  std::vector<Piece> pieces_;
  std::vector<Clause> clauses_;
};

}  // namespace aotscope
