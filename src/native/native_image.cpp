// A native file has no list of its functions. Its symbols name some or all of them, and its unwind
// table bounds nearly all, so code that only the latter covers becomes a function without a name.
// A stack can then be walked through a stripped library, and no address gets a neighbour's name.

#include <algorithm>

#include <llvm/BinaryFormat/COFF.h>
#include <llvm/BinaryFormat/ELF.h>

#include "base/name_cache.h"
#include "base/overloaded.h"
#include "container/elf.h"
#include "container/macho.h"
#include "debuginfo/demangle.h"
#include "debuginfo/native_symbols.h"
#include "image/unwind_table.h"
#include "isa/decoder.h"
#include "native/open.h"
#include "unwind/unwind_index.h"

namespace aotscope::native {
namespace {

using Container = std::variant<ElfFile, PeFile, MachOFile>;

// Method::id is an index into NativeSymbols::functions(), or one of these.
constexpr uint32_t unnamed = UINT32_MAX;
constexpr uint32_t unlisted = UINT32_MAX - 1;

std::optional<Arch> arch_of(const PeFile& file) {
  switch (file.machine()) {
    case llvm::COFF::IMAGE_FILE_MACHINE_AMD64:
      return Arch::x64;
    case llvm::COFF::IMAGE_FILE_MACHINE_I386:
      return Arch::x86;
    case llvm::COFF::IMAGE_FILE_MACHINE_ARM64:
      return Arch::arm64;
    case llvm::COFF::IMAGE_FILE_MACHINE_ARMNT:
      return Arch::arm;
    default:
      return std::nullopt;
  }
}

Identity identify(const std::string& path, const Container& container) {
  const auto identity = [&](std::optional<Arch> arch, Os os, uint64_t base, bool is_object) {
    if (is_object) throw_unusable("is an object file, whose code has no addresses yet");
    if (!arch) throw_unusable("is native code for a CPU that is not supported");
    return Identity{
        .path = path, .kind = "native", .cpu = &cpu_of(*arch), .os = os, .preferred_base = base};
  };
  const auto of_file =
      Overloaded{[&](const ElfFile& file) {
                   if (file.is_core())
                     throw_unusable("is a core file, which the stack command reads");
                   return identity(file.arch(), file.os(), 0, file.type() == llvm::ELF::ET_REL);
                 },
                 [&](const PeFile& file) {
                   return identity(arch_of(file), Os::windows, file.image_base(), false);
                 },
                 [&](const MachOFile& file) {
                   return identity(file.arch(), Os::macos, file.image_base(), file.is_object());
                 }};
  return std::visit(of_file, container);
}

Method function(Rva start, Rva end, uint32_t id) {
  return {.address = start,
          .size = static_cast<uint32_t>(std::min<uint64_t>(end - start, UINT32_MAX)),
          .id = id};
}

void spell_symbol(std::string_view symbol, Text& out) {
  const std::optional<std::string> demangled = demangle(symbol);
  out << (demangled ? *demangled : symbol);
}

// How far a function's code certainly goes: to a return or a jump that no earlier branch passes.
uint64_t reach_of(Decoder& decoder, Bytes code, Rva start) {
  uint64_t offset = 0;
  for (uint64_t last_target = 0; offset < code.size();) {
    const Instruction instruction = decoder.decode(code, offset, start + offset);
    offset += instruction->size;
    if (instruction->conditional && instruction->hole == Hole::destination) {
      const uint64_t target = Rva(instruction.value) - start;
      if (target < code.size()) last_target = std::max(last_target, target);
    }
    if (!instruction->falls_through() && offset > last_target) break;
  }
  decoder.trim();
  return std::min<uint64_t>(offset, code.size());
}

// Returns false if no entry describes the function.
bool append_rules(const UnwindIndex& index, const Method& method, UnwindTable& out) {
  constexpr uint32_t widest_padding = 64;
  for (uint64_t offset = 0, padding = 0; offset < method.size && padding < widest_padding;) {
    const std::optional<UnwindEntry> entry = index.find(method.address + offset);
    if (!entry) {
      ++offset;
      ++padding;
      continue;
    }
    if (entry->start >= method.address) {
      index.append_rules(*entry, static_cast<uint32_t>(entry->start - method.address), out);
    } else {  // an entry for several functions, or a signal trampoline's, which starts a byte early
      const uint64_t skipped = method.address - entry->start;
      index.append_rules(*entry, 0, out);
      const auto later = std::ranges::upper_bound(out.rows, skipped, {}, &UnwindRow::offset);
      if (later != out.rows.begin()) out.rows.erase(out.rows.begin(), std::prev(later));
      for (UnwindRow& row : out.rows) row.offset -= std::min<uint64_t>(row.offset, skipped);
      for (UnwindCode& code : out.codes) code.offset -= std::min<uint64_t>(code.offset, skipped);
    }
    offset = entry->end() - method.address;
    padding = 0;
  }
  return !out.rows.empty();
}

class NativeImage final : public Image {
 public:
  NativeImage(Input input, Container container, Environment environment)
      : Image(identify(input.path, container)),
        input_(std::move(input)),
        container_(std::move(container)),
        memory_(*std::visit([](const auto& file) { return &file.memory(); }, container_)),
        diagnostics_(environment.diagnostics),
        symbols_(input_.path, file(), environment, NativeSymbols::Inlining::read) {}

