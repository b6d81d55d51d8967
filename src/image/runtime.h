#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/code_source.h"
#include "image/registers.h"

namespace aotscope {

// The runtime's own descriptions of a type and a method. They stay put while objects move.
using TypeHandle = Address<struct TypeSpace>;
using MethodHandle = Address<struct MethodSpace>;

// What a runtime leaves on a stack when control passes from managed code to other code.
struct TransitionRecord {
  ProcessAddress address;
  std::string name;     // its class, such as "InlinedCallFrame"
  MethodHandle method;  // the method that it stands for, if any
  // The frame that it leads back to, with as many registers as it keeps. Nothing if it has none,
  // or is not in use.
  std::optional<Registers> caller;
  bool threw = false;  // an exception left that frame, which will not go on from there
};

// A return address that the runtime replaced, to stop a thread for a collection.
struct Hijack {
  ProcessAddress slot;
  ProcessAddress return_address;
};

struct ManagedThread {
  uint64_t os_id = 0;
  std::optional<uint32_t> managed_id;
  std::string name;
  ProcessAddress exception;               // the object being thrown or handled, if any
  std::vector<TransitionRecord> records;  // innermost first
  std::optional<Hijack> hijack;
};

// One frame of the trace that an exception keeps.
struct SavedFrame {
  ProcessAddress instruction;  // inside the call or the faulting instruction; 0 if unknown
  MethodHandle method;         // names the frame if its code cannot be found
};

struct ExceptionObject {
  TypeHandle type;
  std::optional<std::string> message;
  std::optional<uint32_t> hresult;
  ProcessAddress inner;
  std::vector<SavedFrame> trace;  // innermost first
};

struct ObjectSummary {
  TypeHandle type;
  std::optional<std::string> text;  // of a string, cut at `longest_text` characters

  static constexpr uint32_t longest_text = 256;
};

// The managed runtime in a process. As a CodeSource it knows the code that no module's file holds.
//
// The first group of queries reads what changes as the program runs. A live process is stopped
// while they are asked, so they are quick and remember nothing. Names are asked for afterwards.
// Any query may throw Error for memory that a dump lacks. One thread asks at a time.
class Runtime : public CodeSource {
 public:
  // A broken list is reported to Diagnostics, and gives the entries before the break.
  virtual std::vector<ManagedThread> threads() const = 0;
  virtual ExceptionObject exception_at(ProcessAddress object) const = 0;
  // Nothing unless an object starts there.
  virtual std::optional<ObjectSummary> object_at(ProcessAddress object) const = 0;
  // The start of the object that holds an address, where that can be told.
  virtual std::optional<ProcessAddress> object_around(ProcessAddress) const { return std::nullopt; }

  // Such as ".NET 10.0.12 (CoreCLR)".
  virtual std::string description() const = 0;
  // What the runtime recorded about why it ended the process. Empty if it recorded nothing.
  virtual std::string failure() const { return {}; }
  // Empty if unknown.
  virtual std::string type_name(TypeHandle type) const = 0;
  virtual std::string method_name(MethodHandle) const { return {}; }
  // The name of shared generic code, with the type arguments of one call. The frame's generics
  // context gave `type` or `method`, or neither. Empty if the image's own name says as much.
  virtual std::string instance_name(const Code&, TypeHandle /*type*/,
                                    MethodHandle /*method*/) const {
    return {};
  }
  // "tier 0", "OSR", "tier 1", "ReadyToRun", "IL stub" and so on. Empty if there is nothing to say.
  virtual std::string_view code_version(const Code&) const { return {}; }
  // Whether a managed method is one of those that call funclets.
  virtual bool dispatches_exceptions(std::string_view /*name*/) const { return false; }
  // Whether a frame is the runtime's own machinery. `module` is a file name.
  virtual bool is_plumbing(std::string_view module, std::string_view name, bool managed) const = 0;
};

}  // namespace aotscope
