#include "coreclr/layout.h"

#include <initializer_list>

namespace aotscope::coreclr {
namespace {

// Numbers the classes from `first` on. Returns the next number.
uint64_t add_classes(Layout& layout, uint64_t first, std::initializer_list<const char*> names) {
  for (const char* name : names) layout.record.classes[first++] = name;
  return first;
}

void number_records(Layout& layout) {
  add_classes(
      layout, 1,
      {"InlinedCallFrame", "ResumableFrame", "RedirectedThreadFrame", "FaultingExceptionFrame",
       "SoftwareExceptionFrame", "FuncEvalFrame", "PInvokeCalliFrame", "HijackFrame",
       "PrestubMethodFrame", "CallCountingHelperFrame", "StubDispatchFrame", "ExternalMethodFrame",
       "DynamicHelperFrame", "ProtectValueClassFrame", "DebuggerClassInitMarkFrame",
       "DebuggerExitFrame", "DebuggerU2MCatchHandlerFrame", "ExceptionFilterFrame"});
}

void number_record_vtables(Layout& layout) {
  layout.record.known_by_vtable = true;
  uint64_t next =
      add_classes(layout, 26,
                  {"DebuggerClassInitMarkFrame", "DebuggerSecurityCodeMarkFrame",
                   "DebuggerExitFrame", "DebuggerU2MCatchHandlerFrame", "FaultingExceptionFrame",
                   "FuncEvalFrame", "HelperMethodFrame", "HelperMethodFrame_1OBJ",
                   "HelperMethodFrame_2OBJ", "HelperMethodFrame_3OBJ",
                   "HelperMethodFrame_PROTECTOBJ", "HijackFrame", "InlinedCallFrame"});
  if (layout.major == 8) next = add_classes(layout, next, {"MulticastFrame"});
  add_classes(
      layout, next,
      {"PInvokeCalliFrame", "PrestubMethodFrame", "ProtectByRefsFrame", "ProtectValueClassFrame",
       "ResumableFrame", "RedirectedThreadFrame", "StubDispatchFrame", "CallCountingHelperFrame",
       "ExternalMethodFrame", "DynamicHelperFrame", "ExceptionFilterFrame"});
}

void add(uint32_t bytes, std::initializer_list<uint32_t*> offsets) {
  for (uint32_t* offset : offsets) *offset += bytes;
}

// What holds for .NET 8 and 9 alike.
void before_10(Layout& layout) {
  layout.thread.first = 160;
  layout.record.hijack_block_size = 72;
  layout.record.hijack_registers = 16;
  layout.record.hijack_resumes = false;
  layout.code.patchpoint_local_count = 8;
  layout.code.patchpoint_locals = 32;
  layout.r2r.entry_points = 432;
  layout.module.simple_name = 264;
}

void net8(Layout& layout) {
  before_10(layout);
  layout.gc_info_version = 2;
  layout.r2r_version = 9;
  layout.dac_table_index = {0, 4, 16, 34, 35, 43};
  layout.thread.next = 224;
  layout.thread.managed_id = 24;
  layout.thread.os_id = 416;
  layout.thread.object_handle = 424;
  layout.thread.last_thrown_handle = 456;
  layout.thread.hijacked_address = 272;
  layout.thread.hijacked_slot = 280;
  layout.record.inlined_sp = 32;
  layout.record.inlined_ip = 40;
  layout.record.inlined_fp = 48;
  layout.module.pe_assembly = 272;
  layout.module.r2r_info = 1152;
  layout.module.emitted_metadata = 1688;
  layout.type.row_shift = 16;
  layout.type.module_is_loader = true;
  layout.type.pointee = 8;
  layout.method.code_data.reset();
  layout.method.dictionary = 16;
  layout.method.generic_kind = 24;
  layout.method.generic_count = 26;
  layout.method.signature = 8;
  layout.method.signature_size = 16;
  layout.method.name = 24;
  layout.exception.hresult = 116;
}

void net9(Layout& layout) {
  before_10(layout);
  layout.gc_info_version = 3;
  layout.r2r_version = 10;
  layout.dac_table_index = {0, 4, 16, 38, 39, 46};
  layout.module.path = 272;
  layout.module.base = 288;
  layout.module.r2r_info = 984;
  layout.module.emitted_metadata = 1120;
}

void net11(Layout& layout) {
  layout.gc_info_version = 5;
  layout.r2r_version = 26;
  layout.dac_table_index = {0, 4, 15, 38, 39, 46};
  layout.thread.links_to_start = true;
  layout.thread.os_id = 224;
  layout.thread.object_handle = 232;
  layout.thread.last_thrown_handle = 264;
  layout.thread.tracker = 280;
  layout.thread.tracked_exception = 168;
  layout.code.debug_flags = false;
  layout.r2r.entry_points = 376;
}

void move_to_arm64(Layout& layout) {
  Layout::Thread& thread = layout.thread;
  add(40, {&thread.next, &thread.os_id, &thread.object_handle, &thread.last_thrown_handle,
           &thread.tracker, &thread.hijacked_address, &thread.hijacked_slot});
  Layout::Record& record = layout.record;
  record.software_context = 192;
  record.block_size = 176;
  record.block_ip = 8;
  record.block_registers = 0;
  record.hijack_block_size = layout.major < 10 ? 176 : 192;
  record.hijack_registers = 0;
  record.helper_registers = 48;
  record.helper_sp = 248;
  record.helper_ip = 256;

  Layout::Module& module = layout.module;
  if (layout.major < 10) {
    // Each lock holds a pthread mutex, which is 8 bytes longer here.
    add(8,
        {&thread.first, &module.simple_name, &module.path, &module.base, &layout.r2r.entry_points});
    if (module.pe_assembly) *module.pe_assembly += 8;
    module.r2r_info += layout.major == 8 ? 40 : 32;
    module.emitted_metadata += layout.major == 8 ? 56 : 32;
  } else if (layout.major > 10) {
    // A hijack also keeps the stack pointer that signed the return address.
    add(8, {&thread.os_id, &thread.object_handle, &thread.last_thrown_handle, &thread.tracker,
            &thread.hijacked_slot, &record.hijack_block, &record.hijack_block_size});
  }
}

}  // namespace

Layout built_in_layout(unsigned major, Arch arch) {
  Layout layout{.major = major};
  if (major == 8) net8(layout);
  if (major == 9) net9(layout);
  if (major == 11) net11(layout);
  major < 10 ? number_record_vtables(layout) : number_records(layout);
  if (arch == Arch::arm64) move_to_arm64(layout);
  return layout;
}

}  // namespace aotscope::coreclr
