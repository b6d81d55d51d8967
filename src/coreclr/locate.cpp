#include "coreclr/locate.h"

#include <algorithm>
#include <charconv>

#include "container/elf.h"
#include "container/pe.h"
#include "coreclr/descriptor.h"
#include "coreclr/threads.h"
#include "coreclr/types.h"

namespace aotscope::coreclr {
namespace {

bool is_runtime_library(const Module& module) {
  const std::string_view name = file_name(module.path);
  return name.starts_with("libcoreclr.so") || name == "coreclr.dll";
}

bool may_be_program(const Module& module) {
  const std::string_view name = file_name(module.path);
  return !name.ends_with(".dll") && !name.ends_with(".so") &&
         name.find(".so.") == std::string_view::npos;
}

const Module* find_runtime(const Modules& modules) {
  const std::span<const Module> list = modules.list();
  auto found = std::ranges::find_if(list, is_runtime_library);
  if (found == list.end()) {
    found = std::ranges::find_if(list, [&](const Module& module) {
      return may_be_program(module) && modules.find_export(module, "g_dacTable");
    });
  }
  return found == list.end() ? nullptr : &*found;
}

// The runtime's file, with its pointers as the loader would write them.
class RuntimeFile {
 public:
  RuntimeFile(Bytes file, ProcessAddress header) : base_(header) {
    if (ElfFile::has_signature(file)) {
      elf_.emplace(file);
      base_ = header - elf_->header_address().value;
    } else {
      pe_.emplace(file);
    }
  }

  Descriptor descriptor_at(ProcessAddress address) const {
    const std::vector<Fixup> fixups = elf_ ? elf_->fixups() : std::vector<Fixup>();
    const auto bytes = [&](ProcessAddress at, uint64_t size) {
      return (elf_ ? elf_->memory() : pe_->memory()).slice(Rva(at - base_), size, "runtime data");
    };
    const auto pointer = [&](ProcessAddress field) {
      if (pe_) return base_ + (bytes(field, pointer_size).u64(0) - pe_->image_base());
      const Fixup* fixup = fixup_at(fixups, Rva(field - base_));
      return fixup != nullptr ? base_ + fixup->target.value : ProcessAddress();
    };
    return {address, {bytes, pointer}};
  }

  // A Linux build is stamped "@(#)Version 10.0.1226.42308": patch 12, built in '26.
  std::optional<std::pair<unsigned, unsigned>> major_and_patch() const {
    if (!elf_ || elf_->memory().segments().empty()) return std::nullopt;
    constexpr std::string_view mark = "@(#)Version ";
    const std::string_view data = elf_->memory().segments().back().bytes.chars();
    const size_t at = data.find(mark);
    if (at == std::string_view::npos) return std::nullopt;
    std::array<unsigned, 3> numbers{};
    const char* next = data.data() + at + mark.size();
    for (unsigned& number : numbers) {
      const auto [end, error] = std::from_chars(next, data.data() + data.size(), number);
      if (error != std::errc() || end == data.data() + data.size()) return std::nullopt;
      next = end + 1;
    }
    return std::pair(numbers[0], numbers[2] / 100);
  }

