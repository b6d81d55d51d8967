#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/diagnostics.h"
#include "image/image.h"

// Each runtime spells a method in its own way:
//
//     Shop.Shelf<T>.Row.Put<int>(ref int, List<T>)                       aotscope
//     Shop.Shelf`1.Row.Put[TExtra](Int32& key, List`1 values)            CoreCLR, NativeAOT
//     Shop.Shelf`1+Row[T].Put[TExtra] (System.Int32& key, Ns.List`1[T])  Mono
//
// A name is matched by what all of these have in common. Letter case is ignored, unless it is all
// that tells two methods apart, and so is a log's prefix that touches the name.

namespace aotscope {

// Finds an image's methods by a name from a log.
class MethodNames {
 public:
  enum class Scope : uint8_t {
    bodies,       // a match is an index into Image::methods
    definitions,  // a match is a token
  };

  // Spells every name once. The image must outlive this.
  MethodNames(const Image& image, Scope scope, Diagnostics& diagnostics);

  // Every method that the name may stand for: without a parameter list, that is each overload.
  std::vector<uint32_t> find(std::string_view name) const;

 private:
  struct Entry {
    size_t key_hash;
    uint32_t id;
    auto operator<=>(const Entry&) const = default;
  };

  std::vector<uint32_t> find_whole(std::string_view name) const;
  void spell(uint32_t id, Text& out) const;
  std::string_view linkage_name(uint32_t id) const;

  const Image& image_;
  Scope scope_;
  std::vector<Entry> entries_;  // sorted
};

// Whether a logged name can be that of a method, or of the one that the compiler made it from.
bool may_be_same_method(std::string_view logged, std::string_view spelled);

// Where the bracket opens that closes at the end of `text`, or npos.
size_t opening_bracket(std::string_view text);

}  // namespace aotscope
