#include "tasks/trace.h"

#include <llvm/ADT/StringRef.h>

#include "isa/decoder.h"
#include "open/native_part.h"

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

// The part of a file that holds the code at an offset in it, and that code's address there.
std::pair<const SymbolModule*, Rva> code_at_file_offset(const SymbolModule& file, uint64_t offset) {
  const SymbolModule* own = file.code();
  const auto address = own != nullptr ? address_of_file_offset(own->image(), offset) : std::nullopt;
  if (address && (own == &file || own->image().method_at(*address))) return {own, *address};
  // A bundle is mapped as one file.
  for (const TraceModules::Pointer& member : file.members()) {
    if (const auto inside = address_of_file_offset(member->image(), offset))
      return {member.get(), *inside};
  }
  return {};
}

bool has_mvid(const Image& image, std::string_view logged) {
  std::string digits = llvm::StringRef(logged).lower();
  std::erase(digits, '-');
  const std::optional<Guid> mvid = image.definitions().mvid;
  return mvid && mvid->digits() == digits;
}

// Every app's code is in a base.odex, and most have no build id. But the folder is named for the
// CPU, and the log may say how far into its method a frame is.
bool agrees_with_log(const LoggedFrame& frame, const Cpu& cpu, uint64_t into_method) {
  constexpr std::array<llvm::StringRef, 4> by_arch = {"x86_64", "x86", "arm64", "arm"};
  const llvm::StringRef folder = llvm::StringRef(frame.module).rsplit('/').first.rsplit('/').second;
  const auto* const named = std::ranges::find(by_arch, folder);
  if (named != by_arch.end() && static_cast<Arch>(named - by_arch.begin()) != cpu.arch)
    return false;
  // Either address may have had a Thumb bit.
  const uint64_t slack = cpu.arch == Arch::arm ? 1 : 0;
  return !frame.into_function || *frame.into_function + slack - into_method <= 2 * slack;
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
  const bool is_from_base_address =
      frame.kind == Kind::address && frame.position == Position::after_call;
  if (is_from_base_address && !std::exchange(has_only_code_offsets_, true)) known_.clear();
  // Logs repeat a few frames very often.
  constexpr size_t most_known_bytes = 32 << 20;
  if (known_bytes_ > most_known_bytes) {
    known_.clear();
    known_bytes_ = 0;
  }
  Text key;
  key << static_cast<char>(frame.kind) << static_cast<char>(frame.position) << frame.offset << '\n'
      << frame.token.value_or(0) << '\n'
      << frame.into_function.value_or(UINT32_MAX);
  for (const auto part : {frame.module, frame.method, frame.mvid, frame.build_id})
    key << '\n' << part;
  const auto [known, is_new] = known_.try_emplace(key.str());
  TracedFrame& traced = known->second;
  if (!is_new) return traced;

  bodies_.clear();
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

void Tracer::place_in_file(LoggedFrame& frame) const {
  // Some versions of perf give process addresses in call chains too.
  const bool is_beyond_file = frame.kind == Kind::file_offset && frame.offset > UINT32_MAX;
  if (frame.kind != Kind::process_address && !is_beyond_file) return;
  if (const std::optional<uint64_t> offset = mappings_.file_offset(frame.module, frame.offset)) {
    frame.offset = *offset;
    frame.kind = Kind::file_offset;
  } else if (mappings_.has_file(frame.module)) {
    diagnostics_.warn(
        log_, "a sample has no mapping that is surely its process's; try 'perf script -F +pid'");
  } else if (frame.kind == Kind::process_address && has_module_extension(frame.module)) {
    diagnostics_.warn(log_, "samples without call chains need 'perf script --show-mmap-events'");
  }
}

void Tracer::by_address(const LoggedFrame& frame, TracedFrame& out) {
  const std::vector<TraceModules::Pointer> files = modules_.named_by(frame);
  bool is_unknown_in_one = false;
  for (const TraceModules::Pointer& file : files) {
    if (!look_in(*file, frame)) {
      is_unknown_in_one = true;
    } else if (files.size() == 1) {
      add_answer(out);
    } else {
      add_answer(out, format("{} {} {}", file->image().build_ids().code_id,
                             answer_.method->address.value, answer_.method->size));
    }
  }
  // The log may be of the build that has no method there.
  if (is_unknown_in_one && !out.candidates.empty()) out.candidates.push_back({TracedPlace{}});
}

bool Tracer::look_in(const SymbolModule& file, const LoggedFrame& frame) {
  auto [module, address] = frame.kind == Kind::address
                               ? std::pair(file.expect_code(), Rva(frame.offset))
                               : code_at_file_offset(file, frame.offset);
  if (module == nullptr) return false;
  if (const SymbolModule* native = module->native_part_at(address)) module = native;
  const bool is_return =
      frame.position == Position::after_call ||
      (frame.position == Position::unknown && follows_call(module->image(), address));
  if (!module->symbolizer().at_address(is_return ? address - 1 : address, answer_)) return false;
  if (module->image().identity().bytecode != Bytecode::dex ||
      agrees_with_log(frame, module->image().cpu(), address - answer_.method->address)) {
    return true;
  }
  diagnostics_.warn(
      module->image().identity().path,
      format("is not the log's {}: it is of another app, build or CPU", frame.module));
  return false;
}

void Tracer::by_code_offset(const LoggedFrame& frame, TracedFrame& out) {
  bool is_named = false;
  for (const TraceModules::Pointer& module : modules_.all()) {
    const Image& image = module->image();
    if (image.identity().bytecode != Bytecode::none) continue;
    // Managed code that was linked with its runtime, and has no bytecode.
    has_only_code_offsets_ |= has_native_part(image) && image.identity().why_no_code.empty();
    for (const uint32_t index : module->find(frame.method, Scope::bodies)) {
      is_named = true;
      // The runtime adds 1 to a faulting instruction's address, so that every frame steps back.
      const uint64_t offset = std::max<uint64_t>(frame.offset, 1) - 1;
      const Method& method = image.methods()[index];
      if (offset >= method.code_length()) continue;
      if (module->symbolizer().at_address(method.address_at(offset), answer_)) add_answer(out);
    }
  }
  if (is_named || has_only_code_offsets_) return;
  out.assumes_il = true;
  by_il_offset(frame, out);
}

void Tracer::by_il_offset(const LoggedFrame& frame, TracedFrame& out) {
  if (frame.offset > UINT32_MAX) return;
  for (const TraceModules::Pointer& module : assemblies_for(frame)) {
    const std::vector<uint32_t> tokens =
        frame.token ? std::vector{*frame.token} : module->find(frame.method, Scope::definitions);
    for (const uint32_t token : tokens) {
      if (!module->symbolizer().at_bytecode(token, frame.offset, answer_)) continue;
      if (!frame.token || frame.method.empty() ||
          may_be_same_method(frame.method, answer_.frames[0].name)) {
        add_answer(
            out,
            format("{} {}", module->image().definitions().mvid.value_or(Guid{}).digits(), token));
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
    modules = modules_.named_by(frame);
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

// Copies of one build give the same `body`, if that is set. One that lacks its symbols is no rival
// to one that has them.
void Tracer::add_answer(TracedFrame& out, const std::string& body) {
  constexpr size_t most_listed = 8;
  TracedFrame::Candidate candidate;
  for (const SymbolFrame& frame : answer_.frames) {
    const SourceSpan& span = frame.span;
    candidate.push_back(
        {std::string(frame.name), span.file ? span.file->path : "", span.line, span.column});
  }
  if (const auto copy = std::ranges::find(bodies_, body); !body.empty() && copy != bodies_.end()) {
    if (candidate.back().line == 0) return;
    const auto earlier = out.candidates.begin() + (copy - bodies_.begin());
    if (earlier->back().line == 0) {
      out.candidates.erase(earlier);
      bodies_.erase(copy);
    }
  }
  const auto is_known = [&](const auto& other) {
    return has_same_lines(candidate, other) &&
           (candidate.back().line != 0 || candidate.back().name == other.back().name);
  };
  if (std::ranges::any_of(out.candidates, is_known)) return;
  if (out.candidates.size() < most_listed) {
    out.candidates.push_back(std::move(candidate));
    bodies_.push_back(body);
  } else {
    ++out.unlisted;
  }
}

}  // namespace aotscope
