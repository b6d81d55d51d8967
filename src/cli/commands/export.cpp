#include "cli/invocation.h"
#include "open/opener.h"
#include "views/export/formats.h"

namespace aotscope {
namespace {

struct ExportFormat {
  std::string_view name;
  void (*write)(const ExportJob&);
  bool is_binary = false;
  bool has_load_address = false;
};

constexpr ExportFormat formats[] = {
    {.name = "perfmap", .write = export_perf_map, .has_load_address = true},
    {.name = "r2rmap", .write = export_r2r_map},
    {.name = "breakpad", .write = export_breakpad},
    {.name = "elf", .write = export_elf, .is_binary = true},
};

class ExportCommand final : public Command {
 public:
  CommandSpec spec() override {
    std::vector<std::string> names;
    for (const ExportFormat& each : formats) names.emplace_back(each.name);
    return {
        .name = "export",
        .summary = "Write a symbol file for perf, gdb, a crash service or another tool",
        .examples = R"(
  aotscope export Shop.dll --format elf -o Shop.elf         For gdb, objdump and llvm-symbolizer
  aotscope export Shop.dll --format breakpad -o Shop.sym    For a crash service
  aotscope export Shop.dll --format perfmap --load-address 0x7f3c10000000)",
        .options = {
            file_argument(path_),
            {"-f,--format", "FORMAT", "perfmap, r2rmap, breakpad or elf", &format_, true, names},
            {"--load-address,--base", "ADDRESS",
             "perfmap: where the image lies in the process, in hexadecimal", &load_address_}}};
  }

  ExitStatus run(Invocation& invocation) override {
    const ExportFormat& chosen = *std::ranges::find(formats, format_, &ExportFormat::name);
    const std::optional<uint64_t> load_address = parse_hex(load_address_);
    if (!load_address) throw_unusable("--load-address: '{}' is not an address", load_address_);
    if (*load_address != 0 && !chosen.has_load_address) {
      throw_unusable("--load-address: addresses in {} are relative to the image", format_);
    }
    if (invocation.view().json) throw_unusable("export has no JSON form; try 'methods --json'");
    if (chosen.is_binary && invocation.writes_to_terminal()) {
      throw_unusable("{} is a binary format: name a file with -o, or redirect the output", format_);
    }
    invocation.protect_input(path_);
    const auto image = open_image(path_, invocation.environment(), NativeFiles::accept);
    if (const std::string& why = image->identity().why_no_code; !why.empty()) {
      throw_unusable("{}: {}", path_, why);
    }
    chosen.write(
        {*image, ProcessAddress(*load_address), invocation.diagnostics(), invocation.output()});
    return ExitStatus::done;
  }

 private:
  std::string path_;
  std::string format_;
  std::string load_address_ = "0";
};

const CommandRegistration registration(90, make_command<ExportCommand>);

}  // namespace
}  // namespace aotscope
