#include "tasks/symbolizer.h"

#include <array>

#include "base/search.h"
#include "image/code_map.h"

namespace aotscope {
namespace {

// Listing an image's methods costs about as much as this many queries.
constexpr uint32_t most_early_queries = 512;
// Methods can share tables, so their decoded forms could add up to far more than the file.
constexpr size_t most_kept_bytes = size_t{1} << 30;

void merge(std::span<const Bound> bounds, std::span<const SourceRow> rows,
           std::vector<MethodSymbols::Step>& steps) {
  steps.assign(1, {});
  const auto step_at = [&](uint32_t offset) -> MethodSymbols::Step& {
    if (offset > steps.back().offset) steps.emplace_back(steps.back()).offset = offset;
    return steps.back();
  };
  auto row = rows.begin();
  for (const Bound& bound : bounds) {
    for (; row != rows.end() && row->offset < bound.offset; ++row)
      step_at(row->offset).span = row->span;
    step_at(bound.offset).bytecode_offset =
        bound.kind == Bound::Kind::mapped ? std::optional(bound.bytecode_offset) : std::nullopt;
  }
  for (; row != rows.end(); ++row) step_at(row->offset).span = row->span;
}

}  // namespace

Symbolizer::Symbolizer(const Image& image, Diagnostics& diagnostics)
    : image_(image), diagnostics_(diagnostics), source_map_(image.source_map()) {}

bool Symbolizer::at_address(Rva address, Symbolized& out) const {
  out.clear();
  const std::string& path = image_.identity().path;
  const MethodSymbols* symbols = nullptr;
  diagnostics_.attempt(path, [&] { symbols = find(address, out.uncached_); });
  if (symbols == nullptr) return false;
  const Method& method = symbols->method;
  const uint32_t offset = method.offset_of(address).value_or(0);

  if (source_map_ != nullptr && source_map_->has_inlined_frames()) {
    diagnostics_.attempt(path, [&] {
      source_map_->inlined_at(method, offset, out.inlined_);
      for (const InlinedSource& frame : out.inlined_) {
        out.frames.push_back(
            {frame.name, frame.linkage_name, frame.token, frame.bytecode_offset, frame.span});
      }
    });
  }
  const std::span steps = symbols->steps;
  const MethodSymbols::Step& step =
      steps[partition_index(steps.size(), [&](size_t at) { return steps[at].offset <= offset; }) -
            1];
  out.frames.push_back(
      {symbols->name, symbols->linkage_name, method.token, step.bytecode_offset, step.span});
  out.method = method;
  out.start = steps.front().span;
  return true;
}

bool Symbolizer::at_bytecode(uint32_t token, uint32_t bytecode_offset, Symbolized& out) const {
  out.clear();
  diagnostics_.attempt(image_.identity().path, [&] {
    const Definitions defined = image_.definitions();
    if (token - defined.first_token >= defined.count) return;
    Text name;
    image_.spell_definition(token, name);
    out.uncached_.name = name.view();
    out.frames.push_back(
        {.name = out.uncached_.name, .token = token, .bytecode_offset = bytecode_offset});
    if (source_map_ == nullptr) return;
    out.frames[0].span = source_map_->span_of(0, token, bytecode_offset);
    // A method that has lines has one at every offset up to its end.
    if (out.frames[0].span.file == nullptr && source_map_->span_of(0, token, 0).file != nullptr) {
      out.frames.clear();
    }
  });
  return !out.frames.empty();
}

void Symbolizer::prefetch(std::span<const Rva> addresses) const {
  if (!slots_.ready()) return;  // and once they are, the code map is too
  const CodeMap& map = image_.code_map();
  const Slot* all = slots();
  std::array<const Slot*, prefetch_group> found{};
  const size_t count = std::min(addresses.size(), found.size());
  for (size_t at = 0; at < count; ++at) {
    const uint32_t index = map.find(addresses[at]);
    if (index != CodeMap::no_method) __builtin_prefetch(found[at] = &all[index]);
  }
  std::array<const MethodSymbols*, prefetch_group> kept{};
  for (size_t at = 0; at < count; ++at) {
    if (found[at] != nullptr) kept[at] = found[at]->symbols.load(std::memory_order_acquire);
    if (kept[at] == nullptr) continue;
    __builtin_prefetch(kept[at]);
    __builtin_prefetch(&kept[at]->steps);
  }
  for (size_t at = 0; at < count; ++at) {
    if (kept[at] == nullptr) continue;
    const std::string& name = kept[at]->name;
    __builtin_prefetch(name.data());
    __builtin_prefetch(name.data() + name.size());
    // All of a short table, and the first levels of a search in a long one.
    constexpr size_t parts = 8;
    const std::span steps = kept[at]->steps;
    for (size_t part = 0; part < parts; ++part)
      __builtin_prefetch(&steps[(steps.size() - 1) * (part + 1) / parts]);
    __builtin_prefetch(steps.data());
  }
}

Symbolizer::Slot* Symbolizer::slots() const {
  return slots_.get([&] { return std::make_unique<Slot[]>(image_.methods().size()); }).get();
}

const MethodSymbols* Symbolizer::find(Rva address, MethodSymbols& scratch) const {
  if (early_queries_.load(std::memory_order_relaxed) < most_early_queries) {
    early_queries_.fetch_add(1, std::memory_order_relaxed);
    const std::optional<Method> method = image_.method_at(address);
    if (!method) return nullptr;
    decode(*method, scratch);
    return &scratch;
  }

  const uint32_t index = image_.code_map().find(address);
  if (index == CodeMap::no_method) return nullptr;
  Slot& slot = slots()[index];
  if (const MethodSymbols* kept = slot.symbols.load(std::memory_order_acquire)) return kept;
  decode(image_.methods()[index], scratch);
  return keep(slot, scratch);
}

const MethodSymbols* Symbolizer::keep(Slot& slot, const MethodSymbols& symbols) const {
  const size_t bytes = symbols.name.size() + std::span(symbols.steps).size_bytes();
  if (kept_bytes_.fetch_add(bytes, std::memory_order_relaxed) > most_kept_bytes) return &symbols;
  auto copy = std::make_unique<const MethodSymbols>(symbols);
  const MethodSymbols* other = nullptr;
  return slot.symbols.compare_exchange_strong(other, copy.get()) ? copy.release() : other;
}

void Symbolizer::decode(const Method& method, MethodSymbols& out) const {
  // Each table is tried alone, and one that is damaged gives nothing.
  const auto read = [&](auto& table, auto step) {
    table.clear();
    if (!diagnostics_.attempt(image_.identity().path, step)) table.clear();
  };
  out.method = method;
  out.linkage_name = {};
  thread_local Text name;
  thread_local std::vector<Bound> bounds;
  thread_local std::vector<SourceRow> rows;
  read(name, [&] { image_.spell_name(method, name); });
  out.name = name.view();
  read(bounds, [&] { image_.bounds(method, bounds); });
  read(rows, [&] {
    if (source_map_ == nullptr) return;
    source_map_->rows(method, rows);
    out.linkage_name = source_map_->linkage_name(method);
  });
  merge(bounds, rows, out.steps);
}

}  // namespace aotscope
