#include "coreclr/assemblies.h"

#include <algorithm>

namespace aotscope::coreclr {
namespace {

// Offsets in the runtime's PEAssembly and PEImageLayout.
enum : uint64_t { assembly_image = 8, layout_base = 8, layout_size = 16 };

struct Origin {
  ProcessAddress base;  // of the image, be it flat or mapped
  std::string path;     // empty if it came from a bundle or from memory
};

Origin origin_of(const Instance& clr, ProcessAddress module) {
  const Layout::Module& at = clr.layout.module;
  if (!at.pe_assembly) {
    return {clr.pointer_or_null(module + at.base),
            clr.utf16_at(clr.pointer_or_null(module + at.path))};
  }
  enum : uint64_t { image_path = 16, image_layout = 120 };
  const auto field = [&](ProcessAddress object, uint64_t offset) {
    return object ? clr.pointer_or_null(object + offset) : ProcessAddress();
  };
  const ProcessAddress image = field(field(module, *at.pe_assembly), assembly_image);
  return {field(field(image, image_layout), layout_base), clr.utf16_at(field(image, image_path))};
}

// Null if the dump lacks it.
std::unique_ptr<clr::Metadata> emitted_metadata(const Instance& clr, ProcessAddress module) {
  const Layout::Module& at = clr.layout.module;
  const ProcessAddress holder = clr.pointer_or_null(module + at.emitted_metadata);
  const uint32_t size = clr.memory.try_get<uint32_t>(holder).value_or(0);
  const ProcessAddress start = at.pe_assembly ? clr.pointer_or_null(holder + 16) : holder + 4;
  const Bytes root = clr.memory.read_some(start, size, "emitted metadata");
  if (root.size() < size || !clr::Metadata::has_signature(root)) return nullptr;
  return std::make_unique<clr::Metadata>(root);
}

// Real metadata has no long run of zeros, so one is a page that the dump lacks.
bool has_hole(Bytes metadata) {
  constexpr int shortest_hole = 1024;
  return !std::ranges::search_n(metadata.span(), shortest_hole, 0).empty();
}

// How far into the file of the image at `base` an address lies. A ReadyToRun file is mapped twice,
// as it is and by sections, and its metadata may be read through either.
std::optional<uint64_t> offset_in_file(const Process& process, ProcessAddress base,
                                       ProcessAddress address) {
  const Mapping* first = process.mapping_at(base);
  const Mapping* holder = process.mapping_at(address);
  if (first == nullptr && address.within(base, UINT32_MAX)) return address - base;
  if (first == nullptr || holder == nullptr || holder->path != first->path) return std::nullopt;
  return holder->file_offset + (address - holder->start) - first->file_offset -
         (base - first->start);
}

// The runtime keeps two layouts of an image side by side: the file as it is, and what it runs.
// Nothing unless both are found where they should be.
std::optional<uint32_t> noted_file_size(const Instance& clr, ProcessAddress pe_assembly,
                                        ProcessAddress base) {
  const uint64_t image_layouts = clr.layout.module.pe_assembly ? 112 : 120;
  const ProcessAddress layouts = clr.pointer_or_null(pe_assembly + assembly_image) + image_layouts;
  const ProcessAddress flat = clr.pointer_or_null(layouts);
  const ProcessAddress loaded = clr.pointer_or_null(layouts + pointer_size);
  if (clr.pointer_or_null(loaded + layout_base) != base ||
      offset_in_file(clr.process, base, clr.pointer_or_null(flat + layout_base)) != 0) {
    return std::nullopt;
  }
  return clr.memory.try_get<uint32_t>(flat + layout_size);
}

// A core from the kernel or gdb has no byte of an IL-only assembly, not even its MVID. The
// runtime's reader still tells where the metadata and its heaps lay, and most edits of the source
// move one. A rebuild of the same source may still change the file's size.
bool is_another_build(const Instance& clr, ProcessAddress module, ProcessAddress base,
                      const clr::Assembly& assembly) {
  if (!clr.process.memory->piece_at(base, 1).empty()) return false;  // its id was compared
  const Layout::Module& in_module = clr.layout.module;
  const Layout::MetadataReader& at = clr.layout.reader;
  const ProcessAddress pe_assembly =
      clr.pointer_or_null(module + in_module.pe_assembly.value_or(in_module.base - pointer_size));
  const std::optional<uint32_t> file_size = noted_file_size(clr, pe_assembly, base);
  if (file_size && *file_size != assembly.input().bytes.size()) return true;
  const ProcessAddress reader = clr.pointer_or_null(pe_assembly + at.in_pe_assembly);
  const ProcessAddress root = clr.pointer_or_null(reader + at.root);
  const ProcessAddress blobs = clr.pointer_or_null(reader + at.blobs);
  const uint32_t size = clr.memory.try_get<uint32_t>(reader + at.size).value_or(0);
  const std::optional<uint64_t> root_offset = offset_in_file(clr.process, base, root);
  // A debugger or a profiler may have put a reader of another class in its place.
  if (!root_offset || !blobs.within(root, size) ||
      !clr.pointer_or_null(reader + at.strings).within(root, size)) {
    return false;
  }
  const DataDirectory directory = assembly.cli_header().metadata;
  const uint64_t offset = assembly.cli_header().metadata_bytes(assembly.pe().memory()).data() -
                          assembly.input().bytes.data();
  const uint64_t blobs_offset =
      assembly.metadata().blob_at(0).data() - assembly.input().bytes.data() - offset;
  const bool lies_alike = root_offset == offset || root - base == directory.rva;
  return !lies_alike || size != directory.size || blobs - root != blobs_offset;
}

std::unique_ptr<clr::Assembly> open_assembly(const ModuleFile& file) {
  auto assembly = std::make_unique<clr::Assembly>(
      file.input, file.loaded ? PeFile::Layout::loaded : PeFile::Layout::file);
  if (file.partial && has_hole(assembly->cli_header().metadata_bytes(assembly->pe().memory()))) {
    return nullptr;
  }
  assembly->metadata().module_name();
  return assembly;
}

}  // namespace

uint32_t Assemblies::index_of(ProcessAddress module) const {
  const auto [slot, is_new] = indices_.try_emplace(module.value, entries_.size());
  if (is_new) entries_.push_back({.module = module});
  return slot->second;
}

const Assemblies::Entry& Assemblies::opened(uint32_t module) const {
  Entry& entry = entries_[module < entries_.size() ? module : none];
  if (entry.module && !std::exchange(entry.opened, true)) open(entry);
  return entry;
}

void Assemblies::open(Entry& entry) const {
  const Origin origin = origin_of(clr_, entry.module);
  const ModuleFile* file = nullptr;
  try {
    if (!origin.base) entry.emitted = emitted_metadata(clr_, entry.module);
    if (origin.base) file = clr_.modules.file_at(origin.base, origin.path);
    if (file != nullptr) entry.assembly = open_assembly(*file);
    if (entry.assembly && is_another_build(clr_, entry.module, origin.base, *entry.assembly)) {
      entry.assembly.reset();
      if (refuse_file_) refuse_file_(origin.base);
      clr_.environment.diagnostics.warn(
          file->input.path,
          "not used: it is of another build, since the runtime noted another size or "
          "layout of it; supply the right one with --symbols");
    }
  } catch (const Error& error) {
    if (file == nullptr || !file->partial) {
      clr_.environment.diagnostics.damage(file ? file->input.path : clr_.process.path, error);
    }
  }
  if (entry.assembly) {
    entry.symbols =
        std::make_unique<IlSymbols>(file->input.path, entry.assembly->pe(), clr_.environment);
  }

  std::string& name = entry.file_name;
  name = aotscope::file_name(origin.path);
  if (name.empty() && entry.assembly) name = entry.assembly->metadata().module_name();
  // A small dump may have the mapping and not the path.
  const Module* mapped = name.empty() ? clr_.modules.module_at(origin.base) : nullptr;
  if (mapped != nullptr && mapped->header == origin.base) name = aotscope::file_name(mapped->path);
  if (name.empty()) {
    name = clr_.utf8_at(clr_.pointer_or_null(entry.module + clr_.layout.module.simple_name));
  }
  if (name.empty()) name = format("module_{:x}", entry.module.value);
}

const clr::Metadata* Assemblies::metadata(uint32_t module) const {
  const Entry& entry = opened(module);
  return entry.assembly ? &entry.assembly->metadata() : entry.emitted.get();
}

std::string_view Assemblies::assembly_name(uint32_t module) const {
  std::string_view name = file_name(module);
  if (name.ends_with(".dll")) name.remove_suffix(4);
  return name;
}

std::string_view Assemblies::file_name(uint32_t module) const { return opened(module).file_name; }

const IlSymbols* Assemblies::symbols(uint32_t module) const { return opened(module).symbols.get(); }

}  // namespace aotscope::coreclr
