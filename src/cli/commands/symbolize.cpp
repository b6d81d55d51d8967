#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "cli/invocation.h"
#include "open/opener.h"
#include "views/symbolize_view.h"

namespace aotscope {
namespace {

// Another program's spelling of an option. One that ends in "=" takes a value, joined or as the
// next argument. An empty replacement drops an option that makes no difference here.
struct Respelling {
  std::string_view theirs;
  std::string_view ours;
};

constexpr Respelling respellings[] = {
    {"--demangle=false", "--no-demangle"},
    {"--inlining=true", "--inlines"},
    {"--inlining=false", "--no-inlines"},
    {"--inlining", "--inlines"},
    {"--functions=none", "--no-functions"},
    {"-f=none", "--no-functions"},
    {"--print-address", "--addresses"},
    {"-v", "--version"},
    {"--color", ""},
    {"--relativenames", ""},
    {"--no-untag-addresses", ""},
    {"--no-debuginfod", ""},
    {"--recurse-limit", ""},
    {"--no-recurse-limit", ""},
    {"-R", ""},
    {"-r", ""},
    {"-e=", "--obj="},
    {"--exe=", "--obj="},
    {"--debug-file-directory=", "--symbols="},
    {"--fallback-debug-path=", "--symbols="},
    {"--dsym-hint=", "--symbols="},
    {"--cache-size=", ""},
    {"--default-arch=", ""},
    {"--target=", ""},
    {"-b=", ""},
};

// Options whose value chooses among ways of spelling a name, of which there is only one here.
constexpr Respelling valued_flags[] = {
    {"--functions=", "--functions"}, {"-f=", "--functions"}, {"--demangle=", "--demangle"}};

// Of two options that undo each other, the last one holds.
constexpr std::pair<std::string_view, std::string_view> opposites[] = {
    {"--inlines", "--no-inlines"},
    {"--demangle", "--no-demangle"},
    {"--functions", "--no-functions"}};

// LLVM's tools take "-obj" for "--obj". Read as short options, that would be "-o bj".
bool is_long_with_one_dash(llvm::StringRef argument, std::span<const Option> options) {
  if (!argument.starts_with("-")) return false;
  const std::string name = "-" + argument.split('=').first.str();
  const auto is_name = [&](llvm::StringRef known) { return known.split('=').first == name; };
  return name == "--help" || name == "--version" ||
         std::ranges::any_of(respellings, is_name, &Respelling::theirs) ||
         std::ranges::any_of(options, [&](const Option& option) {
           return llvm::any_of(llvm::split(option.names, ','), is_name);
         });
}

// Respells arguments[at], and moves `at` on if that used the next one too.
std::string respell(const std::vector<std::string>& arguments, size_t& at, bool is_imitating) {
  const std::string& argument = arguments[at];
  if (argument == "--color" && !is_imitating) return argument;
  for (const auto& [theirs, ours] : respellings) {
    if (!theirs.ends_with('=')) {
      if (argument == theirs) return std::string(ours);
    } else if (argument.starts_with(theirs)) {
      return ours.empty() ? "" : std::string(ours) + argument.substr(theirs.size());
    } else if (argument + '=' == theirs && at + 1 < arguments.size()) {
      ++at;
      return ours.empty() ? "" : std::string(ours) + arguments[at];
    }
  }
  for (const auto& [theirs, ours] : valued_flags) {
    if (argument.starts_with(theirs)) return std::string(ours);
  }
  return argument;
}

class SymbolizeCommand final : public Command {
 public:
  CommandSpec spec() override {
    return {.name = "symbolize",
            .summary = "Turn addresses into methods and lines, as llvm-symbolizer and addr2line do",
            .examples = R"(
  aotscope symbolize -e Shop.dll 0x1e6f4            One address
  aotscope symbolize -e Shop.dll 0x06000012+0x1a    A token and an IL offset
  aotscope symbolize -e Shop.dll --json < list      An address on each line
  echo 'Shop.dll 0x1e6f4' | aotscope symbolize      Each line names its file
  ln -s aotscope llvm-symbolizer                    Take that program's place; addr2line too)",
            .options = options(),
            .stands_in_for = {"llvm-symbolizer", "addr2line"}};
  }

  void rewrite_arguments(std::string_view program, std::vector<std::string>& arguments) override {
    const auto is = [&](std::string_view name) { return program.find(name) != program.npos; };
    is_addr2line_ = is("addr2line");
    is_imitating_ = is_addr2line_ || is("llvm-symbolizer");
    is_binutils_ = is_addr2line_ && !is("llvm-addr2line");
    std::vector<std::string> rewritten;
    const std::vector<Option> known = options();
    for (size_t at = 0; at < arguments.size(); ++at) {
      // The originals have no -o, so nothing that is meant for them may write a file.
      if (is_long_with_one_dash(arguments[at], known) ||
          (is_imitating_ && arguments[at].starts_with("-o"))) {
        arguments[at].insert(0, 1, '-');
      }
      std::string argument = respell(arguments, at, is_imitating_);
      // addr2line's -j names a section; it must not be read as a number of threads.
      if (is_addr2line_ && argument.starts_with("-j")) argument = "--section";
      for (const auto& [on, off] : opposites) {
        if (argument == on) std::erase(rewritten, off);
      }
      if (!argument.empty() || arguments[at].empty()) rewritten.push_back(std::move(argument));
    }
    arguments = std::move(rewritten);
  }

