#include "open/mapped_file.h"

#include <algorithm>
#include <cstdlib>

#include <llvm/BinaryFormat/ELF.h>

#include "base/limits.h"
#include "container/elf.h"
#include "container/pe.h"
#include "open/fixed_bytes.h"

namespace aotscope {
namespace {

namespace elf = llvm::ELF;

constexpr uint64_t page_size = 4096;

bool has_module_signature(Bytes bytes) {
  return ElfFile::has_signature(bytes) || PeFile::has_signature(bytes);
}

// The first page is enough: linkers put the build id right after the program headers.
BuildKey key_of(Bytes file) {
  if (ElfFile::has_signature(file)) {
    return BuildKey::of_bytes(BuildKey::Kind::elf, ElfFile(file).build_id());
  }
  const PeFile pe(file);
  return BuildKey::of_pe(pe.timestamp(), pe.image_size());
}

// Calls visit(offset, bytes) for each piece of a range that the dump holds, and adds up their
// sizes.
template <typename Visit>
uint64_t for_each_held(const Memory& memory, ProcessAddress start, uint64_t size, Visit visit) {
  uint64_t held = 0;
  size = std::min(size, UINT64_MAX - start.value);
  for (uint64_t at = 0; at < size;) {
    const Bytes piece = memory.piece_at(start + at, size - at).clipped(0, size - at);
    if (!piece.empty()) visit(at, piece);
    held += piece.size();
    at = piece.empty() ? memory.next_held(start + at) - start : at + piece.size();
  }
  return held;
}

// A loaded PE image has gaps between its sections, and its relocations may have been discarded.
bool holds_every_section(const Memory& memory, const Mapping& module, Bytes image) {
  const PeFile pe(image, PeFile::Layout::loaded);
  return std::ranges::all_of(pe.memory().segments(), [&](const Segment& section) {
    const ProcessAddress start = module.start + section.address.value;
    return section.name == ".reloc" ||
           for_each_held(memory, start, section.size, [](uint64_t, Bytes) {}) == section.size;
  });
}

// Undoes what sets a loaded ELF image apart from its file. The section headers were never loaded,
// and glibc's loader turns some addresses of the dynamic table into those of the process.
void restore_elf(std::span<uint8_t> file, ProcessAddress loaded_at, bool by_address) {
  const Bytes bytes(file, "module in the dump");
  const auto store = [&](uint64_t offset, const auto& value) {
    std::memcpy(file.data() + offset, &value, sizeof value);
  };
  auto header = bytes.read<elf::Elf64_Ehdr>(0);
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  store(0, header);
  const uint64_t linked_at = ElfFile(bytes).header_address().value;
  const uint64_t bias = loaded_at.value - linked_at;
  bool has_dynamic = false;
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    const uint64_t at = header.e_phoff + i * sizeof(elf::Elf64_Phdr);
    auto segment = bytes.read<elf::Elf64_Phdr>(at);
    if (by_address) segment.p_offset = segment.p_vaddr - linked_at;
    store(at, segment);
    if (segment.p_type != elf::PT_DYNAMIC || std::exchange(has_dynamic, true)) continue;
    const Bytes table = bytes.clipped(segment.p_offset, segment.p_filesz);
    for (uint64_t field = 8; table.has(field, 8); field += 16) {
      if (ProcessAddress(table.u64(field)).within(loaded_at, file.size())) {
        store(segment.p_offset + field, table.u64(field) - bias);
      }
    }
  }
}

}  // namespace

bool is_module_path(std::string_view path) {
  constexpr std::string_view others[] = {"/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage"};
  return std::ranges::none_of(others,
                              [&](std::string_view each) { return path.starts_with(each); });
}

const Input* MappedFile::original() const {
  const std::optional<Input>& found = original_.get([&] { return find_original(); });
  return found ? &*found : nullptr;
}

const Mapping* MappedFile::mapping_with_header() const {
  const auto found = std::ranges::find_if(mappings_, [&](const Mapping* mapping) {
    return mapping->file_offset == 0 && !process_.memory->piece_at(mapping->start, 1).empty();
  });
  return found != mappings_.end() ? *found : nullptr;
}

