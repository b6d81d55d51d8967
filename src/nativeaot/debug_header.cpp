#include "nativeaot/debug_header.h"

#include "base/error.h"
#include "base/json.h"

namespace aotscope::nativeaot {
namespace {

constexpr uint64_t most_entries = 1024;

bool has_name(const Memory& memory, ProcessAddress field, std::string_view name) {
  const std::string_view stored = memory.read_some(memory.pointer(field), name.size() + 1).chars();
  return stored.substr(0, stored.find('\0')) == name;
}

DebugHeader read_tables(const Memory& memory, ProcessAddress header) {
  DebugHeader out;
  // An entry is a type's name, a field's name and an offset. No other type has these fields.
  ProcessAddress entry = memory.pointer(header + 16);
  for (uint64_t left = most_entries; left > 0 && memory.pointer(entry);
       --left, entry = entry + 24) {
    if (has_name(memory, entry + 8, "m_pNext")) out.next_thread = memory.u32(entry + 16);
    if (has_name(memory, entry + 8, "m_threadId")) out.os_id = memory.u32(entry + 16);
    if (has_name(memory, entry + 8, "m_pExInfoStackHead"))
      out.exception_info = memory.u32(entry + 16);
  }
  entry = memory.pointer(header + 24);
  for (uint64_t left = most_entries; left > 0 && memory.pointer(entry);
       --left, entry = entry + 16) {
    if (has_name(memory, entry, "g_CrashInfoBuffer")) out.crash_record = memory.pointer(entry + 8);
    if (has_name(memory, entry, "g_pTheRuntimeInstance")) {
      out.thread_store = memory.pointer(memory.pointer(entry + 8));
    }
  }
  return out;
}

DebugHeader read_descriptor(const Memory& memory, ProcessAddress descriptor) {
  constexpr uint32_t longest = 1 << 20;
  const Bytes text =
      memory.read(memory.pointer(descriptor + 16), std::min(memory.u32(descriptor + 12), longest),
                  "contract descriptor");
  const llvm::json::Value json = parse_json(text.chars());
  const auto number = [&](std::initializer_list<std::string_view> path) {
    const llvm::json::Value* value = json_at(json, path);
    // A number may come with its type, and a variable's index is wrapped once more.
    while (value != nullptr && value->getAsArray() != nullptr && !value->getAsArray()->empty()) {
      value = &value->getAsArray()->front();
    }
    const std::optional<uint64_t> found = value != nullptr ? value->getAsUINT64() : std::nullopt;
    if (!found) throw_unusable("the contract descriptor lacks {}", *std::prev(path.end()));
    return *found;
  };
  const ProcessAddress variables = memory.pointer(descriptor + 32);
  return {.thread_store =
              memory.pointer(memory.pointer(variables + 8 * number({"globals", "ThreadStore"}))),
          .next_thread = number({"types", "Thread", "LinkNext"}),
          .os_id = number({"types", "Thread", "OSId"}),
          .exception_info = number({"types", "Thread", "ExceptionTracker"})};
}

}  // namespace

std::optional<DebugHeader> DebugHeader::read(const Modules& modules,
                                             const aotscope::Module& module) {
  if (const auto header = modules.find_export(module, "DotNetRuntimeDebugHeader")) {
    return read_tables(modules.memory(), *header);
  }
  if (const auto descriptor = modules.find_export(module, "DotNetRuntimeContractDescriptor")) {
    return read_descriptor(modules.memory(), *descriptor);
  }
  return std::nullopt;
}

}  // namespace aotscope::nativeaot
