#include "tasks/verify/method_checker.h"

#include <algorithm>

namespace aotscope {
namespace {

// Up to .NET 8 the compiler records a safepoint after a tail call, as after any call.
bool may_be_tail_call(Instruction instruction, const Method& method) {
  if (instruction->flow != Flow::jump || instruction->conditional) return false;
  return instruction->hole != Hole::destination ||
         method.offset_of(Rva(instruction.value)).value_or(0) == 0;
}

// An ELF linker replaces `lea rdi, [variable]; call __tls_get_addr` with `mov rax, fs:[0]; lea`,
// after the compiler has written its tables, which may name any of the old boundaries.
constexpr uint32_t tls_access_size = 16;

bool starts_relaxed_tls_access(Instruction instruction) {
  return instruction->base == fs_segment && instruction.value == 0 && instruction->size == 9;
}

}  // namespace

void MethodChecker::check(const Image& image, const Method& method, std::vector<Fault>& faults) {
  image_ = &image;
  method_ = &method;
  faults_ = &faults;
  first_fault_ = faults.size();
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (const Error& error) {
      report("unreadable", 0, error.what());
    }
  };

  // Every other rule needs to know where the instructions are.
  bool decoded = false;
  attempt([&] {
    image.layout(method, layout_);
    if (!check_parts()) return;
    image.code_at(method.address, method.size);
    image.code_at(method.cold_address, method.cold_size);
    decoder().trim();
    instructions_.clear();
    marks_.assign(size_t{method.code_length()} + 1, 0);
    if (image.identity().bytecode == Bytecode::dex) mark_inline_data();
    for (const CodePart& part : layout_.parts) decode_part(part);
    decoded = true;
  });
  if (!decoded) return;
  for (const auto rule : {&MethodChecker::check_layout, &MethodChecker::check_gc_map,
                          &MethodChecker::check_bounds, &MethodChecker::check_variables,
                          &MethodChecker::check_clauses, &MethodChecker::check_unwind_rules}) {
    attempt([&] { (this->*rule)(); });
  }
}

void MethodChecker::report(std::string_view rule, uint32_t offset, std::string message) {
  const auto earlier = std::span(*faults_).subspan(first_fault_);
  if (std::ranges::find(earlier, rule, &Fault::rule) != earlier.end()) return;
  faults_->push_back({rule, method_->address_at(offset), *method_, std::move(message)});
}

void MethodChecker::require_boundary(std::string_view rule, uint32_t offset,
                                     std::string_view what) {
  if (has(offset, boundary)) [[likely]] {
    return;
  }
  report(rule, offset,
         format("{} {}", what,
                offset < marks_.size() ? "inside an instruction" : "past the end of the code"));
}

void MethodChecker::require_range(std::string_view rule, OffsetRange range, std::string_view what) {
  if (range.start > range.end) {
    report(rule, range.start, format("{} ends before it starts", what));
  } else if (!has(range.start, boundary)) {
    require_boundary(rule, range.start, format("{} starts", what));
  } else if (!has(range.end, boundary)) {
    require_boundary(rule, range.end, format("{} ends", what));
  }
}

Decoder& MethodChecker::decoder() {
  const InstructionSet set = method_->a32 ? InstructionSet::a32 : image_->cpu().instruction_set;
  std::unique_ptr<Decoder>& decoder = decoders_.at(static_cast<size_t>(set));
  if (!decoder) decoder = std::make_unique<Decoder>(set);
  return *decoder;
}

// ART puts switch tables and constants inside a method, where only following values finds them, and
// may count the zeros that pad its end.
void MethodChecker::mark_inline_data() {
  if (!lister_) lister_ = std::make_unique<Lister>(*image_, unused_diagnostics_);
  const Listing& listing = lister_->list_code(*method_);
  for (const ListingLine& line : listing.lines) {
    if (line.is_data) mark(line.offset, line.instruction->size, literal);
  }
  const auto end = static_cast<uint32_t>(listing.hot_code.chars().find_last_not_of('\0') + 1);
  mark(end, method_->size - end, literal);
}

void MethodChecker::decode_part(const CodePart& part) {
  const auto [start, end] = part.range;
  const Rva address = method_->address_at(start);
  const Bytes code = image_->code_at(address, end - start);
  Decoder& reader = decoder();
  for (uint32_t offset = start; offset < end;) {
    marks_[offset] |= boundary;
    if (has(offset, literal)) {
      ++offset;
      continue;
    }
    const Instruction instruction = reader.decode(code, offset - start, address + (offset - start));
    if (instruction->flow == Flow::undecoded) {
      report("instruction", offset, "these bytes are no instruction, or the code ends inside one");
    }
    instructions_.push_back({offset, instruction});
    if (starts_relaxed_tls_access(instruction)) mark(offset, tls_access_size, boundary);
    offset = std::min(offset + instruction->size, end);
    if (instruction->flow == Flow::call || may_be_tail_call(instruction, *method_)) {
      marks_[offset] |= after_call;
    }
    // A constant that the code loads from among its own instructions is not one of them.
    if (instruction->base == pc_register && instruction->uses_memory()) {
      if (const auto at = method_->offset_of(Rva(instruction.value)))
        mark(*at, instruction->width, literal);
    }
  }
  marks_[end] |= boundary;
}

