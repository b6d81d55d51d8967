#include "coreclr/descriptor.h"

#include "base/error.h"
#include "base/json.h"

namespace aotscope::coreclr {
namespace {

// A value stands alone, or is followed by the name of its type.
const llvm::json::Value& without_type(const llvm::json::Value& value) {
  const llvm::json::Array* pair = value.getAsArray();
  return pair != nullptr && pair->size() == 2 ? pair->front() : value;
}

std::optional<uint64_t> number_of(const llvm::json::Value& value) {
  uint64_t number = 0;
  if (const auto text = value.getAsString(); text && !text->getAsInteger(0, number)) return number;
  return value.getAsUINT64();
}

// Calls `bind(name, offset)` for each field that some version's descriptor names.
template <typename Bind>
void bind_thread_fields(Layout& layout, Bind bind) {
  Layout::Thread& thread = layout.thread;
  bind("ThreadStore.FirstThreadLink", thread.first);
  bind("Thread.LinkNext", thread.next);
  bind("Thread.State", thread.state);
  bind("Thread.Frame", thread.top_record);
  bind("Thread.Id", thread.managed_id);
  bind("Thread.OSId", thread.os_id);
  bind("Thread.GCHandle", thread.object_handle);
  bind("Thread.ExposedObject", thread.object_handle);
  bind("Thread.LastThrownObject", thread.last_thrown_handle);
  bind("Thread.ExceptionTracker", thread.tracker);
  if (thread.tracked_exception) bind("ExceptionInfo.ThrownObject", thread.tracked_exception);

  Layout::Record& record = layout.record;
  bind("Frame.Next", record.next);
  bind("InlinedCallFrame.Datum", record.inlined_method);
  bind("InlinedCallFrame.CallSiteSP", record.inlined_sp);
  bind("InlinedCallFrame.CallerReturnAddress", record.inlined_ip);
  bind("InlinedCallFrame.CalleeSavedFP", record.inlined_fp);
  bind("SoftwareExceptionFrame.TargetContext", record.software_context);
  bind("FaultingExceptionFrame.TargetContext", record.faulting_context);
  bind("ResumableFrame.TargetContextPtr", record.resumable_context);
  bind("FramedMethodFrame.TransitionBlockPtr", record.framed_block);
  bind("FramedMethodFrame.MethodDescPtr", record.framed_method);
  bind("TransitionBlock.!", record.block_size);
  bind("TransitionBlock.ReturnAddress", record.block_ip);
  bind("TransitionBlock.CalleeSavedRegisters", record.block_registers);
  bind("HijackFrame.ReturnAddress", record.hijack_ip);
  bind("HijackFrame.HijackArgsPtr", record.hijack_block);
  bind("HijackArgs.!", record.hijack_block_size);
  bind("HijackArgs.CalleeSavedRegisters", record.hijack_registers);
  bind("HijackArgs.Rsp", record.hijack_sp);
}

template <typename Bind>
void bind_code_fields(Layout& layout, Bind bind) {
  Layout::CodeRange& range = layout.range;
  bind("RangeSectionFragment.Next", range.fragment_next);
  bind("RangeSectionFragment.RangeBegin", range.fragment_start);
  bind("RangeSectionFragment.RangeEndOpen", range.fragment_end);
  bind("RangeSectionFragment.RangeSection", range.fragment_section);
  bind("RangeSection.RangeBegin", range.start);
  bind("RangeSection.Flags", range.flags);
  bind("RangeSection.R2RModule", range.module);
  bind("RangeSection.HeapList", range.heap);
  bind("CodeHeapListNode.StartAddress", range.heap_start);
  bind("CodeHeapListNode.EndAddress", range.heap_end);
  bind("CodeHeapListNode.MapBase", range.heap_map_base);
  bind("CodeHeapListNode.HeaderMap", range.heap_map);

  Layout::CodeHeader& code = layout.code;
  bind("RealCodeHeader.DebugInfo", code.debug_info);
  bind("RealCodeHeader.EHInfo", code.clauses);
  bind("RealCodeHeader.GCInfo", code.gc_info);
  bind("RealCodeHeader.MethodDesc", code.method);
  bind("RealCodeHeader.NumUnwindInfos", code.function_count);
  bind("RealCodeHeader.UnwindInfos", code.functions);

  bind("ReadyToRunInfo.CompositeInfo", layout.r2r.composite);
  bind("ReadyToRunInfo.RuntimeFunctions", layout.r2r.functions);
  bind("ReadyToRunInfo.NumRuntimeFunctions", layout.r2r.function_count);
  bind("ReadyToRunInfo.EntryPointToMethodDescMap", layout.r2r.entry_points);
  bind("HashMap.Buckets", layout.r2r.buckets);

  Layout::CodeVersion& version = layout.version;
  bind("MethodDescCodeData.VersioningState", version.state);

  bind("MethodDescVersioningState.NativeCodeVersionNode", version.list);
  bind("NativeCodeVersionNode.NativeCode", version.code);
  bind("NativeCodeVersionNode.Next", version.next);
  bind("NativeCodeVersionNode.OptimizationTier", version.tier);
}

template <typename Bind>
void bind_type_fields(Layout& layout, Bind bind) {
  Layout::Module& module = layout.module;
  bind("Module.Path", module.path);
  module.simple_name = module.path - pointer_size;
  bind("Module.SimpleName", module.simple_name);
  bind("Module.Base", module.base);
  bind("Module.ReadyToRunInfo", module.r2r_info);
  bind("Module.DynamicMetadata", module.emitted_metadata);

  Layout::MethodTable& type = layout.type;
  bind("MethodTable.MTFlags", type.flags);
  bind("MethodTable.BaseSize", type.base_size);
  bind("MethodTable.MTFlags2", type.more_flags);
  bind("MethodTable.ParentMethodTable", type.parent);
  bind("MethodTable.Module", type.module);
  bind("MethodTable.EEClassOrCanonMT", type.class_or_canonical);
  bind("MethodTable.PerInstInfo", type.dictionaries);
  bind("EEClass.MethodTable", type.class_owner);
  bind("ParamTypeDesc.TypeArg", type.pointee);

  Layout::MethodDesc& method = layout.method;
  bind("MethodDesc.Flags3AndTokenRemainder", method.token_low);
  bind("MethodDesc.ChunkIndex", method.chunk_index);
  bind("MethodDesc.Flags", method.flags);
  bind("MethodDesc.CodeData", method.code_data);
  bind("InstantiatedMethodDesc.PerInstInfo", method.dictionary);
  bind("InstantiatedMethodDesc.Flags2", method.generic_kind);
  bind("InstantiatedMethodDesc.NumGenericArgs", method.generic_count);
  bind("StoredSigMethodDesc.Sig", method.signature);
  bind("StoredSigMethodDesc.cSig", method.signature_size);
  bind("DynamicMethodDesc.MethodName", method.name);
  bind("MethodDescChunk.MethodTable", method.chunk_type);
  bind("MethodDescChunk.FlagsAndTokenRange", method.chunk_token_high);
  bind("MethodDescChunk.!", method.chunk_size);

  bind("Exception._message", layout.exception.message);
  bind("Exception._innerException", layout.exception.inner);
  bind("Exception._stackTrace", layout.exception.trace);
  bind("Exception._HResult", layout.exception.hresult);
}

}  // namespace

Descriptor::Descriptor(ProcessAddress address, const Source& source) {
  enum : uint64_t { text_size_at = 12, text_at = 16, count_at = 24, table_at = 32, size = 40 };
  const Bytes header = source.bytes(address, size).named("contract descriptor");
  if (!header.chars().starts_with("DNCCDAC")) header.fail(0, "it lacks its signature");
  const ProcessAddress table = source.pointer(address + table_at);
  parse(source.bytes(source.pointer(address + text_at), header.u32(text_size_at)),
        [&](uint64_t index) {
          if (index >= header.u32(count_at)) header.fail(count_at, "a variable is past its table");
          return source.pointer(table + index * pointer_size);
        });
}

void Descriptor::parse(Bytes text, const std::function<ProcessAddress(uint64_t)>& variable) {
  const llvm::json::Value parsed = parse_json(text.chars());
  const llvm::json::Object* root = parsed.getAsObject();
  const llvm::json::Object* types = root != nullptr ? root->getObject("types") : nullptr;
  const llvm::json::Object* globals = root != nullptr ? root->getObject("globals") : nullptr;
  if (types == nullptr || globals == nullptr) {
    throw_damaged("the contract descriptor is not JSON with types and globals");
  }

  for (const auto& [type, description] : *types) {
    const llvm::json::Object* fields = description.getAsObject();
    const llvm::StringRef type_name = type;
    constexpr size_t longest_name = 256;
    if (fields == nullptr || type_name.size() > longest_name) continue;
    for (const auto& [field, value] : *fields) {
      if (const std::optional<uint64_t> offset = number_of(without_type(value))) {
        values_[type_name.str() + '.' + field.str()] = *offset;
      }
    }
  }

  // Only .NET 11 and later say which version they are.
  major_ = values_.contains("RangeSection.Flags") ? 10 : 9;
  for (const auto& [name, typed] : *globals) {
    const llvm::json::Value& value = without_type(typed);
    const llvm::json::Array* index = value.getAsArray();
    if (name == "RuntimeProductVersionString") {
      value.getAsString().value_or("").consumeInteger(10, major_);
    } else if (const std::optional<uint64_t> number =
                   number_of(index != nullptr && !index->empty() ? index->front() : value)) {
      values_[name.str()] = index != nullptr ? variable(*number).value : *number;
    }
  }
}

void Descriptor::apply(Layout& layout, Globals& globals) const {
  const auto bind = [&](std::string_view name, auto& offset) {
    const auto found = values_.find(name);
    if (found != values_.end()) offset = static_cast<uint32_t>(found->second);
  };
  bind_thread_fields(layout, bind);
  bind_code_fields(layout, bind);
  bind_type_fields(layout, bind);

  const auto bind_global = [&](std::string_view name, ProcessAddress& address) {
    const auto found = values_.find(name);
    if (found != values_.end()) address = ProcessAddress(found->second);
  };
  bind_global("ExecutionManagerCodeRangeMapAddress", globals.range_map);
  bind_global("ThreadStore", globals.thread_store);
  bind_global("GCLowestAddress", globals.heap_start);
  bind_global("GCHighestAddress", globals.heap_end);
  bind_global("StringMethodTable", globals.string_type);

  std::map<uint64_t, std::string> classes;
  for (const auto& [name, number] : values_) {
    if (name.ends_with("FrameIdentifier")) classes[number] = name.substr(0, name.rfind('I'));
  }
  if (!classes.empty()) layout.record.classes = std::move(classes);
}

}  // namespace aotscope::coreclr
