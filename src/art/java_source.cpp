#include "art/java_source.h"

#include <algorithm>

#include "art/oat_image.h"
#include "dex/code.h"
#include "dex/spelling.h"

namespace aotscope::art {
namespace {

// Lasts until the thread's next call.
std::span<const dex::LineEntry> lines_of(const dex::DexFile& file, uint32_t method) {
  thread_local std::vector<dex::LineEntry> lines;
  lines.clear();
  if (const std::optional<dex::Code> code = dex::Code::of(file, method)) code->lines(lines);
  return lines;
}

}  // namespace

JavaSource::JavaSource(const OatImage& image)
    : image_(image), files_of_classes_(image.oat().records().size()) {}

const SourceFile* JavaSource::file_of(uint32_t dex_file, uint32_t method) const {
  const dex::DexFile& dex = image_.dex_files().find(dex_file)->file;
  const uint32_t owner = dex.definition(method).class_index;
  if (owner == dex::MethodDefinition::undefined) return nullptr;
  std::atomic<const SourceFile*>& known = files_of_classes_[dex_file].get(
      [&] { return std::make_unique<std::atomic<const SourceFile*>[]>(dex.class_count()); })[owner];
  if (const SourceFile* file = known.load(std::memory_order_acquire)) return file;
  const std::string path = dex::source_path(dex, owner);
  if (path.empty()) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = files_.try_emplace(path);
  if (is_new) entry->second.file.path = path;
  known.store(&entry->second.file, std::memory_order_release);
  return &entry->second.file;
}

void JavaSource::rows(const Method& method, std::vector<SourceRow>& out) const {
  out.clear();
  if (!method.token) return;
  const SourceFile* file = file_of(method.module, *method.token);
  if (file == nullptr) return;
  const std::span<const Stretch> stretches = image_.places_of(method).stretches;
  const auto lines = lines_of(image_.dex_files().find(method.module)->file, *method.token);
  if (stretches.empty()) {
    // Without a stack map, the line is known only if there is no other.
    const auto differs = [&](dex::LineEntry entry) { return entry.line != lines[0].line; };
    const bool has_one_line = !lines.empty() && std::ranges::none_of(lines, differs);
    out.push_back({0, {file, has_one_line ? lines[0].line : 0}});
  }
  for (const Stretch& stretch : stretches) {
    const uint32_t pc = stretch.map->dex_pc;
    const SourceSpan span{file, pc == no_value ? 0 : dex::line_at(lines, pc)};
    if (out.empty() || out.back().span != span) out.push_back({stretch.start, span});
  }
}

void JavaSource::inlined_at(const Method& method, uint32_t offset,
                            std::vector<InlinedSource>& out) const {
  out.clear();
  const Places& places = image_.places_of(method);
  const StackMaps::Entry* map = places.maps.inlined.empty() ? nullptr : places.map_at(offset);
  if (map == nullptr) return;
  const std::span<const InlinedMethod> frames = places.maps.inlined_at(*map);
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    out.push_back(source_of(method, *frame));
  }
}

// The same few methods are inlined all over a file, so each thread remembers its last answers.
SourceSpan JavaSource::span_of_frame(uint32_t dex_file, const InlinedMethod& frame) const {
  using Key = std::tuple<uint64_t, uint32_t, uint32_t, uint32_t>;
  thread_local std::vector<std::pair<Key, SourceSpan>> answers(256);
  const Key key(image_.serial_number(), dex_file, frame.method, frame.dex_pc);
  auto& [known, span] = answers[static_cast<uint8_t>(frame.method * 31 + frame.dex_pc)];
  if (known != key) {
    const SourceFile* file = file_of(dex_file, frame.method);
    const auto lines = lines_of(*image_.dex_at(dex_file), frame.method);
    span = {file, file != nullptr ? dex::line_at(lines, frame.dex_pc) : 0};
    known = key;
  }
  return span;
}

InlinedSource JavaSource::source_of(const Method& outer, const InlinedMethod& frame) const {
  InlinedSource source{.token = if_any(frame.method), .bytecode_offset = if_any(frame.dex_pc)};
  if (frame.is_char_at()) {
    source.name = "java.lang.String.charAt(int)";
    return source;
  }
  const uint32_t dex_file = frame.own_dex_file(outer.module);
  const FoundDex* dex = image_.dex_files().find(dex_file);
  if (dex == nullptr || !source.token) {
    source.name = frame.on_boot_class_path
                      ? format("method {} of boot dex file {}", frame.method, frame.dex_file)
                      : format("method {} of an unknown dex file", frame.method);
    return source;
  }
  source.name = dex->method_name(frame.method);
  source.span = span_of_frame(dex_file, frame);
  return source;
}

std::optional<std::string_view> JavaSource::text_of(const SourceFile& file) const {
  std::unique_lock lock(mutex_);
  const KnownFile& known = files_.at(file.path);
  lock.unlock();
  const std::optional<Input>& text = known.text.get([&] {
    return image_.environment().resolver.find_source({image_.identity().path, file.path});
  });
  return text ? std::optional(text->bytes.chars()) : std::nullopt;
}

}  // namespace aotscope::art
