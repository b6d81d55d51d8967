#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/address.h"
#include "isa/cpu.h"

// Where the fields of CoreCLR's C++ classes lie, in a 64-bit process. They move between major
// versions and between platforms, but not between patch releases.
//
// The values here are those of .NET 10 on Linux x64. layout.cpp says how each other version
// differs, and a runtime's contract descriptor overrides the fields that it names.

namespace aotscope::coreclr {

inline constexpr unsigned oldest_major = 8;
inline constexpr unsigned newest_major = 11;
inline constexpr uint64_t pointer_size = 8;

// One value for each of the runtime's variables that is read.
template <typename T>
struct PerGlobal {
  T range_map{};
  T jit_manager{};
  T thread_store{};
  T heap_start{};
  T heap_end{};
  T string_type{};
};

// The addresses of the variables. 0 if unknown.
using Globals = PerGlobal<ProcessAddress>;

struct Layout {
  unsigned major = 10;
  uint8_t gc_info_version = 4;
  unsigned r2r_version = 16;  // which the JIT's debug info follows
  PerGlobal<uint32_t> dac_table_index{0, 4, 15, 37, 38, 45};

  struct Thread {
    uint32_t first = 88;  // in the ThreadStore
    uint32_t next = 112;
    bool links_to_start = false;  // and not to the next thread's link
    uint32_t state = 0;
    uint32_t top_record = 8;
    uint32_t managed_id = 16;
    uint32_t os_id = 296;
    uint32_t object_handle = 304;
    uint32_t last_thrown_handle = 336;
    uint32_t tracker = 352;
    // In the tracker. Before .NET 11 the last thrown object is always up to date.
    std::optional<uint32_t> tracked_exception;
    uint32_t hijacked_address = 152;
    uint32_t hijacked_slot = 160;
  } thread;

  struct Record {
    // A record's first word tells its class: one of these numbers, or before .NET 10 a vtable.
    std::map<uint64_t, std::string> classes;
    // If set, the numbers count entries of g_dacTable from its first vtable.
    bool known_by_vtable = false;
    uint32_t next = 8;
    uint32_t inlined_method = 16;
    uint32_t inlined_sp = 24;
    uint32_t inlined_ip = 32;
    uint32_t inlined_fp = 40;
    uint32_t software_context = 288;
    uint32_t faulting_context = 32;
    uint32_t resumable_context = 16;
    uint32_t framed_block = 16;
    uint32_t framed_method = 24;
    uint32_t block_size = 104;
    uint32_t block_ip = 96;
    uint32_t block_registers = 48;
    uint32_t hijack_ip = 16;
    uint32_t hijack_block = 32;
    uint32_t hijack_block_size = 80;
    uint32_t hijack_registers = 24;
    std::optional<uint32_t> hijack_sp;  // elsewhere the block ends at the stack pointer
    bool hijack_resumes = true;         // GC info then describes the registers of the call's result
    uint32_t helper_registers = 64;
    uint32_t helper_ip = 216;
    uint32_t helper_sp = 224;
  } record;

  struct CodeRange {
    uint32_t fragment_next = 0;
    uint32_t fragment_start = 8;
    uint32_t fragment_end = 16;
    uint32_t fragment_section = 24;
    uint32_t start = 0;
    uint32_t flags = 16;
    uint32_t module = 32;
    uint32_t heap = 40;
    uint32_t heap_start = 16;
    uint32_t heap_end = 24;
    uint32_t heap_map_base = 32;
    uint32_t heap_map = 40;
  } range;

  struct CodeHeader {
    uint32_t debug_info = 0;
    uint32_t clauses = 8;
    uint32_t gc_info = 16;
    uint32_t method = 24;
    uint32_t function_count = 32;
    uint32_t functions = 36;
    // Until .NET 11, debug info starts with flags, and perhaps with the patchpoints' data.
    bool debug_flags = true;
    uint32_t patchpoint_local_count = 16;
    uint32_t patchpoint_locals = 40;
  } code;

  struct ReadyToRunInfo {
    uint32_t composite = 40;
    uint32_t functions = 80;
    uint32_t function_count = 88;
    uint32_t entry_points = 360;
    uint32_t buckets = 16;  // in that hash map
  } r2r;

  struct Module {
    uint32_t simple_name = 192;
    uint32_t path = 200;
    uint32_t base = 224;
    uint32_t r2r_info = 704;
    uint32_t emitted_metadata = 840;
    // .NET 8 keeps the path and the base behind this pointer, and emitted metadata behind another.
    std::optional<uint32_t> pe_assembly;
  } module;

  // The runtime's reader of an assembly's metadata, which no descriptor has.
  struct MetadataReader {
    uint32_t in_pe_assembly = 24;
    uint32_t strings = 1344;
    uint32_t blobs = 1376;
    uint32_t root = 1464;
    uint32_t size = 1472;
  } reader;

  struct MethodTable {
    uint32_t flags = 0;
    uint32_t base_size = 4;
    uint32_t more_flags = 8;
    unsigned row_shift = 8;  // of the TypeDef row in those
    uint32_t virtual_count = 12;
    uint32_t parent = 16;
    uint32_t module = 24;
    bool module_is_loader = false;  // a generic instance then names its own in an optional slot
    uint32_t class_or_canonical = 40;
    uint32_t dictionaries = 48;  // an array has its element type here
    uint32_t class_owner = 16;   // in the EEClass
    uint32_t pointee = 16;       // in the TypeDesc of a pointer
  } type;

  struct MethodDesc {
    uint32_t token_low = 0;
    uint32_t chunk_index = 2;
    uint32_t flags = 6;
    std::optional<uint32_t> code_data = 8;
    uint32_t dictionary = 24;
    uint32_t generic_kind = 32;
    uint32_t generic_count = 34;
    uint32_t signature = 16;
    uint32_t signature_size = 24;
    uint32_t name = 32;
    uint32_t chunk_type = 0;
    uint32_t chunk_token_high = 18;
    uint32_t chunk_size = 24;
  } method;

  struct CodeVersion {
    uint32_t state = 0;  // in the method's code data

    uint32_t list = 16;
    uint32_t code = 0;
    uint32_t next = 24;
    uint32_t tier = 36;
  } version;

  struct Exception {
    uint32_t message = 16;
    uint32_t inner = 32;
    uint32_t trace = 48;
    uint32_t hresult = 108;
  } exception;
};

// For Linux, with either C library. `major` is one of those known.
Layout built_in_layout(unsigned major, Arch arch);

}  // namespace aotscope::coreclr
