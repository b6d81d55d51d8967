#include "tasks/stack_roots.h"

#include "image/image.h"
#include "tasks/stack_symbols.h"

namespace aotscope {

CodePart part_at(const CodeSite& site) {
  MethodLayout layout;
  site.image()->layout(site.code->method, layout);
  const auto part = std::ranges::find_if(layout.parts, [&](const CodePart& each) {
    return each.range.contains(site.instruction_offset());
  });
  return part != layout.parts.end() ? *part : CodePart{};
}

std::string_view funclet_kind(const CodeSite& site, const CodePart& part) {
  if (part.kind != CodePart::Kind::funclet) return {};

  std::vector<Clause> clauses;
  site.image()->clauses(site.code->method, clauses);
  for (const Clause& clause : clauses) {
    if (clause.kind == Clause::Kind::filter && clause.filter_start == part.range.start)
      return "filter";
    if (clause.handler.start != part.range.start) continue;
    if (clause.kind == Clause::Kind::finally) return "finally";
    return clause.kind == Clause::Kind::fault ? "fault" : "catch";
  }
  return "funclet";
}

GcFrames::SiteInfo& GcFrames::info_for(const CodeSite& site) {
  if (site.index >= sites_.size()) sites_.resize(site.index + 1);
  std::unique_ptr<SiteInfo>& info = sites_[site.index];
  if (info) return *info;
  info = std::make_unique<SiteInfo>();
  attempt_in_dump(debuggee_, [&] {
    if (!site.image()->gc_map(site.code->method, map_)) return;
    info->header = map_.header;
    info->live = LiveTable::of(map_);
  });
  attempt_in_dump(debuggee_, [&] {
    const CodePart part = part_at(site);
    info->in_prolog = site.offset < part.range.start + part.prolog_size;
    info->funclet = funclet_kind(site, part);
  });
  return *info;
}

bool GcFrames::is_dispatcher(const CodeSite& site) {
  std::optional<bool>& known = info_for(site).is_dispatcher;
  if (!known && debuggee_.runtime() != nullptr) {
    known = false;
    attempt_in_dump(debuggee_, [&] {
      known = debuggee_.runtime()->dispatches_exceptions(site.image()->name_of(site.code->method));
    });
  }
  return known.value_or(false);
}

std::pair<ProcessAddress, ProcessAddress> GcFrames::read(Location location,
                                                         const WalkedFrame& frame,
                                                         const GcHeader& header) const {
  const Process& process = debuggee_.process();
  const auto value_of = [&](unsigned number) {
    return ProcessAddress(frame.registers.get(number).value_or(0));
  };
  ProcessAddress base;
  switch (location.base) {
    case Location::Base::in_register:
      return {{}, value_of(static_cast<unsigned>(location.value))};
    case Location::Base::sp:
      base = frame.registers.sp(*process.cpu);
      break;
    case Location::Base::fp:
      base = value_of(header.frame_register.value_or(process.cpu->frame_pointer));
      break;
    case Location::Base::caller_sp:
      base = frame.caller_sp;
      break;
  }
  if (!base) return {};
  const ProcessAddress address = base + static_cast<uint64_t>(int64_t{location.value});
  return {address, ProcessAddress(process.memory->try_get<uint64_t>(address).value_or(0))};
}

void GcFrames::add_roots(const WalkedFrame& frame, std::vector<Root>& out) {
  const SiteInfo& info = info_for(frame.site);
  const bool is_filter = info.funclet == "filter";
  LiveQuery query{.offset = frame.site.offset,
                  .active = frame.site.interrupted,
                  .aborted = frame.threw,
                  .untracked = !is_filter};

  // A funclet runs with its parent's frame pointer.
  const Parent self{frame.site.code->base + frame.site.code->method.address.value,
                    frame.registers.get(debuggee_.process().cpu->frame_pointer)};
  if (parent_ == self && info.funclet.empty()) {
    parent_.reset();
    query.parent_of_funclet = true;
  } else if (parent_) {
    in_dispatcher_ = in_dispatcher_ && is_dispatcher(frame.site);
    if (!in_dispatcher_) return;
  } else if (!info.funclet.empty() && !is_filter) {
    parent_ = self;
    in_dispatcher_ = true;
  }

  if (!info.live || info.in_prolog) return;
  info.live->query(query, [&](uint32_t index) {
    const GcSlot& slot = info.live->slots()[index];
    const auto [address, object] = read(slot.location, frame, info.header);
    if (object) out.push_back({.slot = slot, .address = address, .object = object});
  });
}

GenericsContext GcFrames::generics_context(const WalkedFrame& frame, bool objects_stand_still) {
  const SiteInfo& info = info_for(frame.site);
  const GcHeader& header = info.header;
  if (!header.generics_context || info.in_prolog) return {};
  if (!info.funclet.empty() && header.generics_context->base != Location::Base::fp) return {};
  const ProcessAddress value = read(*header.generics_context, frame, header).second;
  if (header.generics_context_kind == "method_desc") return {.method = MethodHandle(value.value)};
  if (header.generics_context_kind == "method_table") return {.type = TypeHandle(value.value)};
  GenericsContext context;
  if (!value || !objects_stand_still) return context;
  attempt_in_dump(debuggee_, [&] {
    if (const auto object = debuggee_.runtime()->object_at(value)) context.type = object->type;
  });
  return context;
}

}  // namespace aotscope
