#include "nativeaot/fragments.h"

#include "base/error.h"
#include "nativeaot/method_record.h"
#include "unwind/windows_unwind.h"

namespace aotscope::nativeaot {

const UnwindIndex& FragmentTable::index() const {
  return *index_.get([&] {
    const Cpu& cpu = cpu_of(module_.arch());
    return std::visit([&](const auto& file) { return make_unwind_index(file, cpu); },
                      executable_.container());
  });
}

// 0 if there is nothing that could be a record.
Rva FragmentTable::record_of(const UnwindEntry& entry) const {
  const AddressSpace& memory = executable_.memory();
  Rva record = entry.lsda.value_or(Rva());
  // Low bits in the handle mark packed unwind data, which has no room for a record.
  if (executable_.as<PeFile>() && entry.handle % 4 == 0) {
    try {
      const WindowsUnwindHeader header =
          read_windows_unwind_header(module_.arch(), memory.try_from(Rva(entry.handle)));
      record =
          Rva(entry.handle) + (header.has_handler ? align_up(header.size, 4) + 4 : header.size);
    } catch (const Error&) {
      return {};
    }
  }
  const Bytes bytes = memory.try_from(record);
  return record && !bytes.empty() && MethodRecord::is_valid(bytes.u8(0)) ? record : Rva();
}

// How many of the first entries make one managed method. 0 if they make none.
size_t FragmentTable::count_method_entries(std::span<const UnwindEntry> entries) const {
  uint64_t length = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Rva address = record_of(entries[i]);
    if (!address) return 0;
    const MethodRecord record(executable_, address);
    if (record.is_body() != (i == 0)) return 0;
    try {
      if (i == 0) length = clr::gc_code_length(record.gc_info(), module_.gc_info_format());
    } catch (const Error&) {
      return 0;
    }
    const uint64_t covered = entries[i].end() - entries[0].start;
    if (covered >= length) return covered == length ? i + 1 : 0;
  }
  return 0;
}

// A PE file has no section for managed code, but the linker keeps it together. Only there do the
// records of several methods in a row give just the lengths that their entries cover. The code goes
// from the first such run to the last, so a damaged entry between them hides no other.
Region FragmentTable::find_managed_pe_code() const {
  std::vector<UnwindEntry> entries;
  index().for_each([&](const UnwindEntry& entry) { entries.push_back(entry); });
  const auto end_of_run = [&](size_t at) -> std::optional<Rva> {
    constexpr int convincing_run = 4;
    for (int methods = 0; methods < convincing_run; ++methods) {
      const size_t count = count_method_entries(std::span(entries).subspan(at));
      if (count == 0) return std::nullopt;
      at += count;
    }
    return entries[at - 1].end();
  };
  size_t first = 0;
  while (first < entries.size() && !end_of_run(first)) ++first;
  for (size_t last = entries.size(); last-- > first;) {
    if (const auto end = end_of_run(last))
      return {entries[first].start, *end - entries[first].start};
  }
  throw_damaged("exception table: no entry is a managed method's");
}

std::optional<Fragment> FragmentTable::if_managed(const UnwindEntry& entry) const {
  const std::optional<Region>& code = managed_code_.get([&] {
    return executable_.as<PeFile>() ? find_managed_pe_code() : executable_.section("__managedcode");
  });
  if (code && !code->contains(entry.start)) return std::nullopt;
  // Where the section headers are lost, the record tells: C++'s tables start with 0xff.
  const Rva record = record_of(entry);
  if (!record && !code) return std::nullopt;
  return Fragment{entry, record};
}

void FragmentTable::for_each(const std::function<void(const Fragment&)>& visit) const {
  index().for_each([&](const UnwindEntry& entry) {
    if (const std::optional<Fragment> fragment = if_managed(entry)) visit(*fragment);
  });
}

std::optional<Fragment> FragmentTable::find(Rva address) const {
  const std::optional<UnwindEntry> entry = index().find(address);
  return entry ? if_managed(*entry) : std::nullopt;
}

std::optional<Fragment> FragmentTable::body_of(const Fragment& funclet) const {
  if (!executable_.as<PeFile>()) {
    return find(funclet.start - MethodRecord(executable_, funclet.record).funclet_offset());
  }
  std::optional<Fragment> earlier = funclet;
  while (earlier && !MethodRecord(executable_, earlier->record).is_body()) {
    earlier = find(earlier->start - 1);
  }
  return earlier;
}

void FragmentTable::append_layout(const Fragment& fragment, uint32_t offset,
                                  MethodLayout& out) const {
  const CodePart::Kind kind = offset == 0 ? CodePart::Kind::main : CodePart::Kind::funclet;
  if (!executable_.as<PeFile>()) {
    out.parts.push_back({{offset, static_cast<uint32_t>(offset + fragment.size)}, kind});
    return;
  }
  const AddressSpace& memory = executable_.memory();
  const auto unwind_at = [&](Rva address) { return memory.from(address, "unwind data"); };
  append_windows_layout({.arch = module_.arch(),
                         .unwind = unwind_at(Rva(fragment.handle)),
                         .code = memory.slice(fragment.start, fragment.size, "code"),
                         .offset = offset,
                         .bytes_from = unwind_at},
                        kind, out);
}

}  // namespace aotscope::nativeaot
