#include <unordered_map>

#include <llvm/ADT/StringRef.h>

#include "base/escape.h"
#include "base/guid.h"
#include "base/input.h"
#include "container/elf.h"
#include "image/unwind_table.h"
#include "tasks/code_ranges.h"
#include "views/export/formats.h"
#include "views/method_view.h"

// A Breakpad symbol file is text. MODULE names the build, by the id that a minidump has for it.
// FILE numbers the sources. Each FUNC is followed by its lines. STACK CFI INIT gives the unwind
// rules at a function's start as postfix expressions, where "^" reads memory, and each STACK CFI
// after it gives those that change. Addresses are in hexadecimal, from the module's base.

namespace aotscope {
namespace {

std::string_view breakpad_os(std::optional<Os> os) {
  return os == Os::windows ? "windows" : os == Os::macos ? "mac" : "Linux";
}

std::string_view breakpad_cpu(const Cpu& cpu) {
  return cpu.arch == Arch::x64 ? "x86_64" : cpu.name;
}

// A GUID and an age. An ELF build id is cut or padded to a GUID, and then printed as one.
std::string module_id(const Image& image, const BuildIds& ids) {
  if (!ids.debug_id.empty()) return ids.debug_id;
  Guid guid;
  if (const ElfFile* elf = image.elf_file()) {
    std::ranges::copy(elf->build_id().clipped(0, guid.bytes.size()).span(), guid.bytes.begin());
  } else if (ids.code_id.size() == 2 * guid.bytes.size()) {
    return ids.code_id + '0';
  }
  return guid.digits() + '0';
}

void write_module(const ExportJob& job, Text& out) {
  const Identity& identity = job.image.identity();
  const BuildIds ids = job.image.build_ids();
  const std::string id = llvm::StringRef(module_id(job.image, ids)).upper();
  if (id.find_first_not_of('0') == std::string::npos) {
    job.diagnostics.warn(identity.path, "has no build id, so the module's id is all zeros");
  }
  const std::string_view file = file_name(identity.path);
  const std::string_view name = file.substr(file.rfind('!') + 1);
  const bool has_pdb = !ids.debug_id.empty() && !ids.debug_file.empty();
  out << "MODULE " << breakpad_os(identity.os) << ' ' << breakpad_cpu(job.image.cpu()) << ' ' << id
      << ' ' << Printable{has_pdb ? ids.debug_file : name} << '\n';
  if (ids.code_id.empty()) return;
  out << "INFO CODE_ID " << llvm::StringRef(ids.code_id).upper();
  if (has_pdb) out << ' ' << Printable{name};
  out << '\n';
}

class CfiWriter {
 public:
  CfiWriter(const Cpu& cpu, Text& out) : cpu_(cpu), out_(out) {}

  // `start` is the address of the range in the module.
  void write(const UnwindTable& table, const CodeRange& range, uint64_t start) {
    const uint64_t end = uint64_t{range.offset} + range.size;
    const auto offset_of = [&](size_t row) {
      return row < table.rows.size()
                 ? std::clamp<uint64_t>(table.rows[row].offset, range.offset, end)
                 : end;
    };
    // A record covers each run of rows that the format can express.
    for (size_t first = 0, last = 0; first < table.rows.size(); first = last + 1) {
      for (last = first; last < table.rows.size() && can_express(table.rows[last].rules);) ++last;
      const FrameRules* before = nullptr;
      for (size_t row = first; row < last; ++row) {
        if (offset_of(row) == offset_of(row + 1)) continue;
        const size_t line = out_.size();
        out_ << (before == nullptr ? "STACK CFI INIT " : "STACK CFI ")
             << HexDigits{start + offset_of(row) - range.offset};
        if (before == nullptr) out_ << ' ' << HexDigits{offset_of(last) - offset_of(row)};
        if (write_changes(before, table.rows[row].rules)) {
          out_ << '\n';
        } else {
          out_.truncate(line);
        }
        before = &table.rows[row].rules;
      }
    }
  }

 private:
  using Kind = UnwindRule::Kind;

  static bool is_plain(UnwindRule rule) {
    return rule.kind == Kind::value || rule.kind == Kind::memory;
  }

  static bool can_express(const FrameRules& rules) {
    return is_plain(rules.cfa) && is_plain(rules.return_address) &&
           std::ranges::none_of(rules.registers, [](UnwindRule rule) {
             return rule.kind == Kind::expression_value || rule.kind == Kind::expression_memory;
           });
  }

  bool write_changes(const FrameRules* before, const FrameRules& rules) {
    const size_t start = out_.size();
    if (before == nullptr || before->cfa != rules.cfa) write_rule(" .cfa: ", rules.cfa);
    if (before == nullptr || before->return_address != rules.return_address) {
      write_rule(" .ra: ", rules.return_address);
    }
    for (Register number = 0; number < static_cast<Register>(cpu_.registers.size()); ++number) {
      const UnwindRule rule = rules.registers[number];
      const UnwindRule last = before != nullptr ? before->registers[number] : UnwindRule{};
      if (rule == last || (!is_plain(rule) && !is_plain(last))) continue;
      out_ << ' ';
      write_register(number);
      const Register holder = number == cpu_.stack_pointer ? UnwindRule::cfa : number;
      write_rule(": ", is_plain(rule) ? rule : UnwindRule::value(holder));
    }
    return out_.size() != start;
  }

  void write_rule(std::string_view label, UnwindRule rule) {
    out_ << label;
    write_register(rule.base);
    if (rule.offset != 0) out_ << ' ' << rule.offset << " +";
    if (rule.kind == Kind::memory) out_ << " ^";
  }

  void write_register(Register number) {
    if (number == UnwindRule::cfa) {
      out_ << ".cfa";
    } else if (cpu_.arch == Arch::arm64 && number != cpu_.stack_pointer) {
      out_ << 'x' << unsigned{number};
    } else {
      out_ << (cpu_.link_register ? "" : "$") << cpu_.register_name(number);
    }
  }

  const Cpu& cpu_;
  Text& out_;
};

}  // namespace

void export_breakpad(const ExportJob& job) {
  const Image& image = job.image;
  const Rva base = image.elf_file() != nullptr ? image.elf_file()->header_address() : Rva();
  Text head;
  Text functions;
  Text rules;
  write_module(job, head);
  std::unordered_map<const SourceFile*, size_t> numbers;
  Text name;
  std::vector<LineRange> lines;
  UnwindTable table;
  for (const CodeRange& range : code_ranges(image, job.native_part)) {
    name.clear();
    spell_name_or_address(*range.image, *range.method, job.diagnostics, name);
    job.diagnostics.attempt(image.identity().path, [&] {
      if (!range.image->unwind_table(*range.method, table)) return;
      CfiWriter(image.cpu(), rules).write(table, range, range.address - base);
    });
    if (name.empty()) continue;  // native code that only its unwind rules show
    functions << (range.shared ? "FUNC m " : "FUNC ") << HexDigits{range.address - base} << ' '
              << HexDigits{range.size} << " 0 " << Printable{name.view()} << '\n';
    job.diagnostics.attempt(image.identity().path, [&] { line_ranges(range, lines); });
    for (const LineRange& line : lines) {
      const auto [file, is_new] = numbers.try_emplace(line.span.file, numbers.size());
      if (is_new) head << "FILE " << file->second << ' ' << Printable{line.span.file->path} << '\n';
      functions << HexDigits{line.address - base} << ' ' << HexDigits{line.size} << ' '
                << line.span.line << ' ' << file->second << '\n';
    }
  }
  for (const Text* part : {&head, &functions, &rules}) job.output.write(part->view());
}

}  // namespace aotscope
