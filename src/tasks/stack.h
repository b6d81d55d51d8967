#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "image/frame.h"
#include "image/gc_map.h"
#include "image/source_map.h"
#include "open/debuggee.h"

namespace aotscope {

// What all frames at one place in the code share. Its texts are untrusted.
struct FrameSymbol {
  size_t index = 0;  // in Stacks::symbols
  FrameKind kind = FrameKind::native;
  ProcessAddress ip;  // 0 for a transition record
  bool interrupted = false;
  std::string module;  // a file name
  std::optional<Rva> module_offset;
  std::string name;
  std::string method;  // that a transition record stands for
  std::optional<uint32_t> offset;
  std::optional<uint32_t> token;
  std::optional<uint32_t> il_offset;
  SourceSpan span;
  std::vector<InlinedSource> inlined;  // innermost first
  std::string_view code_version;
  std::string_view funclet;  // "catch", "filter", "finally" or "fault"
  bool is_plumbing = false;

  bool is_record() const { return kind == FrameKind::runtime && !ip; }
};

// A register or a stack slot that holds a reference other than null.
struct Root {
  GcSlot slot;
  ProcessAddress address;  // 0 for a register
  ProcessAddress object;
  ProcessAddress object_start;  // for an interior root, if known
  std::string_view type;
  std::string_view variable;
  const std::string* text = nullptr;  // of a string
};

struct Frame {
  const FrameSymbol* symbol = nullptr;
  ProcessAddress sp;
  uint32_t first_root = 0;  // into ThreadStack::roots
  uint32_t root_count = 0;
  FoundBy found_by = FoundBy::context;
};

struct ThrownException {
  ProcessAddress object;
  std::string_view type;
  std::optional<std::string> message;
  std::optional<uint32_t> hresult;
  std::vector<const FrameSymbol*> trace;
};

struct ThreadStack {
  uint64_t os_id = 0;
  std::optional<uint32_t> managed_id;
  std::string name;
  Registers registers;
  bool crashed = false;
  std::vector<ThrownException> exceptions;  // the thread's own, and then each inner one
  std::vector<Frame> frames;                // innermost first
  std::vector<Root> roots;
  std::string stop_reason;  // empty if the walk reached the outermost frame

  std::span<const Root> roots_of(const Frame& frame) const {
    return std::span(roots).subspan(frame.first_root, frame.root_count);
  }
};

// It refers to the Debuggee that it came from.
struct Stacks {
  const Process* process = nullptr;
  std::string runtime;  // a description, or empty
  std::string failure;  // what the runtime recorded about its end
  std::optional<std::chrono::microseconds> time_stopped;
  std::vector<ThreadStack> threads;  // the one that crashed, the main one, then by id
  std::vector<MissingFile> missing_files;
  bool has_roots = false;

  // What the frames point to.
  std::deque<FrameSymbol> symbols;
  std::deque<std::string> texts;
};

// Walks every thread. A live process is stopped only while what it may change is read.
Stacks read_stacks(Debuggee& debuggee, bool with_roots);

}  // namespace aotscope