 private:
  ProcessAddress base_;
  std::optional<ElfFile> elf_;
  std::optional<PeFile> pe_;
};

// A descriptor that cannot be read is no loss where a built-in layout will do.
std::optional<Descriptor> read_descriptor(const Instance& clr, const Module& module,
                                          const std::optional<RuntimeFile>& file) {
  const auto address = clr.modules.find_export(module, "DotNetRuntimeContractDescriptor");
  if (!address) return std::nullopt;
  // Only the dump itself has pointers as they were relocated.
  const Descriptor::Source process{
      [&](ProcessAddress at, uint64_t size) { return clr.memory.read(at, size); },
      [&](ProcessAddress field) { return clr.process.memory->pointer(field); }};
  for (const bool from_file : {false, true}) {
    if (from_file && !file) break;
    try {
      return from_file ? file->descriptor_at(*address) : Descriptor(*address, process);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::damaged) {
        clr.environment.diagnostics.damage(module.path, error);
      }
    }
  }
  return std::nullopt;
}

void use_built_in_layout(Instance& clr, unsigned major, ProcessAddress dac_table) {
  clr.layout = built_in_layout(major, clr.cpu().arch);
  if (!dac_table) return;
  const auto entry = [&](uint32_t index) {
    return clr.pointer_or_null(dac_table + index * pointer_size);
  };
  const PerGlobal<uint32_t>& index = clr.layout.dac_table_index;
  clr.globals = {entry(index.range_map),  entry(index.jit_manager), entry(index.thread_store),
                 entry(index.heap_start), entry(index.heap_end),    entry(index.string_type)};
}

// With the layout of another version, neither System.String nor a thread is where it should be.
bool layout_fits(const Instance& clr) {
  try {
    const TypeHandle string_type(clr.pointer_or_null(clr.globals.string_type).value);
    return TypeInfo(clr, string_type).is_string() && lists_a_known_thread(clr);
  } catch (const Error&) {
    return false;
  }
}

unsigned guess_major(Instance& clr, ProcessAddress dac_table) {
  for (unsigned major = oldest_major; major <= newest_major; ++major) {
    use_built_in_layout(clr, major, dac_table);
    if (layout_fits(clr)) return major;
  }
  throw_unusable("its data fits none of .NET {} to {}", oldest_major, newest_major);
}

// Patch releases add variables to the table, so its vtables are found by the first one's value:
// that of the JIT manager.
void identify_vtables(Instance& clr, ProcessAddress dac_table) {
  constexpr uint64_t most_variables = 256;
  const ProcessAddress first = clr.pointer_or_null(clr.pointer_or_null(clr.globals.jit_manager));
  std::map<uint64_t, std::string> classes;
  for (uint64_t i = 0; first && i < most_variables && classes.empty(); ++i) {
    const ProcessAddress entry = dac_table + i * pointer_size;
    if (clr.pointer_or_null(entry) != first) continue;
    for (const auto& [number, name] : clr.layout.record.classes) {
      classes[clr.pointer_or_null(entry + number * pointer_size).value] = name;
    }
  }
  clr.layout.record.classes = std::move(classes);
}

}  // namespace

std::optional<Instance> locate(const Process& process, const Modules& modules,
                               Environment environment) {
  const Module* module = find_runtime(modules);
  if (module == nullptr) return std::nullopt;
  Instance clr{.process = process,
               .modules = modules,
               .memory = modules.memory(),
               .environment = environment,
               .file_name = std::string(file_name(module->path))};

  std::optional<RuntimeFile> file;
  if (const ModuleFile* found = modules.file_at(module->header); found && !found->partial) {
    file.emplace(found->input.bytes, module->header);
  }
  const std::optional<Descriptor> descriptor = read_descriptor(clr, *module, file);
  const auto stamp = file ? file->major_and_patch() : std::nullopt;

  // The table has other entries on Windows.
  const bool on_windows = process.os == Os::windows;
  const ProcessAddress dac_table =
      on_windows ? ProcessAddress()
                 : modules.find_export(*module, "g_dacTable").value_or(ProcessAddress());
  if (on_windows && (!descriptor || descriptor->major() < 10)) {
    throw_unusable("on Windows it takes .NET 10 or later, and the runtime's file or a full dump");
  }
  const unsigned major = stamp        ? stamp->first
                         : descriptor ? descriptor->major()
                                      : guess_major(clr, dac_table);
  if (major < oldest_major) throw_unusable(".NET {} is older than {}", major, oldest_major);
  if (major > newest_major) {
    environment.diagnostics.warn(
        module->path, format(".NET {} is newer than this program; it is read as .NET {} with the "
                             "offsets that it describes, and results may be wrong",
                             major, newest_major));
  }

  use_built_in_layout(clr, std::min(major, newest_major), dac_table);
  if (descriptor) descriptor->apply(clr.layout, clr.globals);
  if (clr.layout.record.known_by_vtable) identify_vtables(clr, dac_table);
  if (!clr.globals.range_map || !clr.globals.thread_store) {
    throw_unusable("the dump lacks the addresses of its variables");
  }
  clr.version = stamp ? format("{}.0.{}", major, stamp->second) : std::to_string(major);
  return clr;
}

}  // namespace aotscope::coreclr
