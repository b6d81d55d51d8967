#include "art/oat_image.h"

#include "art/frame_rules.h"
#include "base/escape.h"
#include "base/limits.h"
#include "dex/code.h"
#include "dex/spelling.h"

namespace aotscope::art {
namespace {

bool is_stub(const Method& method) { return method.id != 0; }

uint64_t next_serial_number() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

OatImage::OatImage(Identity identity, Input input, std::unique_ptr<const ElfFile> elf, OatFile oat,
                   Environment environment)
    : Image(std::move(identity)),
      input_(std::move(input)),
      elf_(std::move(elf)),
      oat_(std::move(oat)),
      environment_(environment),
      dex_files_(input_, oat_, environment),
      source_(*this),
      serial_number_(next_serial_number()) {}

BuildIds OatImage::build_ids() const { return {.code_id = to_hex(elf_->build_id().span())}; }

void OatImage::for_each_class(
    const std::function<void(uint32_t, uint32_t, const OatClass&)>& visit) const {
  // Each class takes bytes of its own, unless damaged classes overlap.
  uint64_t budget = oat_.data().size();
  for (uint32_t dex_file = 0; dex_file < oat_.records().size(); ++dex_file) {
    const DexRecord& record = oat_.records()[dex_file];
    for (uint32_t index = 0; index < record.class_count() && budget > 0; ++index) {
      --budget;
      attempt([&] {
        const OatClass entry = oat_.class_at(record, index);
        budget -= std::min<uint64_t>(budget, entry.bitmap.size() + entry.code_offsets.size());
        if (budget == 0) throw_damaged("the OAT classes overlap");
        visit(dex_file, index, entry);
      });
    }
  }
}

const std::vector<OatImage::Entry>& OatImage::entries() const {
  return entries_.get([&] {
    std::vector<Entry> all;
    for_each_class([&](uint32_t dex_file, uint32_t index, const OatClass& entry) {
      entry.for_each_method([&](uint32_t position, uint32_t offset) {
        all.push_back(
            {offset, index, position, static_cast<uint16_t>(dex_file), !entry.open_ended});
      });
    });
    return all;
  });
}

std::optional<Method> OatImage::method_of(const Entry& entry) const {
  Method method{.address = oat_.code_address(entry.code_offset), .module = entry.dex_file};
  if (const FoundDex* dex = dex_files_.find(entry.dex_file)) {
    const std::span<const uint32_t> members = dex->file.methods_of(entry.class_index);
    if (entry.position < members.size()) {
      method.token = members[entry.position];
    } else if (!entry.is_certain) {
      return std::nullopt;
    }
  }
  const MethodHeader header = read_method_header(oat_, method.address);
  if (header.code_size == 0) return std::nullopt;
  method.size = header.code_size;
  method.frame_size = header.frame_size;
  return method;
}

const OatImage::Contents& OatImage::contents() const {
  return contents_.get([&] {
    Contents out;
    uint64_t code_bytes = 0;
    out.methods.reserve(entries().size());
    for (const Entry& entry : entries()) {
      attempt([&] {
        const std::optional<Method> method = method_of(entry);
        if (!method) return;
        code_bytes += method->size;
        if (code_bytes > input_.bytes.size() * Limits::code_sharing) {
          throw_damaged("the methods add up to far more code than the file has");
        }
        out.methods.push_back(*method);
      });
    }
    std::ranges::stable_sort(out.methods, {}, &Method::address);
    // Methods that share a body can be told apart only by their dex file.
    const auto twins = std::ranges::unique(out.methods, [](const Method& a, const Method& b) {
      return a.address == b.address && !a.token && !b.token;
    });
    out.methods.erase(twins.begin(), twins.end());

    attempt([&] { out.stubs = find_trampolines(oat_, out.methods); });
    if (const SymbolTable* table = thunk_symbols()) {
      add_thunks(oat_, out.methods, *table, thread_fields(), out.stubs);
    }
    return out;
  });
}

std::vector<Method> OatImage::list_methods() const {
  std::vector<Method> methods;
  methods.reserve(contents().methods.size() + contents().stubs.size());
  methods = contents().methods;
  uint32_t id = 0;
  for (const Stub& stub : contents().stubs) {
    methods.push_back({.address = stub.address, .size = stub.size, .id = ++id, .a32 = stub.a32});
  }
  return methods;
}

// A pass over the code offsets is far cheaper than reading every method's header.
std::optional<Method> OatImage::method_at(Rva address) const {
  constexpr unsigned most_searches = 128;
  if (!address.within(oat_.code_start(), oat_.code().size())) return std::nullopt;
  if (methods_are_listed() || searches_++ >= most_searches) return Image::method_at(address);
  const uint64_t limit = (address - oat_.address()) | (cpu().arch == Arch::arm ? 1 : 0);
  uint32_t best = 0;
  for (const Entry& entry : entries()) {
    best = std::max(best, entry.code_offset <= limit ? entry.code_offset : 0);
  }
  if (best != 0) {
    const auto method = method_of(*std::ranges::find(entries(), best, &Entry::code_offset));
    if (method && method->offset_of(address)) return method;
  }
  const bool may_be_stub =
      !oat_.trampolines().empty() || (thunk_symbols() != nullptr && !symbols()->symbols().empty());
  return may_be_stub ? Image::method_at(address) : std::nullopt;
}

void OatImage::spell_name(const Method& method, Text& out) const {
  if (is_stub(method)) {
    out << contents().stubs.at(method.id - 1).name;
  } else if (method.token) {
    dex::spell_method(*dex_at(method.module), *method.token, out);
  } else if (symbols() != nullptr && !symbols()->method_name(method.address).empty()) {
    out << symbols()->method_name(method.address);
  } else {
    out << "method_" << HexDigits{method.address.value};
  }
}

std::string_view OatImage::module_name(uint32_t module) const {
  if (module >= oat_.records().size()) return Image::module_name(module);
  return oat_.records()[module].name;
}

CompiledMethod OatImage::compiled(const Method& method) const {
  return {oat_, is_stub(method) ? MethodHeader() : read_method_header(oat_, method.address),
          method.token ? &dex_files_.find(method.module)->file : nullptr, method.token.value_or(0)};
}

const Places& OatImage::places_of(const Method& method, bool with_values) const {
  // A listing or a symbolizer asks several things about one method in a row.
  thread_local Places places;
  thread_local std::pair<uint64_t, Rva> owner;
  if (owner != std::pair(serial_number_, method.address) ||
      (with_values && !places.maps.wants_values)) {
    // A thread that asked for one method's values is likely to ask for the next one's.
    places.maps.wants_values =
        with_values || (places.maps.wants_values && owner.first == serial_number_);
    owner = {};
    places.read(compiled(method), is_native_debuggable_.get(
                                      [&] { return oat_.setting("native-debuggable") == "true"; }));
    owner = {serial_number_, method.address};
  }
  return places;
}

void OatImage::clauses(const Method& method, std::vector<Clause>& out) const {
  out.clear();
  if (method.token) append_clauses(*dex_at(method.module), *method.token, places_of(method), out);
}

void OatImage::bounds(const Method& method, std::vector<Bound>& out) const {
  out.clear();
  for (const auto [start, map] : places_of(method).stretches) {
    if (map->dex_pc == no_value) {
      out.push_back({.offset = start, .kind = Bound::Kind::unmapped});
    } else {
      out.push_back({start, map->dex_pc});
    }
  }
}

bool OatImage::gc_map(const Method& method, GcMap& out) const {
  if (is_stub(method)) return false;
  const Places& places = places_of(method, true);
  fill_gc_map(cpu(), places.header, places.maps, out);
  return true;
}

bool OatImage::unwind_table(const Method& method, UnwindTable& out) const {
  out.clear();
  if (is_stub(method)) {
    out.set(0, FrameRules::at_entry(cpu()));
    out.end_at(method.size);
  } else {
    append_frame_rules(read_method_header(oat_, method.address), cpu(),
                       code_at(method.address, method.size), method.address, out);
  }
  return true;
}

Target OatImage::data_at(Rva address) const {
  if (const Target target = bss_slots().target_at(address)) return target;
  // The files of a boot image are linked together, and share their thunks. Only an app's file says
  // what it was compiled against.
  const bool is_boot_image = is_boot_image_.get(
      [&] { return oat_.setting("classpath").empty() && oat_.setting("image-location").empty(); });
  if (!is_boot_image || elf_->memory().segment_at(address) != nullptr) return {};
  return {Target::Kind::data, "elsewhere in the boot image"};
}

Target OatImage::target_at(Rva address) const {
  if (!address.within(oat_.code_start(), oat_.code().size())) return data_at(address);
  if (cpu().arch == Arch::arm) address.value &= ~uint64_t{1};
  const std::optional<Method> method = method_at(address);
  if (!method || method->address != address) return {};
  if (is_stub(*method)) {
    const Stub& stub = contents().stubs[method->id - 1];
    return {Target::Kind::helper, stub.entrypoint.empty() ? stub.name : stub.entrypoint};
  }
  const std::string_view name = method->token
                                    ? dex_files_.find(method->module)->method_name(*method->token)
                                : symbols() != nullptr ? symbols()->method_name(address)
                                                       : "";
  return name.empty() ? Target{} : Target{Target::Kind::method, name};
}

Target OatImage::callee_at(const Method& method, uint32_t return_offset) const {
  const Places& places = places_of(method);
  const StackMaps::Entry* map = places.map_at(return_offset - 1);
  if (!method.token || map == nullptr || map->offset != return_offset) return {};
  const std::span<const InlinedMethod> frames = places.maps.inlined_at(*map);
  const InlinedMethod caller =
      frames.empty() ? InlinedMethod{*method.token, map->dex_pc} : frames.back();
  const FoundDex* dex = dex_files_.find(caller.own_dex_file(method.module));
  const auto code = dex != nullptr ? dex::Code::of(dex->file, caller.method) : std::nullopt;
  const std::optional<uint32_t> callee = code ? code->callee_at(caller.dex_pc) : std::nullopt;
  return callee ? Target{Target::Kind::method, dex->method_name(*callee)} : Target{};
}

const dex::DexFile* OatImage::dex_at(uint32_t index) const {
  const FoundDex* dex = dex_files_.find(index);
  return dex != nullptr ? &dex->file : nullptr;
}

const BssSlots& OatImage::bss_slots() const {
  return bss_slots_.get(
      [&] { return BssSlots(oat_, dex_files_, environment_.diagnostics, input_.path); });
}

const ThreadFields& OatImage::thread_fields() const {
  return thread_fields_.get(
      [&] { return ThreadFields::of_version(oat_.version().number, cpu().pointer_size); });
}

const SymbolTable* OatImage::thunk_symbols() const {
  return cpu().link_register ? symbols() : nullptr;
}

const SymbolTable* OatImage::symbols() const {
  const std::optional<SymbolTable>& table = symbols_.get([&] {
    std::optional<SymbolTable> read;
    attempt([&] { read.emplace(oat_); });
    return read;
  });
  return table ? &*table : nullptr;
}

}  // namespace aotscope::art
