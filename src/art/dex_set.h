#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "art/oat_file.h"
#include "art/vdex_file.h"
#include "base/input.h"
#include "base/lazy.h"
#include "base/name_cache.h"
#include "dex/dex_file.h"
#include "image/resolver.h"

namespace aotscope::art {

struct FoundDex {
  explicit FoundDex(Input from) : input(std::move(from)), file(input.bytes) {}

  // Lasts as long as this.
  std::string_view method_name(uint32_t method) const;

  Input input;
  dex::DexFile file;

 private:
  Lazy<NameCache> method_names_;
};

// The dex files that an OAT file was compiled from. Each is looked for on first use: in the OAT
// file, in its vdex, and in the jar or apk that it names. Only one with the right checksum is used.
class DexSet {
 public:
  DexSet(const Input& input, const OatFile& oat, Environment environment);

  // Null, after one warning, if it is not to be found.
  const FoundDex* find(uint32_t index) const;
  // Whether the bytecode in the OAT file or the vdex may hold ART's private instructions.
  bool may_be_quickened() const;

 private:
  struct Search {
    std::string name;
    std::vector<std::string> places;
    std::string refusal;  // why a file of that name was not used
    std::optional<Input> found;
  };

  Search search(FileRequest request) const;
  const Search& vdex() const;
  Search archive(const DexRecord& record) const;
  std::optional<Input> locate(uint32_t index) const;

  const Input& input_;
  const OatFile& oat_;
  Environment environment_;
  Lazy<Search> vdex_;
  Lazy<VdexFile> vdex_file_;
  std::vector<uint32_t> first_copies_;  // for each record, the first that has the same dex file
  std::vector<Lazy<std::unique_ptr<FoundDex>>> files_;
};

}  // namespace aotscope::art
