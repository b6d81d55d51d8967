#include "clr/spelling.h"

#include "image/type_keywords.h"

namespace aotscope::clr {
namespace {

struct Split {
  std::string_view stem;
  unsigned arity = 0;
};

Split split_arity(std::string_view name) {
  const auto is_digit = [&](size_t from_end) {
    return name.size() > from_end && unsigned(name[name.size() - from_end] - '0') < 10;
  };
  const size_t digits = !is_digit(1) ? 0 : is_digit(2) ? 2 : 1;
  if (digits == 0 || name[name.size() - digits - 1] != '`') return {name};
  Split split{name.substr(0, name.size() - digits - 1)};
  for (const char c : name.substr(name.size() - digits)) split.arity = split.arity * 10 + (c - '0');
  return split;
}

bool spell_shorthand(std::string_view name, unsigned count, ArgumentSpeller argument, Text& out) {
  constexpr unsigned longest_flat_tuple = 7;
  if (count == 0) {
    const std::string_view keyword = keyword_for(name);
    out << keyword;
    return !keyword.empty();
  }
  if (count == 1 && name == "Nullable`1") {
    argument(0);
    out << '?';
    return true;
  }
  if (count > 1 && count <= longest_flat_tuple && name.starts_with("ValueTuple`")) {
    spell_list(count, argument, out << '(');
    out << ')';
    return true;
  }
  return false;
}

}  // namespace

void spell_type(const TypeName& name, TypeStyle style, unsigned argument_count,
                ArgumentSpeller argument, Text& out) {
  if (style == TypeStyle::qualified) {
    if (!name.name_space.empty()) out << name.name_space << '.';
  } else if (name.nest.size() == 1 && name.name_space == "System" &&
             spell_shorthand(name.nest[0], argument_count, argument, out)) {
    return;
  }
  unsigned used = 0;
  for (size_t level = 0; level < name.nest.size(); ++level) {
    const auto [stem, arity] = split_arity(name.nest[level]);
    if (level > 0) out << '.';
    out << stem;
    const unsigned left = argument_count - used;
    const unsigned count = level + 1 == name.nest.size() ? left : std::min(arity, left);
    if (count > 0) {
      spell_list(count, [&](unsigned i) { argument(used + i); }, out << '<');
      out << '>';
      used += count;
    } else if (arity > 0) {
      out << '<' << std::string(arity - 1, ',') << '>';
    }
  }
}

void spell_list(unsigned count, ArgumentSpeller item, Text& out) {
  for (unsigned i = 0; i < count; ++i) {
    if (i > 0) out << ", ";
    item(i);
  }
}

void spell_array_rank(uint32_t rank, Text& out) {
  out << '[' << (rank == 1 ? "*" : std::string(std::max(rank, 1U) - 1, ',')) << ']';
}

std::string_view keyword_for(std::string_view system_type) {
  for (const auto& [type, keyword] : type_keywords) {
    if (type == system_type) return keyword;
  }
  return {};
}

unsigned arity_of(std::string_view name) { return split_arity(name).arity; }

}  // namespace aotscope::clr
