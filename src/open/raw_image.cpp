#include "open/raw_image.h"

#include "base/error.h"
#include "open/android.h"

namespace aotscope {
namespace {

const Cpu& cpu_for(InstructionSet set) {
  constexpr std::array arches = {Arch::x64, Arch::x86, Arch::arm64, Arch::arm, Arch::arm};
  return cpu_of(arches.at(static_cast<size_t>(set)));
}

class RawImage final : public Image {
 public:
  RawImage(Input input, const RawCode& code, std::optional<ThreadNames> thread)
      : Image({.path = input.path,
               .kind = "raw",
               .cpu = &cpu_for(code.instruction_set),
               .thread_register = thread ? std::optional(thread->thread_register) : std::nullopt}),
        input_(std::move(input)),
        code_(code),
        thread_(std::move(thread)) {}

  void describe(Row&) const override {}
  void spell_name(const Method&, Text& out) const override { out << file_name(input_.path); }
  Bytes bytes_from(Rva address) const override {
    return input_.bytes.clipped(address - code_.base, UINT64_MAX);
  }
  Target thread_field(uint32_t offset) const override {
    return thread_ ? thread_->field_at(offset) : Target{};
  }

 private:
  std::vector<Method> list_methods() const override {
    return {{.address = code_.base,
             .size = static_cast<uint32_t>(input_.bytes.size()),
             .a32 = code_.instruction_set == InstructionSet::a32}};
  }

  Input input_;
  RawCode code_;
  std::optional<ThreadNames> thread_;
};

}  // namespace

std::shared_ptr<const Image> open_raw_image(Input input, const RawCode& code) {
  // The whole file is one listing, which takes about a hundred times its size in memory.
  constexpr size_t largest = 64 << 20;
  const size_t size = input.bytes.size();
  if (size == 0) throw_unusable("{}: the file is empty", input.path);
  if (size > largest)
    throw_unusable("{}: bare code may be at most {} MiB", input.path, largest >> 20);
  const uint64_t last = cpu_for(code.instruction_set).pointer_size == 4 ? UINT32_MAX : UINT64_MAX;
  if (code.base.value > last - size) {
    throw_unusable("{}: at {:#x} the code would pass the CPU's last address", input.path,
                   code.base.value);
  }
  std::optional<ThreadNames> thread;
  if (!code.thread_offsets.empty()) {
    thread = read_thread_names(code.thread_offsets, cpu_for(code.instruction_set));
  }
  return std::make_shared<RawImage>(std::move(input), code, std::move(thread));
}

}  // namespace aotscope
