#include "unwind/code_sites.h"

#include "base/error.h"
#include "image/image.h"
#include "unwind/signal_frame.h"

namespace aotscope {

const CodeSite& CodeSites::at(ProcessAddress ip, bool interrupted) {
  const CodeSite*& known = (interrupted ? by_instruction_ : by_return_address_)[ip.value];
  if (known != nullptr) return *known;
  CodeSite& site =
      sites_.emplace_back(CodeSite{.index = sites_.size(), .ip = ip, .interrupted = interrupted});
  known = &site;

  site.module = modules_.module_at(ip);
  site.returns_from_signal = process_.os != Os::windows &&
                             is_signal_return(*process_.cpu, modules_.memory().read_some(ip, 16));
  // No call precedes a signal's return address.
  const ProcessAddress inside = interrupted || site.returns_from_signal ? ip : ip - 1;
  site.code = find_code(inside, site.problem);
  if (site.image() != nullptr) {
    const auto offset = site.code->method.offset_of(Rva(inside - site.code->base));
    site.offset = offset.value_or(0) + static_cast<uint32_t>(ip - inside);
    read_rules(site);
  }
  if (interrupted && !site.rules && has_no_frame(site))
    site.rules = FrameRules::at_entry(*process_.cpu);
  return site;
}

// Windows requires unwind data of every function that sets up a frame.
bool CodeSites::has_no_frame(const CodeSite& site) const {
  if (site.code && site.image() == nullptr) return true;
  return process_.os == Os::windows && site.problem.empty() && !site.is_managed() &&
         site.module != nullptr && modules_.image_at(site.module->header) != nullptr;
}

bool CodeSites::has_code(ProcessAddress address) const {
  std::string ignored;
  const std::optional<Code> code = find_code(address, ignored);
  return code && code->image != nullptr;
}

std::optional<Code> CodeSites::find_code(ProcessAddress address, std::string& problem) const {
  for (const CodeSource* source : {static_cast<const CodeSource*>(&modules_), runtime_}) {
    try {
      if (source == nullptr) continue;
      if (std::optional<Code> code = source->code_at(address)) return code;
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  return std::nullopt;
}

void CodeSites::read_rules(CodeSite& site) {
  try {
    if (!site.image()->unwind_table(site.code->method, table_)) return;
    if (const FrameRules* rules = table_.at(site.instruction_offset())) site.rules = *rules;
    site.expressions = table_.expressions;
  } catch (const Error& error) {
    site.problem = error.what();
  }
}

}  // namespace aotscope
