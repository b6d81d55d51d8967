#include "art/places.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/limits.h"
#include "dex/code.h"
#include "dex/spelling.h"

namespace aotscope::art {
namespace {

bool is_catch(const StackMaps::Entry& map) { return map.kind == StackMap::Kind::catch_entry; }

struct TryRun {
  OffsetRange range;
  uint32_t block;
};

std::vector<TryRun> find_runs(const dex::Code& code, const StackMaps& maps) {
  std::vector<TryRun> runs;
  uint32_t start = 0;
  for (const StackMaps::Entry& map : maps.entries) {
    const OffsetRange range{std::exchange(start, map.offset), map.offset};
    const std::optional<uint32_t> block = is_catch(map) ? std::nullopt : code.try_at(map.dex_pc);
    if (!block || range.start == range.end) continue;
    if (!runs.empty() && runs.back().block == *block && runs.back().range.end == range.start) {
      runs.back().range.end = range.end;
    } else {
      runs.push_back({range, *block});
    }
  }
  return runs;
}

}  // namespace

void Places::read(const CompiledMethod& method, bool maps_are_starts) {
  header = method.header;
  stretches.clear();
  decode_stack_maps(method, maps);
  uint32_t start = 0;
  for (const StackMaps::Entry& map : maps.entries) {
    if (maps_are_starts) {
      stretches.push_back({map.offset, &map});
    } else if (map.offset > start) {
      stretches.push_back({std::exchange(start, map.offset), &map});
    }
  }
}

const StackMaps::Entry* Places::map_at(uint32_t offset) const {
  const auto after = std::ranges::upper_bound(stretches, offset, {}, &Stretch::start);
  return after == stretches.begin() ? nullptr : after[-1].map;
}

void append_clauses(const dex::DexFile& dex, uint32_t method, const Places& places,
                    std::vector<Clause>& out) {
  std::map<uint32_t, uint32_t> catch_blocks;  // dex pc to offset
  for (const StackMaps::Entry& map : places.maps.entries) {
    if (is_catch(map) && map.inlined.count == 0) catch_blocks.emplace(map.dex_pc, map.offset);
  }
  if (catch_blocks.empty()) return;
  const std::optional<dex::Code> code = dex::Code::of(dex, method);
  if (!code) return;
  std::vector<dex::Handler> handlers;
  Text type;
  size_t bytes = 0;
  for (const TryRun& run : find_runs(*code, places.maps)) {
    code->handlers(run.block, handlers);
    for (const dex::Handler& handler : handlers) {
      // Runs share their lists of handlers.
      bytes += sizeof(Clause) + type.size();
      if (bytes > Limits::gc_info_bytes(places.header.code_size))
        throw_damaged("try blocks: they have too many handlers");
      // The compiler drops a handler that nothing can reach.
      const auto block = catch_blocks.find(handler.pc);
      if (block == catch_blocks.end()) continue;
      type.clear();
      if (handler.type) dex::spell_type(dex, *handler.type, type);
      out.push_back({.protected_range = run.range,
                     .handler = {block->second, block->second},
                     .caught_type = handler.type ? type.str() : "any"});
    }
  }
}

}  // namespace aotscope::art
