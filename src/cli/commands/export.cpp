#include <filesystem>

#include "cli/invocation.h"
#include "open/android.h"
#include "open/native_part.h"
#include "open/opener.h"
#include "views/export/formats.h"

namespace aotscope {
namespace {

struct ExportFormat {
  std::string_view name;
  void (*write)(const ExportJob&);
  bool is_binary = false;
  bool has_load_address = false;
  bool needs_code = true;
};

void export_only_dex(const ExportJob& job) {
  const std::vector<Input> files = extract_dex_files(job.image, job.diagnostics);
  if (files.size() > 1) {
    throw_unusable("{}: has {} dex files; name a folder for them with --into",
                   job.image.identity().path, files.size());
  }
  job.output.write(files[0].bytes.chars());
}

constexpr ExportFormat formats[] = {
    {.name = "perfmap", .write = export_perf_map, .has_load_address = true},
    {.name = "r2rmap", .write = export_r2r_map},
    {.name = "breakpad", .write = export_breakpad},
    {.name = "elf", .write = export_elf, .is_binary = true},
    {.name = "dex", .write = export_only_dex, .is_binary = true, .needs_code = false},
};

class ExportCommand final : public Command {
 public:
  CommandSpec spec() override {
    std::vector<std::string> names;
    for (const ExportFormat& each : formats) names.emplace_back(each.name);
    return {.name = "export",
            .summary = "Write a symbol file for perf, gdb, a crash service or another tool",
            .examples = R"(
  aotscope export Shop.dll --format elf -o Shop.elf         For gdb, objdump and llvm-symbolizer
  aotscope export Shop.dll --format breakpad -o Shop.sym    For a crash service
  aotscope export Shop.dll --format perfmap --load-address 0x7f3c10000000
  aotscope export base.odex --format dex --into out         classes.dex, classes2.dex and so on)",
            .options = {
                file_argument(path_),
                {"-f,--format", "FORMAT", "perfmap, r2rmap, breakpad, elf or dex", &format_, true,
                 names},
                {"--into", "FOLDER", "dex: write each dex file into this folder", &folder_},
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
    if (!folder_.empty()) return export_into_folder(invocation);
    if (chosen.is_binary && invocation.writes_to_terminal()) {
      throw_unusable("{} is a binary format: name a file with -o, or redirect the output", format_);
    }
    invocation.protect_input(path_);
    const auto image = open_image(path_, invocation.environment(), NativeFiles::accept);
    if (const std::string& why = image->identity().why_no_code; chosen.needs_code && !why.empty()) {
      throw_unusable("{}: {}", path_, why);
    }
    const auto native =
        has_native_part(*image) ? open_native_part(*image, invocation.environment()) : nullptr;
    chosen.write({*image, ProcessAddress(*load_address), invocation.diagnostics(),
                  invocation.output(), native.get()});
    return ExitStatus::done;
  }

 private:
  ExitStatus export_into_folder(Invocation& invocation) const {
    if (format_ != "dex") throw_unusable("--into goes with --format dex; name a file with -o");
    const std::vector<Input> files =
        extract_dex_files(*invocation.open(path_), invocation.diagnostics());
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(folder_, reported_by_the_write);
    for (const Input& file : files) {
      const std::string path = std::filesystem::path(folder_) / file.path;
      // dalvik-cache calls an OAT file classes.dex.
      if (std::error_code missing; std::filesystem::equivalent(path, path_, missing)) {
        throw_unusable("cannot write {}: it is also an input", path);
      }
      FileOutput output(path);
      output.write(file.bytes.chars());
      output.commit();
    }
    return ExitStatus::done;
  }

  std::string path_;
  std::string folder_;
  std::string format_;
  std::string load_address_ = "0";
};

const CommandRegistration registration(90, make_command<ExportCommand>);

}  // namespace
}  // namespace aotscope
