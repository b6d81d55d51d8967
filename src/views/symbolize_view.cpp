#include "views/symbolize_view.h"

#include <array>

#include "base/parallel.h"

namespace aotscope {
namespace {

using Form = SymbolRequest::Form;

constexpr std::string_view unreadable_request = ",";

// Answers requests on one thread.
class Responder {
 public:
  Responder(const SymbolizeOptions& options, ModuleCache& modules)
      : options_(options), modules_(modules) {}

  SymbolRequest parse(std::string_view line) const {
    return parse_symbol_request(line, {.has_default_module = !options_.default_module.empty(),
                                       .always_hex = options_.always_hex});
  }

  void answer(SymbolRequest request, Text& out) {
    if (request.module.empty()) request.module = options_.default_module;
    if (request.module != path_) {
      path_ = request.module;
      opened_ = path_.empty() ? ModuleCache::Entry{} : modules_.open(path_);
    }
    if (path_.empty() && request.form != Form::blank) {
      modules_.diagnostics().warn("--obj", "is needed for a request that names no file");
    }
    reply(request, opened_.module.get(), out);
  }

  void answer_lines(std::string_view lines, Text& out) {
    std::vector<SymbolRequest> group;
    while (!lines.empty()) {
      for (group.clear(); !lines.empty() && group.size() < Symbolizer::prefetch_group;) {
        group.push_back(parse(take_line(lines)));
        if (group.back().form == Form::blank && !options_.answers_blank_lines) group.pop_back();
      }
      prefetch(group);
      for (const SymbolRequest& request : group) {
        answer(request, out);
        if (is_json()) out << '\n';
      }
    }
  }

 private:
  bool is_json() const { return options_.reply.style == ReplyOptions::Style::json; }

  // Bets that the requests are addresses in the module of the last one.
  void prefetch(std::span<const SymbolRequest> requests) const {
    if (!opened_.module) return;
    std::array<Rva, Symbolizer::prefetch_group> addresses;
    std::ranges::transform(requests, addresses.begin(), [&](const SymbolRequest& request) {
      return Rva(request.number - base_of(request.number, opened_.module->image()));
    });
    opened_.module->symbolizer().prefetch(std::span(addresses).first(requests.size()));
  }

  void reply(const SymbolRequest& request, const SymbolModule* module, Text& out) {
    const bool needs_code = request.form == Form::address && module != nullptr;
    const SymbolModule* code = needs_code ? module->expect_code() : nullptr;
    const bool has_code = code != nullptr;
    if (has_code) module = code;
    const Image* image = module != nullptr ? &module->image() : nullptr;
    const uint64_t base = has_code ? base_of(request.number, *image) : 0;
    const Rva address(request.number - base);
    ReplyWriter writer(options_.reply, image, base, out);
    if (is_json() && module == nullptr && request.form != Form::blank) {
      return writer.error(request, path_.empty() ? "no module is named" : opened_.error);
    }
    if (request.subject == SymbolRequest::Subject::frame) return writer.frame(request);
    if (request.subject == SymbolRequest::Subject::data) {
      return writer.data(request, has_code ? image->target_at(address).name : "");
    }
    if (request.form == Form::name && module != nullptr) {
      const std::vector<Symbolized> answers = look_up_name(request, *module);
      const SymbolModule* native = answers.empty() ? module->native_part() : nullptr;
      if (native == nullptr) return writer.named_code(request, answers);
      return ReplyWriter(options_.reply, &native->image(), base, out)
          .named_code(request, look_up_name(request, *native));
    }
    if (has_code) {
      const bool is_known = module->symbolizer().at_address(address, answer_);
      if (const SymbolModule* native = is_known ? nullptr : module->native_part_at(address)) {
        native->symbolizer().at_address(address, answer_);
        return ReplyWriter(options_.reply, &native->image(), base, out).code(request, answer_);
      }
    } else if (request.form == Form::token && module != nullptr) {
      module->symbolizer().at_bytecode(request.number, request.offset, answer_);
    } else {
      answer_.clear();
    }
    writer.code(request, answer_);
  }

  uint64_t base_of(uint64_t address, const Image& image) const {
    using High = SymbolizeOptions::HighAddress;
    const uint64_t preferred = image.identity().preferred_base;
    address -= options_.load_address;
    const bool includes_base =
        preferred != 0 && address >= preferred && options_.high_address != High::relative &&
        (options_.high_address == High::includes_base || image.bytes_from(Rva(address)).empty());
    return options_.load_address + (includes_base ? preferred : 0);
  }

  static std::vector<Symbolized> look_up_name(const SymbolRequest& request,
                                              const SymbolModule& module) {
    const std::vector<uint32_t> matches = module.find(request.name, MethodNames::Scope::bodies);
    // An answer points into itself, so these must not move.
    std::vector<Symbolized> answers(matches.size());
    size_t count = 0;
    for (const uint32_t index : matches) {
      const Method& method = module.image().methods()[index];
      if (request.offset >= method.code_length()) continue;
      count += module.symbolizer().at_address(method.address_at(request.offset), answers[count]);
    }
    answers.resize(count);
    return answers;
  }

  const SymbolizeOptions& options_;
  ModuleCache& modules_;
  std::string path_;
  ModuleCache::Entry opened_;
  Symbolized answer_;
};

// Cuts text at line ends into pieces that are each worth handing to a thread.
std::vector<std::string_view> split_into_batches(std::string_view text) {
  constexpr size_t batch_bytes = 8 << 10;
  std::vector<std::string_view> batches;
  while (!text.empty()) {
    const size_t size = std::min(text.find('\n', batch_bytes), text.size() - 1) + 1;
    batches.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return batches;
}

}  // namespace

void answer_arguments(std::span<const std::string> requests, const SymbolizeOptions& options,
                      ModuleCache& modules, Output& output) {
  const bool is_json = options.reply.style == ReplyOptions::Style::json;
  const bool is_array = is_json && options.json_array;
  Responder responder(options, modules);
  Text out;
  for (const std::string& request : requests) {
    if (is_array) out << (&request == requests.data() ? '[' : ',');
    responder.answer(responder.parse(request), out);
    if (is_json && !is_array) out << '\n';
  }
  if (is_array) out << "]\n";
  output.write(out.view());
}

void answer_stream(LineReader& input, const SymbolizeOptions& options, ModuleCache& modules,
                   Output& output) {
  bool inside_line = false;
  while (const std::optional<LineReader::Block> block = input.next()) {
    const bool is_answered = std::exchange(inside_line, !block->text.ends_with('\n'));
    if (is_answered) continue;
    const std::vector<std::string_view> batches =
        split_into_batches(block->overlong ? unreadable_request : block->text);
    print_in_order(batches.size(), 1, options.jobs, output, [&]() -> ItemPrinter {
      return [&, responder = std::make_shared<Responder>(options, modules)](size_t at, Text& out) {
        responder->answer_lines(batches[at], out);
      };
    });
  }
}

}  // namespace aotscope
