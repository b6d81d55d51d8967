#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "art/dex_set.h"
#include "art/stack_maps.h"
#include "image/source_map.h"

namespace aotscope::art {

class OatImage;

// Stack maps give dex pcs, and the dex files' line tables do the rest.
class JavaSource final : public SourceMap {
 public:
  explicit JavaSource(const OatImage& image);

  void rows(const Method& method, std::vector<SourceRow>& out) const override;
  void inlined_at(const Method& method, uint32_t offset,
                  std::vector<InlinedSource>& out) const override;
  std::optional<std::string_view> text_of(const SourceFile& file) const override;

 private:
  using FileOfClass = std::unique_ptr<std::atomic<const SourceFile*>[]>;
  struct KnownFile {
    SourceFile file;
    Lazy<std::optional<Input>> text;
  };

  // Null if the dex file does not define the method, or does not name its source.
  const SourceFile* file_of(uint32_t dex_file, uint32_t method) const;
  SourceSpan span_of_frame(uint32_t dex_file, const InlinedMethod& frame) const;
  InlinedSource source_of(const Method& outer, const InlinedMethod& frame) const;

  const OatImage& image_;
  std::vector<Lazy<FileOfClass>> files_of_classes_;  // by dex file
  mutable std::map<std::string, KnownFile> files_;
  mutable std::mutex mutex_;
};

}  // namespace aotscope::art
