// The code map beside std::upper_bound over the same starts, on random addresses of one image.
// usage: code_map_bench [--benchmark_...] IMAGE

#include <cstdio>
#include <random>

#include <benchmark/benchmark.h>

#include "image/code_map.h"
#include "open/file_finder.h"
#include "open/opener.h"

namespace aotscope {
namespace {

constexpr size_t address_count = 1 << 20;

std::vector<Rva> random_addresses(std::span<const Method> methods) {
  std::mt19937_64 random(1);
  const uint64_t span = methods.back().address + methods.back().size - methods.front().address;
  std::vector<Rva> addresses(address_count);
  for (Rva& address : addresses) address = methods.front().address + random() % span;
  return addresses;
}

// Both answer the same question: the index of the method, or none in a gap.
class SortedStarts {
 public:
  explicit SortedStarts(std::span<const Method> methods) {
    for (const Method& method : methods) {
      starts_.push_back(static_cast<uint32_t>(method.address.value));
      sizes_.push_back(method.size);
    }
  }

  uint32_t find(Rva address) const {
    const size_t index =
        std::upper_bound(starts_.begin(), starts_.end(), address.value) - starts_.begin() - 1;
    return address.value - starts_[index] < sizes_[index] ? index : CodeMap::no_method;
  }

 private:
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> sizes_;
};

template <typename Index>
void add_benchmark(const char* name, const Index& index, const std::vector<Rva>& addresses) {
  benchmark::RegisterBenchmark(name, [&](benchmark::State& state) {
    size_t next = 0;
    for ([[maybe_unused]] const auto round : state) {
      benchmark::DoNotOptimize(index.find(addresses[next++ % address_count]));
    }
  });
}

int run(const char* path) {
  Diagnostics diagnostics;
  FileFinder finder({}, diagnostics);
  const auto image = open_image(path, {finder, diagnostics});
  const std::vector<Rva> addresses = random_addresses(image->methods());
  const SortedStarts sorted(image->methods());
  for (const Rva address : addresses) {
    if (sorted.find(address) == image->code_map().find(address)) continue;
    std::fputs("the two disagree; use an image whose methods share no bodies\n", stderr);
    return 1;
  }
  benchmark::AddCustomContext("code_map_bytes", std::to_string(image->code_map().memory_bytes()));
  add_benchmark("code_map", image->code_map(), addresses);
  add_benchmark("upper_bound", sorted, addresses);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}

}  // namespace
}  // namespace aotscope

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc == 2) return aotscope::run(argv[1]);
  std::fputs("usage: code_map_bench [--benchmark_...] IMAGE\n", stderr);
  return 2;
}
