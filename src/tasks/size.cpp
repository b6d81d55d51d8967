#include "tasks/size.h"

#include <algorithm>
#include <deque>

#include <llvm/ADT/CachedHashString.h>
#include <llvm/ADT/DenseMap.h>

#include "base/input.h"
#include "tasks/size_names.h"
#include "tasks/size_shares.h"

namespace aotscope {
namespace {

using Share = FileShares::Share;

// In the order of ExtentKind.
constexpr std::string_view bracketed_kinds[] = {
    "[code]",      "[native code]", "[GC info]",      "[unwind]",        "[debug info]",
    "[metadata]",  "[IL]",          "[fixups]",       "[lookup tables]", "[data]",
    "[resources]", "[headers]",     "[packed files]", "[padding]",       "[unexplained]"};

// The shares that have one name at a level.
struct Group {
  std::string_view name;
  uint64_t bytes = 0;
  uint32_t count = 0;
  uint32_t end = 0;  // among the sorted shares
  bool is_owned = false;
};

class SizeTree {
 public:
  SizeTree(const FileShares& file, std::span<const SizeLevel> levels, Diagnostics& diagnostics,
           unsigned jobs)
      : file_(file) {
    if (std::ranges::none_of(levels, [](SizeLevel level) { return level > SizeLevel::assembly; }))
      return;
    const bool needs_parts = std::ranges::any_of(levels, [](SizeLevel level) {
      return level > SizeLevel::assembly && level != SizeLevel::method;
    });
    for (const FileShares::Holder& holder : file.holders()) {
      names_.emplace_back(*holder.image, diagnostics, jobs);
      if (needs_parts) names_.back().take_apart(holder.namespaces);
    }
  }

  // Returns whether any of the node's descendants says more than a kind.
  bool fill(SizeNode& node, std::span<const Share*> shares,
            std::span<const SizeLevel> levels) const {
    for (const Share* share : shares) count(*share, node);
    if (levels.empty()) return false;
    const std::vector<Group> groups = sort_into_groups(shares, levels.front());
    bool says_more = groups.size() > 1;
    node.children.reserve(groups.size());
    for (const Group& group : groups) {
      SizeNode& child = node.children.emplace_back(SizeNode{.name = std::string(group.name)});
      if (fill(child, shares.subspan(group.end - group.count, group.count), levels.subspan(1))) {
        says_more = true;
      } else {
        child.children.clear();
      }
      says_more |= group.is_owned;
    }
    return says_more;
  }

 private:
  // Makes each group's shares neighbours. Returns the largest group first.
  std::vector<Group> sort_into_groups(std::span<const Share*> shares, SizeLevel level) const {
    std::vector<Group> groups;
    std::vector<std::pair<const Share*, uint32_t>> members;
    members.reserve(shares.size());
    llvm::DenseMap<llvm::CachedHashStringRef, uint32_t> numbers;
    uint32_t number = 0;
    for (const Share* share : shares) {
      const std::string_view owner = name_at(level, *share);
      const std::string_view name = owner.empty() ? bracketed_kind(*share) : owner;
      if (groups.empty() || groups[number].name != name) {
        number = numbers.try_emplace(llvm::CachedHashStringRef(name), groups.size()).first->second;
        if (number == groups.size()) groups.push_back({.name = name, .is_owned = !owner.empty()});
      }
      groups[number].bytes += share->bytes;
      ++groups[number].count;
      members.emplace_back(share, number);
    }
    uint32_t start = 0;
    for (Group& group : groups) group.end = std::exchange(start, start + group.count);
    for (const auto& [share, group] : members) shares[groups[group].end++] = share;
    std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
    return groups;
  }

  const Image& image_of(const Share& share) const { return *file_.holders()[share.holder].image; }

  void count(const Share& share, SizeNode& node) const {
    node.bytes += share.bytes;
    const Extent& extent = *share.extent;
    if (extent.kind != ExtentKind::code || extent.part != "code") return;
    const bool is_only = ++node.bodies == 1;
    node.image = is_only ? &image_of(share) : nullptr;
    node.method = is_only ? &node.image->methods()[extent.owner.method] : nullptr;
  }

  std::string_view bracketed_kind(const Share& share) const {
    const ExtentKind kind = share.extent->kind;
    if (kind == ExtentKind::bytecode && image_of(share).identity().bytecode == Bytecode::dex)
      return "[dex]";
    return bracketed_kinds[static_cast<size_t>(kind)];
  }

  std::string_view assembly_of(const Share& share) const {
    const Extent& extent = *share.extent;
    const Image& image = image_of(share);
    if (extent.kind == ExtentKind::packed_files) return extent.part;
    uint32_t module = extent.owner.module;
    if (extent.owner.method != ExtentOwner::none) {
      const Method& method = image.methods()[extent.owner.method];
      if (const auto& find = file_.holders()[share.holder].assembly_of) return find(method);
      module = method.module;
    }
    // An assembly's own tables belong with its methods, even if its file was renamed.
    const bool is_own = module == ExtentOwner::none && image.identity().bytecode == Bytecode::il &&
                        image.definitions().count > 0;
    if (module != ExtentOwner::none || is_own) return image.module_name(is_own ? 0 : module);
    const bool is_member = share.holder + 1 < file_.holders().size();
    return is_member ? file_name(image.identity().path) : std::string_view();
  }

  // Empty if the bytes have no owner at that level.
  std::string_view name_at(SizeLevel level, const Share& share) const {
    if (level == SizeLevel::kind) {
      const std::string_view kind = bracketed_kind(share);
      return kind.substr(1, kind.size() - 2);
    }
    if (level == SizeLevel::part) return share.extent->part;
    if (level == SizeLevel::assembly) return assembly_of(share);
    const OwnerNames::Names& names = names_[share.holder].of(share.extent->owner);
    return level == SizeLevel::name_space ? names.name_space
           : level == SizeLevel::type     ? names.type
           : level == SizeLevel::generic  ? names.generic
                                          : names.method;
  }

  const FileShares& file_;
  std::deque<OwnerNames> names_;  // for each holder
};

}  // namespace

SizeNode measure_size(const Image& image, std::span<const SizeLevel> levels,
                      Diagnostics& diagnostics, unsigned jobs) {
  const FileShares file(image, diagnostics);
  std::vector<const Share*> shares;
  shares.reserve(file.shares().size());
  for (const Share& share : file.shares()) shares.push_back(&share);
  SizeNode root{.name = std::string(file_name(image.identity().path))};
  SizeTree(file, levels, diagnostics, jobs).fill(root, shares, levels);
  return root;
}

void keep_largest(SizeNode& node, size_t count) {
  std::vector<SizeNode>& rows = node.children;
  if (rows.size() > count) {
    const size_t left_out = rows.size() - count;
    SizeNode others{.name = format("[{} other{}]", left_out, left_out == 1 ? "" : "s")};
    for (const SizeNode& row : std::span(rows).subspan(count)) {
      others.bytes += row.bytes;
      others.bodies += row.bodies;
    }
    rows.resize(count);
    rows.push_back(std::move(others));
  }
  for (SizeNode& row : rows) keep_largest(row, count);
}

uint64_t file_size_of(const Image& image) {
  FileExtents listed;
  image.list_extents(listed);
  return listed.file.size();
}

}  // namespace aotscope