BuildKey MappedFile::recorded_key() const {
  const Mapping* mapping = mapping_with_header();
  if (first().key.kind != BuildKey::Kind::none || mapping == nullptr) return first().key;
  try {
    return key_of(process_.memory->read_some(mapping->start, page_size));
  } catch (const Error&) {
    return {};
  }
}

// Nothing if all that the dump holds of them is equal, but too little to tell builds apart.
std::optional<bool> MappedFile::has_fixed_bytes(Bytes candidate,
                                                std::span<const Bytes> fixed) const {
  constexpr uint64_t fewest_bytes = 1024;
  const auto start_of = [&](Bytes part) -> uint64_t { return part.data() - candidate.data(); };
  const auto end_of = [&](Bytes part) { return start_of(part) + part.size(); };
  const auto is_set = [](uint8_t byte) { return byte != 0; };
  bool differs = false;
  uint64_t evidence = 0;
  const auto compare_page = [&](uint64_t offset, Bytes page) {
    // gdb writes zeros for what it cannot read.
    if (std::ranges::none_of(page.span(), is_set)) return;
    for (auto part = std::ranges::upper_bound(fixed, offset, {}, end_of);
         part != fixed.end() && start_of(*part) < offset + page.size(); ++part) {
      const uint64_t start = std::max(offset, start_of(*part));
      const Bytes held = page.clipped(start - offset, end_of(*part) - start);
      differs |= held.chars() != candidate.slice(start, held.size()).chars();
      if (evidence < fewest_bytes) evidence += std::ranges::count_if(held.span(), is_set);
    }
  };
  // A dump may list any number of mappings of the same bytes.
  const uint64_t most_bytes = 8 * candidate.size();
  uint64_t seen = 0;
  for (const Mapping* mapping : mappings_) {
    if (differs || seen > most_bytes) break;
    const uint64_t size = candidate.clipped(mapping->file_offset, mapping->size).size();
    seen += for_each_held(*process_.memory, mapping->start, size, [&](uint64_t at, Bytes piece) {
      for (uint64_t page = 0; page < piece.size(); page += page_size) {
        compare_page(mapping->file_offset + at + page, piece.clipped(page, page_size));
      }
    });
  }
  if (differs) return false;
  if (evidence < fewest_bytes) return std::nullopt;
  return true;
}

// For a dump without the module's id: gdb and the kernel leave out PE headers, and qemu some ELF
// ones. They do keep the mappings that the process wrote to. An assembly is compared exactly.
// Native code may write anywhere in its data, but most words are still the file's, and a relocated
// pointer keeps its offset in the page. Nothing if there is too little to tell.
std::optional<bool> MappedFile::resembles(Bytes candidate) const {
  constexpr uint64_t sample_size = 64 << 10;
  constexpr uint64_t fewest_words = 64;
  if (first().whole_module) return std::nullopt;
  try {
    if (const auto fixed = fixed_bytes_of(candidate)) return has_fixed_bytes(candidate, *fixed);
  } catch (const Error&) {
    return std::nullopt;  // the damage is reported once the file is opened
  }
  uint64_t compared = 0;
  uint64_t alike = 0;
  for (const Mapping* mapping : mappings_) {
    const auto compare = [&](uint64_t at, Bytes held) {
      const Bytes stored = candidate.clipped(mapping->file_offset + at, held.size());
      for (uint64_t word = 0; stored.has(word, 8); word += 8) {
        if (stored.u64(word) == 0 || held.u64(word) == 0) continue;
        ++compared;
        if ((stored.u64(word) - held.u64(word)) % page_size == 0) ++alike;
      }
    };
    for_each_held(*process_.memory, mapping->start, std::min(mapping->size, sample_size), compare);
  }
  if (compared < fewest_words) return std::nullopt;
  return alike * 2 >= compared;
}

bool MappedFile::can_tell_build(Bytes original) const {
  return recorded_key().kind != BuildKey::Kind::none || resembles(original).has_value();
}

