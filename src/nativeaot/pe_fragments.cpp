// In a PE file a method's record follows its unwind codes, and a funclet belongs to the body before
// it. Nothing marks an entry as managed, but the linker keeps the managed code together, and only
// there do the bytes after the codes give GC info whose code length is just what the entries cover.

#include "base/error.h"
#include "nativeaot/fragments.h"
#include "nativeaot/method_record.h"
#include "unwind/windows_unwind.h"

namespace aotscope::nativeaot {
namespace {

class PeFragments final : public FragmentTable {
 public:
  PeFragments(const Module& module, const PeFile& file)
      : FragmentTable(module), file_(file), entry_size_(module.arch() == Arch::x64 ? 12 : 8) {}

  void for_each(const std::function<void(const Fragment&)>& visit) const override {
    const Bytes entries = managed_entries();
    for (uint64_t i = 0; i < count(entries); ++i) {
      // A damaged entry gets no record, which the visitor reports before it goes on.
      visit(try_fragment(entries, i).value_or(Fragment{.start = start_of(entries, i)}));
    }
  }

  std::optional<Fragment> find(Rva address) const override {
    const Bytes entries = managed_entries();
    uint64_t after = 0;
    for (uint64_t end = count(entries); after < end;) {
      const uint64_t middle = (after + end) / 2;
      if (start_of(entries, middle) <= address) {
        after = middle + 1;
      } else {
        end = middle;
      }
    }
    if (after == 0) return std::nullopt;
    const Fragment found = fragment(entries, after - 1);
    return address.within(found.start, found.size) ? std::optional(found) : std::nullopt;
  }

  std::optional<Fragment> body_of(const Fragment& funclet) const override {
    const Bytes entries = managed_entries();
    for (uint64_t i = funclet.entry; i-- > 0;) {
      const Fragment earlier = fragment(entries, i);
      if (record_of(earlier).is_body()) return earlier;
    }
    return std::nullopt;
  }

  void append_layout(const Fragment& fragment, uint32_t offset, MethodLayout& out) const override {
    append_windows_layout(function(fragment, offset),
                          offset == 0 ? CodePart::Kind::main : CodePart::Kind::funclet, out);
  }

  void append_rules(const Fragment& fragment, uint32_t offset, UnwindTable& out) const override {
    append_windows_rules(function(fragment, offset), out);
  }

 private:
  uint64_t count(Bytes entries) const { return entries.size() / entry_size_; }
  Rva start_of(Bytes entries, uint64_t i) const { return Rva(entries.u32(i * entry_size_)); }
  Rva unwind_of(Bytes entries, uint64_t i) const {
    return Rva(entries.u32((i + 1) * entry_size_ - 4));
  }
  MethodRecord record_of(const Fragment& fragment) const {
    return {module_.executable(), fragment.record};
  }

  Fragment fragment(Bytes entries, uint64_t i) const {
    const Rva start = start_of(entries, i);
    const Rva unwind = unwind_of(entries, i);
    const WindowsUnwindHeader header =
        read_windows_unwind_header(module_.arch(), file_.memory().from(unwind, "unwind data"));
    const uint64_t size =
        header.function_length ? *header.function_length : Rva(entries.u32(i * 12 + 4)) - start;
    return {start, size, unwind + (header.has_handler ? align_up(header.size, 4) + 4 : header.size),
            i};
  }

  std::optional<Fragment> try_fragment(Bytes entries, uint64_t i) const {
    // The low bits mark packed unwind data, which has no room for a record.
    if (unwind_of(entries, i).value % 4 != 0) return std::nullopt;
    try {
      const Fragment found = fragment(entries, i);
      const Bytes record = file_.memory().try_from(found.record);
      if (record.empty() || !MethodRecord::is_valid(record.u8(0))) return std::nullopt;
      return found;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // How many entries from `first` on make one managed method. 0 if they make none.
  uint64_t method_entries(Bytes entries, uint64_t first) const {
    const std::optional<Fragment> body = try_fragment(entries, first);
    if (!body || !record_of(*body).is_body()) return 0;
    uint32_t length = 0;
    try {
      length = clr::gc_code_length(record_of(*body).gc_info(), module_.gc_info_format());
    } catch (const Error&) {
      return 0;
    }
    uint64_t covered = body->size;
    uint64_t next = first + 1;
    for (; covered < length && next < count(entries); ++next) {
      const std::optional<Fragment> funclet = try_fragment(entries, next);
      if (!funclet || record_of(*funclet).is_body()) return 0;
      covered = funclet->start + funclet->size - body->start;
    }
    return covered == length ? next - first : 0;
  }

  // The entry after several methods in a row, which no native code is by chance. 0 if there are
  // not so many at `first`.
  uint64_t end_of_run(Bytes entries, uint64_t first) const {
    constexpr int convincing_run = 4;
    for (int methods = 0; methods < convincing_run; ++methods) {
      const uint64_t taken = first < count(entries) ? method_entries(entries, first) : 0;
      if (taken == 0) return 0;
      first += taken;
    }
    return first;
  }

  // From the first such run to the last, so that a damaged entry between them hides no other.
  Bytes managed_entries() const {
    return managed_entries_.get([&] {
      const Bytes all = file_.directory_bytes(PeFile::Directory::exceptions, "exception table");
      uint64_t first = 0;
      while (first < count(all) && end_of_run(all, first) == 0) ++first;
      for (uint64_t last = count(all); last-- > first;) {
        if (const uint64_t end = end_of_run(all, last); end != 0) {
          return all.slice(first * entry_size_, (end - first) * entry_size_);
        }
      }
      all.fail(0, "no entry is a managed method's");
    });
  }

  WindowsFunction function(const Fragment& fragment, uint32_t offset) const {
    const AddressSpace& memory = file_.memory();
    return {.arch = module_.arch(),
            .unwind = memory.from(unwind_of(managed_entries(), fragment.entry), "unwind data"),
            .code = memory.slice(fragment.start, fragment.size, "code"),
            .offset = offset,
            .bytes_from = [&memory](Rva address) { return memory.from(address, "unwind data"); }};
  }

  const PeFile& file_;
  uint64_t entry_size_;
  Lazy<Bytes> managed_entries_;
};

}  // namespace

std::unique_ptr<FragmentTable> make_pe_fragments(const Module& module, const PeFile& file) {
  return std::make_unique<PeFragments>(module, file);
}

}  // namespace aotscope::nativeaot