void MethodChecker::mark(uint32_t offset, uint32_t size, Mark what) {
  const size_t end = std::min(size_t{offset} + size, marks_.size());
  for (size_t at = offset; at < end; ++at) marks_[at] |= what;
}

bool MethodChecker::check_parts() {
  uint32_t covered = 0;
  for (const CodePart& part : layout_.parts) {
    if (part.range.start != covered || part.range.end <= covered) {
      report("code-length", covered, "a part of the method does not start where the last one ends");
      return false;
    }
    covered = part.range.end;
  }
  if (covered == method_->code_length()) return true;
  report("code-length", 0,
         format("the method has {} bytes, but its unwind data covers {}", method_->code_length(),
                covered));
  return false;
}

void MethodChecker::check_layout() {
  for (const CodePart& part : layout_.parts) {
    require_boundary("prolog", part.range.start + part.prolog_size, "the prolog ends");
  }
  for (const OffsetRange epilog : layout_.epilogs) require_range("epilog", epilog, "an epilog");
}

void MethodChecker::check_gc_map() {
  if (!image_->gc_map(*method_, gc_map_)) return;
  if (gc_map_.code_length != method_->code_length()) {
    report("code-length", 0,
           format("the method has {} bytes, but its GC info says {}", method_->code_length(),
                  gc_map_.code_length));
  }
  for (const LivePoint& safepoint : gc_map_.safepoints) {
    if (!gc_map_.stack_maps.empty()) {
      // ART also stops at loads that check for null or for a request to suspend, and at handlers.
      require_boundary("safepoint", safepoint.offset, "a stack map is");
    } else if (!has(safepoint.offset, after_call)) {
      report("safepoint", safepoint.offset, "a safepoint does not follow a call");
    }
  }
  for (const InterruptibleRange& interruptible : gc_map_.ranges) {
    OffsetRange range = interruptible.range;
    // x86 may be stopped at the first offset of an epilog, but at no later one.
    if (image_->cpu().arch == Arch::x86 &&
        std::ranges::binary_search(layout_.epilogs, range.end - 1, {}, &OffsetRange::start)) {
      --range.end;
    }
    require_range("gc-range", range, "an interruptible range");
  }
  for (const LivePoint& change : gc_map_.changes) {
    // The compiler counts the prefix that starts an ELF thread-local access as an instruction. A
    // linker keeps that `lea`, or puts a load of the thread pointer in its place.
    if (image_->cpu().arch == Arch::x64 && change.offset > 0) {
      const auto code = image_->bytes_from(method_->address_at(change.offset - 1)).chars();
      if (code.starts_with("\x66\x48\x8d\x3d") || code.starts_with("\x64\x48\x8b\x04\x25"))
        continue;
    }
    require_boundary("gc-range", change.offset, "the live set changes");
  }
}

void MethodChecker::check_bounds() {
  image_->bounds(*method_, bounds_);
  for (const Bound& bound : bounds_) require_boundary("bound", bound.offset, "a bound is");
}

void MethodChecker::check_variables() {
  image_->unnamed_variables(*method_, variables_);
  for (const Variable& variable : variables_) {
    OffsetRange range = variable.range;
    // .NET gives one byte to an argument whose range would be empty, so that a debugger shows it.
    if (variable.kind != Variable::Kind::local && range.end == range.start + 1) --range.end;
    require_range("variable", range, "a variable's range");
  }
}

void MethodChecker::check_clauses() {
  image_->clauses(*method_, clauses_);
  for (const Clause& clause : clauses_) {
    require_range("clause", clause.protected_range, "a protected range");
    require_range("clause", clause.handler, "a handler");
    if (clause.kind == Clause::Kind::filter) {
      require_boundary("clause", clause.filter_start, "a filter starts");
    }
  }
}

void MethodChecker::check_unwind_rules() {
  if (!image_->unwind_table(*method_, unwind_)) return;
  for (const UnwindRow& row : unwind_.rows) {
    require_boundary("unwind", row.offset, "the unwind rules change");
  }
  const Os os = image_->identity().os.value_or(Os::linux_os);
  std::span<const PlacedInstruction> rest = instructions_;
  for (const CodePart& part : layout_.parts) {
    const auto end = std::ranges::lower_bound(rest, part.range.end, {}, &PlacedInstruction::offset);
    if (auto fault =
            check_frame({image_->cpu(), os, part, layout_, {rest.begin(), end}, unwind_})) {
      report("unwind", fault->offset, std::move(fault->message));
    }
    rest = {end, rest.end()};
  }
}

}  // namespace aotscope