  ExitStatus run(Invocation& invocation) override {
    const SymbolizeOptions options = settle(invocation.view());
    const auto open = [&](const std::string& path) {
      invocation.protect_input(path);
      return open_image(path, invocation.environment(), NativeFiles::accept);
    };
    ModuleCache& modules = modules_.emplace(open, invocation.environment());
    if (!object_.empty()) {
      modules.keep(std::make_shared<SymbolModule>(open(object_), invocation.environment()));
    }
    if (requests_.empty()) {
      invocation.protect_input("/dev/stdin");
      LineReader input;
      answer_stream(input, options, modules, invocation.output());
    } else {
      answer_arguments(requests_, options, modules, invocation.output());
    }
    return ExitStatus::done;
  }

 private:
  std::vector<Option> options() {
    return {
        {"ADDRESS", "",
         "An address, TOKEN+IL_OFFSET or NAME[+OFFSET]; without --obj, 'FILE ADDRESS'.\n"
         "If there are none, each line of standard input is one",
         &requests_},
        {"-e,--obj", "FILE", "The file for requests that name none", &object_},
        {"-a,--addresses", "", "Print each address before its answer", &reply_.addresses},
        {"-p,--pretty-print", "", "Print each frame on one line", &reply_.pretty},
        {"-s,--basenames", "", "Print file names without their folders", &reply_.basenames},
        {"-f,--functions", "", "Print method names (the default, except as addr2line)",
         &functions_},
        {"--no-functions", "", "Print lines only", &no_functions_},
        {"-i,--inlines", "", "Print inlined frames (the default, except as addr2line)", &inlines_},
        {"--no-inlines", "", "Print one frame for each address", &no_inlines_},
        {"-C,--demangle", "", "Demangle native names (the default, except as addr2line)",
         &demangle_},
        {"--no-demangle", "", "Print native names as the linker has them", &no_demangle_},
        {"--verbose", "", "Print each field on its own line", &reply_.verbose},
        {"--output-style", "STYLE", "LLVM, GNU or JSON", &style_, false, {"LLVM", "GNU", "JSON"}},
        {"--print-source-context-lines", "N", "Print N lines of source around each frame",
         &reply_.context_lines},
        {"--adjust-vma,--load-address", "ADDRESS", "Subtract this from each address",
         &load_address_},
        {"--relative-address", "", "Addresses never include the file's preferred base", &relative_},
    };
  }

  SymbolizeOptions settle(const ViewOptions& view) const {
    using Style = ReplyOptions::Style;
    using High = SymbolizeOptions::HighAddress;
    const std::optional<uint64_t> load_address = parse_address(load_address_);
    if (!load_address) throw_unusable("--adjust-vma: '{}' is not an address", load_address_);
    ReplyOptions reply = reply_;
    reply.functions = !no_functions_ && (functions_ || !is_addr2line_);
    reply.inlines = !no_inlines_ && (inlines_ || !is_addr2line_);
    reply.demangle = !no_demangle_ && (demangle_ || !is_addr2line_);
    if (view.json || style_ == "JSON") {
      reply.style = Style::json;
    } else if (style_ == "GNU" || (style_.empty() && is_addr2line_)) {
      reply.style = is_binutils_ ? Style::binutils : Style::gnu;
    }
    return {.reply = reply,
            .default_module = object_,
            .always_hex = is_addr2line_,
            .answers_blank_lines = is_imitating_,
            .json_array = !view.json,
            .high_address = relative_       ? High::relative
                            : is_imitating_ ? High::includes_base
                                            : High::relative_if_inside,
            .load_address = *load_address,
            .jobs = view.jobs};
  }

  // Outlives the run: freeing each decoded method would only delay the exit.
  std::optional<ModuleCache> modules_;
  std::vector<std::string> requests_;
  std::string object_;
  std::string style_;
  std::string load_address_ = "0";
  ReplyOptions reply_;
  bool functions_ = false;
  bool no_functions_ = false;
  bool inlines_ = false;
  bool no_inlines_ = false;
  bool demangle_ = false;
  bool no_demangle_ = false;
  bool relative_ = false;
  bool is_imitating_ = false;
  bool is_addr2line_ = false;
  bool is_binutils_ = false;
};

const CommandRegistration registration(70, make_command<SymbolizeCommand>);

}  // namespace
}  // namespace aotscope
