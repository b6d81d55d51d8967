#include "views/report/report.h"

#include "base/escape.h"
#include "base/input.h"
#include "tasks/diff.h"
#include "tasks/size.h"
#include "views/report/code.h"
#include "views/report/page.h"
#include "views/stack_view.h"

namespace aotscope {
namespace {

// A browser obeys direction overrides as a terminal does, so names are escaped for it too.
void write_name(std::string_view name, Text& out) {
  Text printable;
  printable << Printable{name};
  out << JsonString{printable.view()};
}

void write_heading(std::string_view path, std::vector<std::string_view> facts, Text& out) {
  std::erase(facts, "");
  write_name(file_name(path), out << R"("title":)");
  write_array(facts, out << R"(,"facts":)", [&](std::string_view fact) { write_name(fact, out); });
}

// Parts divide only what belongs to no method.
constexpr SizeLevel map_levels[] = {SizeLevel::assembly, SizeLevel::name_space, SizeLevel::type,
                                    SizeLevel::method, SizeLevel::part};

void write_tree(const SizeNode& node, size_t depth, const MethodTable& methods, Text& out) {
  if (node.bodies > 0 && depth > 0 && map_levels[depth - 1] == SizeLevel::method) {
    // Methods of one name are one node, which opens the first. That one links to the others.
    const std::optional<uint32_t> number = node.method != nullptr
                                               ? methods.number_of(*node.image, *node.method)
                                               : methods.first_named(node.name);
    if (number) {
      out << '[' << *number << ',' << node.bytes << ']';
      return;
    }
  }
  write_name(node.name, out << '[');
  out << ',' << node.bytes;
  if (!node.children.empty()) {
    write_array(node.children, out << ',',
                [&](const SizeNode& child) { write_tree(child, depth + 1, methods, out); });
  }
  out << ']';
}

void write_comparison(const FileDiff& diff, const MethodTable& methods, Text& out) {
  out << R"({"oldBytes":)" << diff.old_size << R"(,"newBytes":)" << diff.new_size;
  write_name(diff.why_by_size, out << R"(,"whyBySize":)");
  write_array(diff.changes, out << R"(,"changes":)", [&](const MethodChange& change) {
    write_name(change.name, out << '[');
    out << R"(,")" << change_names[static_cast<size_t>(change.change)] << R"(",)"
        << change.before.size() << ',' << change.after.size();
    if (const MethodVersion& after = change.after; after.method != nullptr) {
      if (const auto number = methods.number_of(*after.image, *after.method)) out << ',' << *number;
    }
    out << ']';
  });
  out << '}';
}

Text make_index(const Image& image, const MethodTable& methods, const FileDiff* diff, unsigned jobs,
                Diagnostics& diagnostics) {
  const Identity& identity = image.identity();
  Text out;
  write_heading(identity.path,
                {identity.kind, identity.os ? os_name(*identity.os) : "",
                 identity.cpu != nullptr ? identity.cpu->name : "",
                 identity.format_version.empty() ? "" : "format " + identity.format_version},
                out);
  write_array(methods.entries(), out << R"(,"names":)",
              [&](const MethodTable::Entry& entry) { write_name(entry.name, out); });
  write_array(methods.entries(), out << R"(,"sizes":)",
              [&](const MethodTable::Entry& entry) { out << entry.method->code_length(); });
  diagnostics.attempt(identity.path, [&] {
    const SizeNode root = measure_size(image, map_levels, diagnostics, jobs);
    write_tree(root, 0, methods, out << R"(,"tree":)");
  });
  if (diff != nullptr) write_comparison(*diff, methods, out << R"(,"comparison":)");
  return out;
}

// Each line is a sign, both addresses and the text.
void write_change(const MethodChange& change, Diagnostics& diagnostics, Text& out) {
  constexpr size_t address_width = 9;
  for (const DiffLine& line : diff_listings(change, diagnostics)) {
    out << " -+"[static_cast<size_t>(line.side)] << ' ' << page_palette.dim;
    for (const Rva address : {line.old_address, line.new_address}) {
      const size_t end = out.size() + address_width;
      if (address) out << HexDigits{address.value} << ' ';
      out.pad_to(end);
    }
    out << page_palette.reset << Printable{line.text} << '\n';
  }
}

std::vector<std::vector<uint32_t>> find_callers(const std::vector<std::vector<uint32_t>>& callees) {
  std::vector<std::vector<uint32_t>> callers(callees.size());
  for (uint32_t caller = 0; caller < callees.size(); ++caller) {
    for (const uint32_t callee : callees[caller]) {
      std::vector<uint32_t>& known = callers[callee];
      if (known.empty() || known.back() != caller) known.push_back(caller);
    }
  }
  return callers;
}

}  // namespace

void print_image_report(const std::shared_ptr<const Image>& image, const FileDiff* diff,
                        const ReportOptions& options, Diagnostics& diagnostics, Output& output) {
  const MethodTable methods(image, diagnostics);
  write_page(make_index(*image, methods, diff, options.jobs, diagnostics).view(), output);

  const size_t count = methods.entries().size();
  const size_t changes = diff != nullptr && diff->why_by_size.empty() ? diff->changes.size() : 0;
  size_t done = 0;
  const auto advance = [&](size_t records) { options.progress(done += records, changes + count); };

  const ItemPrinter print_change = [&](size_t number, Text& out) {
    diagnostics.attempt(image->identity().path,
                        [&] { write_change(diff->changes[number], diagnostics, out); });
  };
  write_series({"change", changes, [&] { return print_change; }, advance}, options.jobs, output);

  std::vector<std::vector<uint32_t>> callees(count);
  const auto make_printer = [&] { return make_code_printer(methods, diagnostics, callees); };
  write_series({"code", count, make_printer, advance}, options.jobs, output);

  const ItemPrinter print_callers = [callers = find_callers(callees)](size_t number, Text& out) {
    write_numbers(callers[number], out);
  };
  write_series({"callers", count, [&] { return std::cref(print_callers); }, {}}, options.jobs,
               output);
}

void print_stack_report(const Stacks& stacks, Output& output) {
  const Process& process = *stacks.process;
  StringOutput text;
  print_stacks_text(stacks, false, page_palette, text);
  Text index;
  write_heading(process.path,
                {process.kind, os_name(process.os), process.cpu->name, stacks.runtime}, index);
  index << R"(,"stacks":)" << JsonString{text.contents};
  write_page(index.view(), output);
}

}  // namespace aotscope