std::optional<bool> MappedFile::had_at(uint64_t file_offset, Bytes expected) const {
  std::optional<bool> had;
  for (const Mapping* mapping : mappings_) {
    const uint64_t inside = file_offset - mapping->file_offset;
    if (inside >= mapping->size || mapping->size - inside < expected.size()) continue;
    const Bytes held = process_.memory->read_some(mapping->start + inside, expected.size());
    if (held.chars() == expected.chars()) return true;
    if (held.size() == expected.size()) had = false;
  }
  return had;
}

std::optional<Input> MappedFile::find_original() const {
  std::string_view path = first().path;
  const Mapping* header = mapping_with_header();
  const bool holds_data =
      header != nullptr && !has_module_signature(process_.memory->read_some(header->start, 4));
  if (holds_data || path.starts_with('[')) return std::nullopt;
  constexpr std::string_view deleted = " (deleted)";
  if (path.ends_with(deleted)) path.remove_suffix(deleted.size());

  const std::string recorded_path = process_.root + std::string(path);
  const BuildKey key = recorded_key();
  const auto mismatch = [&](const Input& candidate) -> std::optional<std::string> {
    if (!has_module_signature(candidate.bytes)) {
      // A process maps data too, which is not missing if it is where it was.
      if (header == nullptr && candidate.path == recorded_path) return std::nullopt;
      return "it is neither an ELF nor a PE file";
    }
    if (key.kind == BuildKey::Kind::none) {
      if (resembles(candidate.bytes).value_or(true)) return std::nullopt;
      return "it is of another build: it differs from the pages in the dump";
    }
    const BuildKey found = key_of(candidate.bytes);
    if (found.digits != key.digits) {
      return format("it is of another build (id {}, not {})", found.digits, key.digits);
    }
    if (key.kind != BuildKey::Kind::elf) return std::nullopt;
    const ElfFile file(candidate.bytes);
    const ElfFile::Section* text = file.section(".text");
    if (text != nullptr && text->type == elf::SHT_NOBITS) return "it is a debug file, with no code";
    return std::nullopt;
  };
  return resolver_.find({.needed_by = process_.path,
                         .names = {std::string(file_name(path))},
                         .recorded_path = recorded_path,
                         .mismatch = mismatch,
                         .key = key});
}

std::optional<ElfFile> MappedFile::loaded_elf() const {
  const Mapping* header = mapping_with_header();
  const auto read = [&](ProcessAddress address) {
    return process_.memory->piece_at(address, UINT32_MAX);
  };
  if (header == nullptr || !ElfFile::has_signature(read(header->start))) return std::nullopt;
  return ElfFile(header->start, read);
}

ModuleFile MappedFile::copy() const {
  const Mapping* header = mapping_with_header();
  if (header == nullptr || !has_module_signature(process_.memory->read_some(header->start, 4)))
    return {};
  uint64_t size = 0;
  for (const Mapping* mapping : mappings_) {
    if (std::max(mapping->file_offset, mapping->size) > Limits::code_span) return {};
    size = std::max(size, mapping->file_offset + mapping->size);
  }
  // The pages that stay zero take no memory.
  const std::shared_ptr<uint8_t> data(static_cast<uint8_t*>(std::calloc(size, 1)), std::free);
  if (!data) return {};

  ModuleFile copy{{first().path, Bytes(data.get(), size, "module in the dump"), data},
                  first().whole_module};
  for (const Mapping* mapping : mappings_) {
    const uint64_t held = for_each_held(
        *process_.memory, mapping->start, mapping->size, [&](uint64_t at, Bytes piece) {
          std::ranges::copy(piece.span(), data.get() + mapping->file_offset + at);
        });
    copy.partial |= held < mapping->size;
  }
  if (ElfFile::has_signature(copy.input.bytes)) {
    restore_elf({data.get(), size}, header->start, header->whole_module);
  }
  if (copy.partial && copy.loaded && PeFile::has_signature(copy.input.bytes)) {
    copy.partial = !holds_every_section(*process_.memory, first(), copy.input.bytes);
  }
  return copy;
}

}  // namespace aotscope
