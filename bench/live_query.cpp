// The live-slot query, at random safepoints and random interruptible offsets of one image.
//
//   live_query IMAGE [PEER.so]
//
// A peer is another decoder, timed on the same queries. It is a shared library with these:
//
//   // The GC info of the method at an RVA of the image, or null.
//   const void* gc_peer_method(const char* image_path, uint32_t rva);
//   // How many slots a frame at `offset` reports, untracked ones included.
//   uint32_t gc_peer_query(const void* gc_info, uint32_t offset, int active_frame);

#include "image/live_query.h"

#include <algorithm>
#include <cstdio>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include "base/error.h"
#include "image/live_index.h"
#include "open/file_finder.h"
#include "open/opener.h"

namespace aotscope {
namespace {

struct Point {
  uint32_t method;
  uint32_t offset;
};

struct Workload {
  std::string name;
  bool active;
  std::vector<Point> points;
};

// Too many for a branch predictor to learn.
constexpr size_t sample_size = 1 << 20;

std::vector<Workload> make_workloads(const Image& image) {
  std::vector<Workload> workloads = {{"safepoint", false}, {"interruptible", true}};
  const uint32_t step = image.cpu().arch == Arch::arm64 ? 4 : image.cpu().arch == Arch::arm ? 2 : 1;
  GcMap map;
  for (uint32_t method = 0; method < image.methods().size(); ++method) {
    if (!image.gc_map(image.methods()[method], map)) continue;
    for (const LivePoint& point : map.safepoints)
      workloads[0].points.push_back({method, point.offset});
    for (const auto& [range, first, count] : map.ranges) {
      for (uint32_t at = range.start; at < range.end; at += step)
        workloads[1].points.push_back({method, at});
    }
  }
  std::erase_if(workloads, [](const Workload& workload) { return workload.points.empty(); });
  std::mt19937 random(1);
  for (Workload& workload : workloads) {
    std::vector<Point> sample(sample_size);
    for (Point& point : sample) point = workload.points[random() % workload.points.size()];
    workload.points = std::move(sample);
  }
  return workloads;
}

// Reads each slot, as a collector would.
uint32_t count_live(const LiveIndex& index, Point point, bool active) {
  const LiveTable& table = index.table(point.method);
  uint32_t count = 0;
  table.query({.offset = point.offset, .active = active}, [&](uint32_t slot) {
    Location location = table.slots()[slot].location;
    benchmark::DoNotOptimize(location);
    ++count;
  });
  return count;
}

class Peer {
 public:
  Peer(const char* library, const Image& image) {
    void* handle = dlopen(library, RTLD_NOW);
    if (handle == nullptr) throw_unusable("{}", dlerror());
    const auto find =
        reinterpret_cast<const void* (*)(const char*, uint32_t)>(dlsym(handle, "gc_peer_method"));
    query_ = reinterpret_cast<decltype(query_)>(dlsym(handle, "gc_peer_query"));
    if (find == nullptr || query_ == nullptr) throw_unusable("{} is not a peer", library);
    for (const Method& method : image.methods()) {
      infos_.push_back(
          find(image.identity().path.c_str(), static_cast<uint32_t>(method.address.value)));
      if (infos_.back() == nullptr)
        throw_unusable("the peer has no method at {:#x}", method.address.value);
    }
  }

  uint32_t count_live(Point point, bool active) const {
    return query_(infos_[point.method], point.offset, active ? 1 : 0);
  }

 private:
  uint32_t (*query_)(const void*, uint32_t, int) = nullptr;
  std::vector<const void*> infos_;
};

template <typename Query>
void add_benchmark(const std::string& who, const Workload& workload, Query query) {
  benchmark::RegisterBenchmark(
      (workload.name + "/" + who).c_str(), [&workload, query](benchmark::State& state) {
        size_t next = 0;
        for (auto _ : state) {
          benchmark::DoNotOptimize(query(workload.points[next++ % sample_size], workload.active));
        }
      });
}

// Each query finds its method's table missing: one point of each method, and then a new index.
void add_first_query_benchmark(const Image& image, const Workload& workload) {
  std::vector<Point> points;
  std::vector<bool> seen(image.methods().size());
  for (const Point point : workload.points) {
    if (!seen[point.method]) points.push_back(point);
    seen[point.method] = true;
  }
  std::ranges::shuffle(points, std::mt19937(2));
  benchmark::RegisterBenchmark(
      (workload.name + "/aotscope_first").c_str(),
      [&image, &workload, points](benchmark::State& state) {
        std::optional<LiveIndex> index;
        while (state.KeepRunningBatch(static_cast<int64_t>(points.size()))) {
          state.PauseTiming();
          index.emplace(image);
          state.ResumeTiming();
          for (const Point point : points)
            benchmark::DoNotOptimize(count_live(*index, point, workload.active));
        }
      });
}

void run(const char* path, const char* peer_library) {
  Diagnostics diagnostics;
  FileFinder finder({}, diagnostics);
  const auto image = open_image(path, {finder, diagnostics});
  const std::vector<Workload> workloads = make_workloads(*image);
  const LiveIndex index(*image);
  for (uint32_t method = 0; method < image->methods().size(); ++method) index.table(method);
  benchmark::AddCustomContext("index_bytes", std::to_string(index.memory_bytes()));
  benchmark::AddCustomContext("methods", std::to_string(image->methods().size()));

  std::optional<Peer> peer;
  if (peer_library != nullptr) peer.emplace(peer_library, *image);
  for (const Workload& workload : workloads) {
    add_benchmark("aotscope", workload,
                  [&](Point point, bool active) { return count_live(index, point, active); });
    add_first_query_benchmark(*image, workload);
    if (!peer) continue;
    for (const Point point : workload.points) {
      if (peer->count_live(point, workload.active) == count_live(index, point, workload.active))
        continue;
      throw_unusable("the peer disagrees at {}+{:#x}",
                     image->name_of(image->methods()[point.method]), point.offset);
    }
    add_benchmark("peer", workload,
                  [&](Point point, bool active) { return peer->count_live(point, active); });
  }
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace aotscope

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  try {
    if (argc < 2 || argc > 3) aotscope::throw_unusable("usage: live_query IMAGE [PEER.so]");
    aotscope::run(argv[1], argc == 3 ? argv[2] : nullptr);
  } catch (const aotscope::Error& error) {
    std::fprintf(stderr, "live_query: %s\n", error.what());
    return 2;
  }
}
