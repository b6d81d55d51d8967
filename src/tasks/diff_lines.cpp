// Lines up the two listings of a method.

#include <algorithm>
#include <optional>

#include "tasks/diff.h"
#include "tasks/diff_code.h"

namespace aotscope {
namespace {

constexpr uint32_t none = UINT32_MAX;
using Texts = std::vector<std::string_view>;

// For each old line, the same line among the new, or none. This is Myers's algorithm: round d knows
// how far d edits reach on each diagonal. Its memory grows with the square of the edits, so past a
// limit only the common start and end are paired.
std::vector<uint32_t> common_lines(const Texts& before, const Texts& after) {
  constexpr int64_t most_edits = 2048;
  std::vector<uint32_t> partners(before.size(), none);
  int64_t old_end = std::ssize(before);
  int64_t new_end = std::ssize(after);
  while (old_end > 0 && new_end > 0 && before[old_end - 1] == after[new_end - 1])
    partners[--old_end] = static_cast<uint32_t>(--new_end);

  std::vector<std::vector<int64_t>> reach;  // [d][i], on the diagonal old - new = 2i - d
  const auto is_insertion = [&](int64_t d, int64_t i) {
    return i == 0 || (i < d && reach[d - 1][i - 1] < reach[d - 1][i]);
  };
  const auto start_of = [&](int64_t d, int64_t i) -> int64_t {
    return d == 0 ? 0 : is_insertion(d, i) ? reach[d - 1][i] : reach[d - 1][i - 1] + 1;
  };
  const auto pair_run = [&](int64_t d, int64_t i) {
    for (int64_t x = start_of(d, i); x < reach[d][i]; ++x)
      partners[x] = static_cast<uint32_t>(x - (2 * i - d));
  };
  for (int64_t d = 0; d <= most_edits; ++d) {
    reach.emplace_back(d + 1);
    for (int64_t i = 0; i <= d; ++i) {
      int64_t x = start_of(d, i);
      int64_t y = x - (2 * i - d);
      for (; x < old_end && y < new_end && before[x] == after[y]; ++y) ++x;
      reach[d][i] = x;
      if (x < old_end || y < new_end) continue;
      for (; d > 0; i -= is_insertion(d, i) ? 0 : 1, --d) pair_run(d, i);
      pair_run(0, 0);
      return partners;
    }
  }
  pair_run(0, 0);
  return partners;
}

// One version's code, and where its lines are in the merged listing.
struct Version {
  Version(const MethodVersion& version, Diagnostics& diagnostics) {
    if (version.method == nullptr) return;
    code.emplace(*version.image, diagnostics);
    if (!diagnostics.attempt(version.image->identity().path, [&] { code->read(*version.method); }))
      return;
    for (size_t line = 0; line < code->lines().size(); ++line) texts.push_back(code->text_of(line));
    labels.resize(texts.size());
    for (size_t line = 0; line < texts.size(); ++line) {
      for (const uint32_t target : code->labels_of(line)) {
        if (target < labels.size()) labels[target] = none;
      }
    }
  }

  bool needs_label(uint32_t line) const { return line < labels.size() && labels[line] == none; }

  std::string text_with_labels(uint32_t line) const {
    Text text;
    std::span<const uint32_t> targets = code->labels_of(line);
    for (const char c : texts[line]) {
      if (c != StableCode::label_mark || targets.empty()) {
        text << c;
        continue;
      }
      text << 'L' << (targets[0] < labels.size() ? labels[targets[0]] : 0);
      targets = targets.subspan(1);
    }
    return text.str();
  }

  std::optional<StableCode> code;
  Texts texts;
  std::vector<uint32_t> labels;  // for each line: 0, its number, or none until it has one
};

// Calls visit(old line, new line) in order. Either may be none.
template <typename Visit>
void merge(std::span<const uint32_t> partners, size_t new_count, Visit visit) {
  uint32_t next = 0;
  for (uint32_t line = 0; line < partners.size(); ++line) {
    if (partners[line] != none) {
      for (; next < partners[line]; ++next) visit(none, next);
      ++next;
    }
    visit(line, partners[line]);
  }
  for (; next < new_count; ++next) visit(none, next);
}

// Both versions share their labels, so that a new one does not renumber all that follow. Two labels
// are one if paired lines refer to them, or failing that if they are on paired lines.
void number_labels(std::span<const uint32_t> partners, Version& before, Version& after) {
  std::vector<uint32_t> new_twin(before.labels.size(), none);
  std::vector<uint32_t> old_twin(after.labels.size(), none);
  const auto join = [&](uint32_t a, uint32_t b) {
    if (!before.needs_label(a) || !after.needs_label(b)) return;
    if (new_twin[a] != none || old_twin[b] != none) return;
    new_twin[a] = b;
    old_twin[b] = a;
  };
  for (uint32_t line = 0; line < partners.size(); ++line) {
    if (partners[line] == none) continue;
    const std::span<const uint32_t> a = before.code->labels_of(line);
    const std::span<const uint32_t> b = after.code->labels_of(partners[line]);
    for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) join(a[i], b[i]);
  }
  for (uint32_t line = 0; line < partners.size(); ++line) join(line, partners[line]);

  uint32_t count = 0;
  const auto number = [&](Version& own, uint32_t line, Version& other, std::span<uint32_t> twins) {
    if (!own.needs_label(line)) return;
    own.labels[line] = ++count;
    if (twins[line] != none) other.labels[twins[line]] = count;
  };
  merge(partners, after.texts.size(), [&](uint32_t a, uint32_t b) {
    number(before, a, after, new_twin);
    number(after, b, before, old_twin);
  });
}

}  // namespace

std::vector<DiffLine> diff_listings(const MethodChange& change, Diagnostics& diagnostics) {
  Version before(change.before, diagnostics);
  Version after(change.after, diagnostics);
  number_labels(common_lines(before.texts, after.texts), before, after);

  // Lined up again with the labels in place, a jump that leads elsewhere differs too.
  const auto labelled = [](const Version& version, DiffLine::Side side) {
    std::vector<DiffLine> lines;
    for (uint32_t line = 0; line < version.texts.size(); ++line) {
      if (version.labels[line] != 0) lines.push_back({side, format("L{}:", version.labels[line])});
      DiffLine& added = lines.emplace_back(DiffLine{side, version.text_with_labels(line)});
      (side == DiffLine::Side::before ? added.old_address : added.new_address) =
          version.code->lines()[line].address;
    }
    return lines;
  };
  const auto texts_of = [](const std::vector<DiffLine>& lines) {
    Texts texts;
    for (const DiffLine& line : lines) texts.push_back(line.text);
    return texts;
  };
  std::vector<DiffLine> old_lines = labelled(before, DiffLine::Side::before);
  std::vector<DiffLine> new_lines = labelled(after, DiffLine::Side::after);
  std::vector<DiffLine> merged;
  merge(common_lines(texts_of(old_lines), texts_of(new_lines)), new_lines.size(),
        [&](uint32_t a, uint32_t b) {
          merged.push_back(std::move(a != none ? old_lines[a] : new_lines[b]));
          if (a == none || b == none) return;
          merged.back().side = DiffLine::Side::both;
          merged.back().new_address = new_lines[b].new_address;
        });
  return merged;
}

}  // namespace aotscope
