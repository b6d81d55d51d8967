#include "r2r/bodies.h"

#include "base/limits.h"

namespace aotscope::r2r {

// A funclet has no entry point, but neither has a method whose entry is damaged. The length in the
// GC info tells them apart.
uint32_t Bodies::end_of_funclets(uint32_t main_body) const {
  uint32_t end = main_body + 1;
  const auto may_be_funclet = [&] { return end < functions_.hot_count() && !has_entry(end); };
  if (!may_be_funclet()) return end;
  uint32_t length = UINT32_MAX;
  file_.attempt(
      [&] { length = clr::gc_code_length(functions_.gc_info(main_body), file_.gc_format()); });
  while (may_be_funclet() && functions_.start(end).within(functions_.start(main_body), length))
    ++end;
  return end;
}

uint32_t Bodies::span_of(RuntimeFunctions::Range range) const {
  const Rva start = functions_.start(range.first);
  const Rva last = functions_.start(range.end - 1);
  const Rva end = last + functions_.length(range.end - 1);
  const bool overlaps =
      range.end < functions_.size() && functions_.start(range.end).within(start, end - start);
  if (last < start || end - start > file_.input.bytes.size() || overlaps) {
    throw_damaged("runtime function {}, at {:#x}, runs into other code", range.end - 1, last.value);
  }
  if (file_.memory().segment_at(start) == nullptr) {
    throw_damaged("runtime function {}, at {:#x}, is outside every section", range.first,
                  start.value);
  }
  return static_cast<uint32_t>(end - start);
}

Method Bodies::make(uint32_t id, uint32_t end) const {
  const EntryPoint& entry = entries_[id];
  Method method{.address = functions_.start(entry.function),
                .size = span_of({entry.function, end}),
                .id = id,
                .module = entry.module};
  // Code of another version bubble has only a reference in the manifest, not its own token.
  if (clr::Token::of(entry.token).table == clr::TableId::method_def) method.token = entry.token;
  if (functions_.hot_count() == functions_.size()) return method;
  file_.attempt([&] {
    const RuntimeFunctions::Range cold = functions_.cold_part_of(entry.function);
    if (cold.first == cold.end) return;
    method.cold_size = span_of(cold);
    method.cold_address = functions_.start(cold.first);
  });
  return method;
}

std::vector<Method> Bodies::list() const {
  std::vector<Method> methods;
  methods.reserve(entries_.count());
  uint64_t code_bytes = 0;
  for (uint32_t function = 0; function < functions_.hot_count();) {
    const uint32_t end = end_of_funclets(function);
    file_.attempt([&] {
      uint32_t id = function;
      do {
        const Method method = make(id, end);
        code_bytes += method.code_length();
        if (code_bytes > Limits::code_sharing * file_.input.bytes.size()) {
          throw_damaged("the methods hold far more code than the file does");
        }
        methods.push_back(method);
      } while ((id = entries_[id].next_sharer) != 0);
    });
    function = end;
  }
  return methods;
}

std::optional<Method> Bodies::find(Rva address) const {
  std::optional<uint32_t> holder = functions_.last_from(address);
  if (!holder) return std::nullopt;
  if (*holder >= functions_.hot_count()) holder = functions_.main_body_of_cold(*holder);
  if (*holder >= functions_.hot_count()) throw_damaged("the hot/cold map names no hot function");
  uint32_t main_body = *holder;
  while (main_body > 0 && !has_entry(main_body)) --main_body;
  uint32_t end = end_of_funclets(main_body);
  while (end <= *holder) end = end_of_funclets(main_body = end);
  const Method method = make(main_body, end);
  return method.offset_of(address) ? std::optional(method) : std::nullopt;
}

void Bodies::parts_of(const Method& method, std::vector<FunctionPart>& out) const {
  out.clear();
  const auto add = [&](uint32_t function, CodePart::Kind kind) {
    const Rva start = functions_.start(function);
    const std::optional<uint32_t> offset = method.offset_of(start);
    if (!offset || (!out.empty() && *offset <= out.back().range.start)) return false;
    const uint32_t length = std::min(functions_.length(function), method.code_length() - *offset);
    out.push_back({start, functions_.unwind_data(function), {*offset, *offset + length}, kind});
    return true;
  };
  const uint32_t main_body = entries_[method.id].function;
  if (!add(main_body, CodePart::Kind::main)) throw_damaged("the method has no code");
  uint32_t function = main_body + 1;
  while (function < functions_.hot_count() && add(function, CodePart::Kind::funclet)) ++function;
  if (method.cold_size == 0) return;

  // A cold part that is not chained to the main body's frame starts with a funclet.
  const RuntimeFunctions::Range cold = functions_.cold_part_of(main_body);
  const Bytes unwind = file_.memory().from(functions_.unwind_data(cold.first), "unwind info");
  const bool chained = read_unwind_header(unwind, file_.gc_format()).chained;
  for (function = cold.first; function < cold.end; ++function) {
    add(function,
        function == cold.first && chained ? CodePart::Kind::cold : CodePart::Kind::funclet);
  }
}

}  // namespace aotscope::r2r