  void describe(Row& out) const override;
  BuildIds build_ids() const override { return build_ids_of(file()); }
  std::optional<Method> method_at(Rva address) const override;
  void spell_name(const Method& method, Text& out) const override;
  Bytes bytes_from(Rva address) const override { return memory_.try_from(address); }
  bool unwind_table(const Method& method, UnwindTable& out) const override;
  const SourceMap* source_map() const override { return &symbols_; }
  Target target_at(Rva address) const override;
  const ElfFile* elf_file() const override { return std::get_if<ElfFile>(&container_); }

 private:
  std::vector<Method> list_methods() const override;
  std::vector<Method> named_functions(std::span<const UnwindEntry> entries) const;
  std::string_view listed_name(uint32_t id) const;

  NativeSymbols::Container file() const {
    return std::visit([](const auto& file) { return NativeSymbols::Container(&file); }, container_);
  }
  const UnwindIndex& unwind_index() const {
    return *unwind_index_.get([&] {
      return std::visit([&](const auto& file) { return make_unwind_index(file, cpu()); },
                        container_);
    });
  }

  Input input_;
  Container container_;
  const AddressSpace& memory_;
  Diagnostics& diagnostics_;
  NativeSymbols symbols_;
  Lazy<std::unique_ptr<UnwindIndex>> unwind_index_;
  Lazy<std::unique_ptr<UnwindIndex>> debug_frame_;
  Lazy<std::unique_ptr<NameCache>> names_;
};

void NativeImage::describe(Row& out) const {
  constexpr std::string_view container_names[] = {"elf", "pe", "mach-o"};
  out.add("container", container_names[container_.index()]);
}

// A symbol ends at the next at the latest. One without a size ends with its unwind entry, or else
// where the next entry starts; but an export may be followed by code that no table shows.
std::vector<Method> NativeImage::named_functions(std::span<const UnwindEntry> entries) const {
  const std::span<const FunctionSymbol> symbols = symbols_.functions();
  std::vector<Method> methods;
  std::optional<Decoder> decoder;
  for (size_t first = 0, next = 0; first < symbols.size(); first = next) {
    const FunctionSymbol& best = symbols[first];
    while (next < symbols.size() && symbols[next].address == best.address) ++next;
    const Segment* segment = memory_.segment_at(best.address);
    if (segment == nullptr && best.size == 0) continue;
    Rva end = best.size != 0 ? best.address + best.size : segment->address + segment->size;
    if (next < symbols.size()) end = std::min(end, symbols[next].address);
    if (best.size == 0) {
      const auto later = std::ranges::upper_bound(entries, best.address, {}, &UnwindEntry::start);
      if (later != entries.end()) end = std::min(end, later->start);
      if (later != entries.begin() && std::prev(later)->end() > best.address) {
        end = std::min(end, std::prev(later)->end());
      } else if (best.is_export) {
        if (!decoder) decoder.emplace(cpu().instruction_set);
        const Bytes code = bytes_from(best.address).clipped(0, end - best.address);
        end = best.address + reach_of(*decoder, code, best.address);
      }
    }
    for (size_t i = first; i < next; ++i) {
      // An exported function may be listed again, without its size.
      const bool repeats =
          i > first && (symbols[i].name == symbols[i - 1].name || symbols[i].size < best.size);
      if (!repeats) methods.push_back(function(best.address, end, static_cast<uint32_t>(i)));
    }
  }
  return methods;
}

std::vector<Method> NativeImage::list_methods() const {
  std::vector<UnwindEntry> entries;
  diagnostics_.attempt(input_.path, [&] {
    unwind_index().for_each([&](const UnwindEntry& entry) {
      if (entry.size != 0 && memory_.segment_at(entry.start) != nullptr) entries.push_back(entry);
    });
  });
  std::ranges::sort(entries, {}, &UnwindEntry::start);

  std::vector<Method> methods = named_functions(entries);
  const size_t named_count = methods.size();
  size_t next = 0;
  Rva covered;
  for (const UnwindEntry& entry : entries) {
    covered = std::max(covered, entry.start);
    for (; next < named_count && methods[next].address < entry.end(); ++next) {
      const Method named = methods[next];
      if (covered < named.address) methods.push_back(function(covered, named.address, unnamed));
      covered = std::max(covered, named.address + named.size);
    }
    if (covered < entry.end()) methods.push_back(function(covered, entry.end(), unnamed));
    covered = std::max(covered, entry.end());
  }
  std::ranges::inplace_merge(methods, methods.begin() + static_cast<ptrdiff_t>(named_count), {},
                             &Method::address);
  return methods;
}

std::optional<Method> NativeImage::method_at(Rva address) const {
  if (methods_are_listed()) return Image::method_at(address);
  const std::optional<FunctionSymbol> symbol = symbols_.function_before(address);
  const Rva named_end = symbol ? symbol->address + symbol->size : Rva();
  if (address < named_end) return function(symbol->address, named_end, unlisted);
  const bool lacks_size = symbol && symbol->size == 0;
  const std::optional<UnwindEntry> entry = unwind_index().find(address);
  if (!entry) return lacks_size ? Image::method_at(address) : std::nullopt;
  if (lacks_size && entry->start <= symbol->address) {
    return function(symbol->address, entry->end(), unlisted);
  }
  return function(std::max(entry->start, named_end), entry->end(), unnamed);
}

std::string_view NativeImage::listed_name(uint32_t id) const {
  const std::span<const FunctionSymbol> symbols = symbols_.functions();
  const auto& names = names_.get([&] { return std::make_unique<NameCache>(symbols.size()); });
  return names->get(id, [&](Text& out) { spell_symbol(symbols[id].name, out); });
}

void NativeImage::spell_name(const Method& method, Text& out) const {
  if (method.id == unlisted) {
    spell_symbol(symbols_.linkage_name(method), out);
  } else if (method.id != unnamed) {
    out << listed_name(method.id);
  }
}

bool NativeImage::unwind_table(const Method& method, UnwindTable& out) const {
  out.clear();
  const auto read_debug_frame = [&] {
    return make_debug_frame_index(symbols_.debug_frame(), cpu());
  };
  return append_rules(unwind_index(), method, out) ||
         append_rules(*debug_frame_.get(read_debug_frame), method, out);
}

Target NativeImage::target_at(Rva address) const {
  const std::span<const Method> all = methods();
  const auto method = std::ranges::lower_bound(all, address, {}, &Method::address);
  if (method == all.end() || method->address != address || method->id == unnamed) return {};
  return {Target::Kind::method, listed_name(method->id)};
}

}  // namespace

std::shared_ptr<const Image> open_image(const Input& input, Environment environment,
                                        PeFile::Layout layout) {
  const auto open = [&](Container file) {
    return std::make_shared<NativeImage>(input, std::move(file), environment);
  };
  if (ElfFile::has_signature(input.bytes)) return open(ElfFile(input.bytes));
  if (PeFile::has_signature(input.bytes)) return open(PeFile(input.bytes, layout));
  return open(MachOFile(input.bytes));
}

}  // namespace aotscope::native
