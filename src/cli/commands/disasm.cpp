#include "cli/invocation.h"
#include "open/raw_image.h"
#include "views/listing_view.h"

namespace aotscope {
namespace {

// In the order of InstructionSet.
constexpr std::array instruction_sets = {"x64", "x86", "arm64", "thumb", "a32"};

class DisasmCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "disasm",
            .summary = "List machine code, with names, source lines, regions and GC liveness",
            .examples = R"(
  aotscope disasm Shop.dll Cart.Total              Methods by name
  aotscope disasm Shop.dll @0x1e6f4 --bytes        The method that holds an address
  aotscope disasm Shop.dll --symbols ~/runtime     Name what is in other assemblies
  aotscope disasm --raw code.bin --arch arm64 --base 0x4000)",
            .options = {file_argument(path_),
                        selector_arguments(selectors_),
                        {"--bytes", "", "Show each instruction's bytes", &with_bytes_},
                        {"--raw", "", "FILE is bare code; needs --arch", &raw_},
                        {"--arch",
                         "CPU",
                         "For --raw: x64, x86, arm64, thumb or a32",
                         &arch_,
                         false,
                         {instruction_sets.begin(), instruction_sets.end()}},
                        {"--base", "ADDRESS", "For --raw: the first byte's address, in hexadecimal",
                         &base_},
                        {"--thread-offsets", "VERSION|TSV",
                         "For --raw: name ART's thread fields as in this OAT version or table",
                         &thread_offsets_}}};
  }

  ExitStatus run(Invocation& invocation) override {
    const auto print = [&](const Selection& selection) {
      print_listings(selection, invocation.view(), with_bytes_, invocation.diagnostics(),
                     invocation.output());
    };
    if (raw_) {
      const RawCode code = raw_code();
      invocation.protect_input(path_);
      invocation.protect_input(thread_offsets_);
      print(Selection(open_raw_image(Input::map(path_), code)));
      return ExitStatus::done;
    }
    if (!arch_.empty() || !base_.empty()) throw_unusable("--arch and --base go with --raw");
    if (!thread_offsets_.empty()) throw_unusable("--thread-offsets goes with --raw");
    return invocation.for_each_selection(path_, selectors_, print);
  }

 private:
  RawCode raw_code() const {
    if (arch_.empty()) throw_unusable("--raw needs --arch: x64, x86, arm64, thumb or a32");
    if (!selectors_.empty()) throw_unusable("bare code has no methods to select");
    const std::optional<uint64_t> base = base_.empty() ? 0 : parse_hex(base_);
    if (!base) throw_unusable("--base: '{}' is not a hexadecimal address", base_);
    const auto set = static_cast<InstructionSet>(std::ranges::find(instruction_sets, arch_) -
                                                 instruction_sets.begin());
    // The address of Thumb code is often given with its lowest bit set.
    return {.instruction_set = set,
            .base = Rva(set == InstructionSet::thumb ? *base & ~1ULL : *base),
            .thread_offsets = thread_offsets_};
  }

  std::string path_;
  std::vector<std::string> selectors_;
  bool with_bytes_ = false;
  bool raw_ = false;
  std::string arch_;
  std::string base_;
  std::string thread_offsets_;
};

const CommandRegistration registration(30, make_command<DisasmCommand>);

}  // namespace
}  // namespace aotscope
