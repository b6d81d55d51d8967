#include "tasks/trace.h"

#include <climits>

#include <llvm/ADT/StringRef.h>

#include "isa/decoder.h"

namespace aotscope {
namespace {

using Kind = LoggedFrame::Kind;
using Position = LoggedFrame::Position;
using Scope = MethodNames::Scope;

// The address of the code at an offset in the image's file. An image's methods lie in one or two
// segments, so the first or the last one shows how offsets and addresses differ.
std::optional<Rva> address_of_file_offset(const Image& image, uint64_t offset) {
  const std::span<const Method> methods = image.methods();
  if (methods.empty()) return std::nullopt;
  for (const Rva known : {methods.front().address, methods.back().address}) {
    const Rva address = known + (offset - image.bytes_from(known).file_offset());
    const Bytes code = image.bytes_from(address);
    if (!code.empty() && code.file_offset() == offset) return address;
  }
  return std::nullopt;
}

bool has_mvid(const Image& image, std::string_view logged) {
  std::string digits = llvm::StringRef(logged).lower();
  std::erase(digits, '-');
  const std::optional<Guid> mvid = image.definitions().mvid;
  return mvid && mvid->digits() == digits;
}

bool has_same_lines(const TracedFrame::Candidate& one, const TracedFrame::Candidate& other) {
  return std::ranges::equal(one, other, [](const TracedPlace& a, const TracedPlace& b) {
    return a.file == b.file && a.line == b.line;
  });
}

}  // namespace

Tracer::Tracer(TraceModules::Sources sources, Environment environment)
    : log_(sources.log),
      diagnostics_(environment.diagnostics),
      modules_(std::move(sources), environment) {}

Tracer::~Tracer() = default;

const TracedFrame& Tracer::look_up(const LoggedFrame& logged) {
  LoggedFrame frame = logged;
  place_in_file(frame);
  // Logs repeat a few frames very often.
  constexpr size_t most_known_bytes = 32 << 20;
  if (known_bytes_ > most_known_bytes) {
    known_.clear();
    known_bytes_ = 0;
  }
  Text key;
  key << static_cast<char>(frame.kind) << static_cast<char>(frame.position) << frame.offset << '\n'
      << frame.token.value_or(0);
  for (const auto part : {frame.module, frame.method, frame.mvid, frame.build_id})
    key << '\n' << part;
  const auto [known, is_new] = known_.try_emplace(key.str());
  TracedFrame& traced = known->second;
  if (!is_new) return traced;

  diagnostics_.attempt(log_, [&] {
    if (frame.kind == Kind::address || frame.kind == Kind::file_offset) by_address(frame, traced);
    if (frame.kind == Kind::method_offset) by_code_offset(frame, traced);
    if (frame.kind == Kind::il_offset) by_il_offset(frame, traced);
  });
  known_bytes_ += sizeof *known + key.size();
  for (const TracedFrame::Candidate& candidate : traced.candidates) {
    for (const TracedPlace& at : candidate)
      known_bytes_ += sizeof at + at.name.size() + at.file.size();
  }
  return traced;
}

void Tracer::note(const LoggedMapping& mapping) {
  constexpr size_t most_files = 1 << 14;
  constexpr size_t most_for_one_file = 256;
  if (mapping.path.size() > PATH_MAX) return;
  if (mappings_.size() >= most_files) mappings_.clear();
  std::deque<Mapping>& ranges = mappings_[std::string(mapping.path)];
  ranges.push_front({mapping.start, mapping.size, mapping.file_offset});
  if (ranges.size() > most_for_one_file) ranges.pop_back();
}

void Tracer::place_in_file(LoggedFrame& frame) const {
  // Some versions of perf give process addresses in call chains too.
  const bool is_beyond_file = frame.kind == Kind::file_offset && frame.offset > UINT32_MAX;
  if (frame.kind != Kind::process_address && !is_beyond_file) return;
  if (const auto ranges = mappings_.find(frame.module); ranges != mappings_.end()) {
    for (const Mapping& range : ranges->second) {
      if (frame.offset - range.start >= range.size) continue;
      frame.offset += range.file_offset - range.start;
      frame.kind = Kind::file_offset;
      return;
    }
  }
  if (frame.kind == Kind::process_address && has_module_extension(frame.module)) {
    diagnostics_.warn(log_, "samples without call chains need 'perf script --show-mmap-events'");
  }
}

void Tracer::by_address(const LoggedFrame& frame, TracedFrame& out) {
  const TraceModules::Pointer module =
      modules_.named(frame.module, frame.build_id, frame.position == Position::after_call);
  if (!module) return;
  const auto look_in = [&](const SymbolModule& file, Rva address) {
    const SymbolModule* native = file.native_part_at(address);
    const SymbolModule& in = native != nullptr ? *native : file;
    const bool is_return =
        frame.position == Position::after_call ||
        (frame.position == Position::unknown && follows_call(in.image(), address));
    if (in.symbolizer().at_address(is_return ? address - 1 : address, answer_)) add_answer(out);
  };
  if (frame.kind == Kind::address) {
    if (module->expect_code()) look_in(*module, Rva(frame.offset));
    return;
  }
  if (const auto address = address_of_file_offset(module->image(), frame.offset)) {
    return look_in(*module, *address);
  }
  // A bundle is mapped as one file.
  for (const TraceModules::Pointer& member : module->members()) {
    if (const auto address = address_of_file_offset(member->image(), frame.offset)) {
      return look_in(*member, *address);
    }
  }
}

void Tracer::by_code_offset(const LoggedFrame& frame, TracedFrame& out) {
  bool is_named = false;
  for (const TraceModules::Pointer& module : modules_.all()) {
    const Image& image = module->image();
    if (image.identity().bytecode != Bytecode::none) continue;
    for (const uint32_t index : module->find(frame.method, Scope::bodies)) {
      is_named = true;
      // The runtime adds 1 to a faulting instruction's address, so that every frame steps back.
      const uint64_t offset = std::max<uint64_t>(frame.offset, 1) - 1;
      const Method& method = image.methods()[index];
      if (offset >= method.code_length()) continue;
      if (module->symbolizer().at_address(method.address_at(offset), answer_)) add_answer(out);
    }
  }
  if (!is_named) by_il_offset(frame, out);
}

void Tracer::by_il_offset(const LoggedFrame& frame, TracedFrame& out) {
  if (frame.offset > UINT32_MAX) return;
  for (const TraceModules::Pointer& module : assemblies_for(frame)) {
    const std::vector<uint32_t> tokens =
        frame.token ? std::vector{*frame.token} : module->find(frame.method, Scope::definitions);
    for (const uint32_t token : tokens) {
      if (!module->symbolizer().at_bytecode(token, frame.offset, answer_)) continue;
      if (!frame.token || may_be_same_method(frame.method, answer_.frames[0].name)) {
        add_answer(out);
      } else {
        diagnostics_.warn(module->image().identity().path,
                          "is of another build: a token in the log names another method in it");
      }
    }
  }
}

std::vector<TraceModules::Pointer> Tracer::assemblies_for(const LoggedFrame& frame) {
  std::vector<TraceModules::Pointer> modules;
  if (!frame.module.empty()) {
    if (auto module = modules_.named(frame.module, {}, true)) modules.push_back(std::move(module));
  } else if (modules = modules_.all(); modules.empty()) {
    diagnostics_.warn(log_, "frames that name no file need --obj or --symbols");
    return modules;
  }
  std::erase_if(modules, [&](const TraceModules::Pointer& module) {
    const Image& image = module->image();
    bool fits = false;
    diagnostics_.attempt(image.identity().path, [&] {
      fits = image.identity().bytecode == Bytecode::il &&
             (frame.mvid.empty() || has_mvid(image, frame.mvid));
    });
    return !fits;
  });
  if (modules.empty() && !frame.mvid.empty()) {
    diagnostics_.warn(log_, format("no given assembly has the MVID {}", frame.mvid));
  }
  return modules;
}

// A log seldom says which of its addresses are return addresses, but the code does.
bool Tracer::follows_call(const Image& image, Rva address) {
  const std::optional<Method> method = image.method_at(address - 1);
  if (!method) return false;
  const bool is_cold = (address - 1).within(method->cold_address, method->cold_size);
  const Rva start = is_cold ? method->cold_address : method->address;
  const Bytes code = image.bytes_from(start).clipped(0, is_cold ? method->cold_size : method->size);
  const InstructionSet set = method->a32 ? InstructionSet::a32 : image.cpu().instruction_set;
  std::unique_ptr<Decoder>& decoder = decoders_[set];
  if (!decoder) decoder = std::make_unique<Decoder>(set);
  decoder->trim();
  size_t offset = 0;
  bool is_call = false;
  while (offset < address - start && offset < code.size()) {
    const Instruction instruction = decoder->decode(code, offset, start + offset);
    is_call = instruction->flow == Flow::call;
    offset += instruction->size;
  }
  return is_call && offset == address - start;
}

void Tracer::add_answer(TracedFrame& out) const {
  constexpr size_t most_listed = 8;
  TracedFrame::Candidate candidate;
  for (const SymbolFrame& frame : answer_.frames) {
    const SourceSpan& span = frame.span;
    candidate.push_back(
        {std::string(frame.name), span.file ? span.file->path : "", span.line, span.column});
  }
  const auto is_known = [&](const auto& other) {
    return has_same_lines(candidate, other) &&
           (candidate.back().line != 0 || candidate.back().name == other.back().name);
  };
  if (std::ranges::any_of(out.candidates, is_known)) return;
  if (out.candidates.size() < most_listed) {
    out.candidates.push_back(std::move(candidate));
  } else {
    ++out.unlisted;
  }
}

}  // namespace aotscope
