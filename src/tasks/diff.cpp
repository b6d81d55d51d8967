#include "tasks/diff.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "base/parallel.h"
#include "tasks/diff_code.h"
#include "tasks/select.h"
#include "tasks/size.h"

namespace aotscope {
namespace {

using ImagePtr = std::shared_ptr<const Image>;
using NameSet = std::unordered_set<std::string>;

struct Summary {
  MethodVersion version;  // null if the method was not chosen, or can't be read
  std::string key;        // its stable name
  uint64_t code = 0;      // its size, plus a hash unless only sizes are compared
};

// The images in a file that have code.
std::vector<ImagePtr> code_in(const ImagePtr& file) {
  if (!file) return {};
  std::vector<ImagePtr> images = file->members();
  images.push_back(file);
  std::erase_if(images,
                [](const ImagePtr& image) { return !image->identity().why_no_code.empty(); });
  return images;
}

std::string why_by_size(std::span<const ImagePtr> before, std::span<const ImagePtr> after) {
  if (before.empty() || after.empty()) return {};
  const Identity& a = before.front()->identity();
  const Identity& b = after.front()->identity();
  if (a.bytecode != b.bytecode) return format("{} and {}", a.kind, b.kind);
  return a.cpu == b.cpu ? "" : format("{} and {}", a.cpu->name, b.cpu->name);
}

std::string key_of(const Image& image, const Method& method, Text& name) {
  name.clear();
  image.spell_name(method, name);
  const size_t size = name.size();
  name.reserve(2 * size + 32);  // so that the view stays good
  append_stable_name(name.view(), name);
  return std::string(name.view().substr(size));
}

uint64_t code_size(std::span<const Summary> methods) {
  uint64_t size = 0;
  const Summary* last = nullptr;
  for (const Summary& method : methods) {
    const bool is_shared = last != nullptr && last->version.image == method.version.image &&
                           last->version.method->address == method.version.method->address;
    if (!is_shared) size += method.version.size();
    last = &method;
  }
  return size;
}

class Summariser {
 public:
  Summariser(std::span<const ImagePtr> all, const DiffOptions& options, bool by_size,
             Diagnostics& diagnostics)
      : options_(options), diagnostics_(diagnostics), by_size_(by_size) {
    for (const ImagePtr& image : all)
      diagnostics.attempt(image->identity().path, [&] { total_ += image->methods().size(); });
    if (!options.selectors.empty()) choose(all);
  }

  std::vector<Summary> summarise(std::span<const ImagePtr> images) {
    std::vector<Summary> summaries;
    for (const ImagePtr& image : images) {
      diagnostics_.attempt(image->identity().path, [&] {
        const size_t first = summaries.size();
        summaries.resize(first + image->methods().size());
        summarise(*image, std::span(summaries).subspan(first));
      });
    }
    std::erase_if(summaries, [](const Summary& summary) { return !summary.version.method; });
    return summaries;
  }

 private:
  // By name, so that a token or an address in one build chooses the same method in the other.
  void choose(std::span<const ImagePtr> all) {
    chosen_.emplace();
    Text name;
    const SelectorResult result =
        select_methods(all, options_.selectors, options_.jobs, diagnostics_);
    for (const Selection& selection : result.selections) {
      for (const Method& method : selection.methods()) {
        diagnostics_.attempt(selection.image().identity().path,
                             [&] { chosen_->insert(key_of(selection.image(), method, name)); });
      }
    }
  }

  void summarise(const Image& image, std::span<Summary> out) {
    constexpr size_t batch = 128;
    std::atomic<size_t> next = 0;
    run_workers(std::min<size_t>(options_.jobs, out.size() / batch + 1), [&](unsigned) {
      StableCode code(image, diagnostics_);
      Text name;
      for (size_t first; (first = next.fetch_add(batch)) < out.size();) {
        const size_t end = std::min(first + batch, out.size());
        for (size_t index = first; index < end; ++index) {
          diagnostics_.attempt(image.identity().path, [&] {
            const Method& method = image.methods()[index];
            std::string key = key_of(image, method, name);
            if (chosen_ && !chosen_->contains(key)) return;
            out[index] = {{&image, &method}, std::move(key), method.code_length()};
            if (by_size_) return;
            code.read(method);
            out[index].code += code.hash();
          });
        }
        if (!options_.progress) continue;
        const std::scoped_lock lock(progress_mutex_);
        options_.progress(done_ += end - first, total_);
      }
    });
  }

