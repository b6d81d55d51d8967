#pragma once

#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Triple.h>

// How the MC interfaces that the decoder calls differ between versions of LLVM.

namespace aotscope {

// A triple as the target registry takes it.
#if LLVM_VERSION_MAJOR >= 22
inline const llvm::Triple& for_registry(const llvm::Triple& triple) { return triple; }
#else
inline const std::string& for_registry(const llvm::Triple& triple) { return triple.str(); }
#endif

}  // namespace aotscope
