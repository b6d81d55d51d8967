#include "open/raw_image.h"

#include "base/error.h"

namespace aotscope {
namespace {

const Cpu& cpu_for(InstructionSet set) {
  constexpr std::array arches = {Arch::x64, Arch::x86, Arch::arm64, Arch::arm, Arch::arm};
  return cpu_of(arches.at(static_cast<size_t>(set)));
}

class RawImage final : public Image {
 public:
  RawImage(Input input, const RawCode& code)
      : Image({.path = input.path, .kind = "raw", .cpu = &cpu_for(code.instruction_set)}),
        input_(std::move(input)),
        code_(code) {}

  void describe(Row&) const override {}
  void spell_name(const Method&, Text& out) const override { out << file_name(input_.path); }
  Bytes bytes_from(Rva address) const override {
    return input_.bytes.clipped(address - code_.base, UINT64_MAX);
  }

 private:
  std::vector<Method> list_methods() const override {
    return {{.address = code_.base,
             .size = static_cast<uint32_t>(input_.bytes.size()),
             .a32 = code_.instruction_set == InstructionSet::a32}};
  }

  Input input_;
  RawCode code_;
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
  return std::make_shared<RawImage>(std::move(input), code);
}

}  // namespace aotscope