  const DiffOptions& options_;
  Diagnostics& diagnostics_;
  bool by_size_;
  std::optional<NameSet> chosen_;
  std::mutex progress_mutex_;
  size_t done_ = 0;
  size_t total_ = 0;
};

// Small and flat, so that sorting seldom looks at a name.
struct SortKey {
  size_t name_hash;
  uint64_t code;
  const Summary* summary;
};

std::strong_ordering compare_names(const SortKey& a, const SortKey& b) {
  if (a.name_hash != b.name_hash) return a.name_hash <=> b.name_hash;
  return a.summary->key <=> b.summary->key;
}

std::strong_ordering compare_names_and_code(const SortKey& a, const SortKey& b) {
  const std::strong_ordering order = compare_names(a, b);
  return std::is_eq(order) ? a.code <=> b.code : order;
}

// Calls pair(old, new) for each two that are equal in an order, and leaves the others.
template <typename Compare, typename Pair>
void pair_off(std::vector<SortKey>& before, std::vector<SortKey>& after, Compare compare,
              Pair pair) {
  for (std::vector<SortKey>* side : {&before, &after}) {
    std::ranges::sort(*side, [&](const SortKey& a, const SortKey& b) {
      const std::strong_ordering order = compare(a, b);
      return std::is_eq(order) ? a.summary < b.summary : std::is_lt(order);
    });
  }
  for (auto a = before.begin(), b = after.begin(); a != before.end() && b != after.end();) {
    const std::strong_ordering order = compare(*a, *b);
    if (std::is_eq(order))
      pair(*std::exchange(a->summary, nullptr), *std::exchange(b->summary, nullptr));
    a += std::is_lteq(order) ? 1 : 0;
    b += std::is_gteq(order) ? 1 : 0;
  }
  for (std::vector<SortKey>* side : {&before, &after})
    std::erase_if(*side, [](const SortKey& key) { return key.summary == nullptr; });
}

std::vector<SortKey> sort_keys(std::span<const Summary> methods) {
  std::vector<SortKey> keys;
  keys.reserve(methods.size());
  for (const Summary& method : methods)
    keys.push_back({std::hash<std::string>()(method.key), method.code, &method});
  return keys;
}

// Names can repeat, so those with the same code pair off first, and the rest in order of address.
void match(std::span<const Summary> old_methods, std::span<const Summary> new_methods,
           FileDiff& diff) {
  const auto add = [&](Change change, MethodVersion before, MethodVersion after) {
    const MethodVersion& named = after.method != nullptr ? after : before;
    diff.changes.push_back({named.image->name_of(*named.method), change, before, after});
  };
  std::vector<SortKey> before = sort_keys(old_methods);
  std::vector<SortKey> after = sort_keys(new_methods);
  pair_off(before, after, compare_names_and_code,
           [&](const Summary&, const Summary&) { ++diff.unchanged; });
  pair_off(before, after, compare_names, [&](const Summary& a, const Summary& b) {
    if (a.key != unnamed_method) return add(Change::changed, a.version, b.version);
    add(Change::removed, a.version, {});
    add(Change::added, {}, b.version);
  });
  for (const SortKey& key : before) add(Change::removed, key.summary->version, {});
  for (const SortKey& key : after) add(Change::added, {}, key.summary->version);
  std::ranges::stable_sort(diff.changes, [](const MethodChange& a, const MethodChange& b) {
    const int64_t moved_more = std::abs(a.growth()) - std::abs(b.growth());
    return moved_more != 0 ? moved_more > 0 : a.name < b.name;
  });
}

}  // namespace

FileDiff diff_images(std::string name, const ImagePtr& before, const ImagePtr& after,
                     const DiffOptions& options, Diagnostics& diagnostics) {
  const std::vector<ImagePtr> old_images = code_in(before);
  const std::vector<ImagePtr> new_images = code_in(after);
  FileDiff diff{.name = std::move(name),
                .old_size = before ? file_size_of(*before) : 0,
                .new_size = after ? file_size_of(*after) : 0,
                .why_by_size = why_by_size(old_images, new_images),
                .images = old_images};
  diff.images.insert(diff.images.end(), new_images.begin(), new_images.end());

  const bool by_size = !diff.why_by_size.empty() || old_images.empty() || new_images.empty();
  Summariser summariser(diff.images, options, by_size, diagnostics);
  const std::vector<Summary> old_methods = summariser.summarise(old_images);
  const std::vector<Summary> new_methods = summariser.summarise(new_images);
  diff.old_code_size = code_size(old_methods);
  diff.new_code_size = code_size(new_methods);
  match(old_methods, new_methods, diff);
  return diff;
}

}  // namespace aotscope
