#include "base/inflate.h"

#include <memory>
#include <new>

#include <libdeflate.h>

#include "base/format.h"
#include "base/limits.h"

namespace aotscope {

std::vector<uint8_t> inflate(Compression compression, Bytes stream, uint64_t size) {
  constexpr uint64_t best_deflate_ratio = 1032;
  if (size > Limits::inflated_size || size > stream.size() * best_deflate_ratio) {
    stream.fail(0, format("{} compressed bytes claim to hold {}", stream.size(), size));
  }
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();

  std::vector<uint8_t> out(size);
  const auto expand =
      compression == Compression::zlib ? libdeflate_zlib_decompress : libdeflate_deflate_decompress;
  if (expand(state.get(), stream.data(), stream.size(), out.data(), out.size(), nullptr) !=
      LIBDEFLATE_SUCCESS) {
    stream.fail(0, "the compressed data is corrupt");
  }
  return out;
}

}  // namespace aotscope
