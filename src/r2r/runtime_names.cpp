#include "r2r/runtime_names.h"

#include <algorithm>
#include <span>

namespace aotscope::r2r {
namespace {

// Names with spaces between them, for `first` and the numbers after it.
struct Run {
  uint32_t first;
  std::string_view names;
};

constexpr Run helpers[] = {
    {0x1, "Module GSCookie IndirectTrapThreads"},
    {0x8, "DelayLoad_MethodCall"},
    {0x10, "DelayLoad_Helper DelayLoad_Helper_Obj DelayLoad_Helper_ObjObj"},
    {0x20,
     "Throw Rethrow Overflow RngChkFail FailFast ThrowNullRef ThrowDivZero ThrowExact "
     "ThrowArgument ThrowArgumentOutOfRange ThrowPlatformNotSupported ThrowNotImplemented"},
    {0x30,
     "WriteBarrier CheckedWriteBarrier ByRefWriteBarrier BulkWriteBarrier BulkWriteBarrierSmall"},
    {0x38, "Stelem_Ref Ldelema_Ref"},
    {0x3e,
     "MemZero MemSet NativeMemSet MemCpy PInvokeBegin PInvokeEnd GCPoll ReversePInvokeEnter "
     "ReversePInvokeExit ResumeAfterCatch"},
    {0x50, "GetString LogMethodEnter"},
    {0x54, "GetRuntimeTypeHandle GetRuntimeMethodHandle GetRuntimeFieldHandle"},
    {0x58, "Box Box_Nullable Unbox Unbox_Nullable NewMultiDimArr Unbox_TypeTest"},
    {0x60,
     "NewObject NewArray CheckCastAny CheckInstanceAny GenericGcStaticBase GenericNonGcStaticBase "
     "GenericGcTlsBase GenericNonGcTlsBase VirtualFuncPtr IsInstanceOfException "
     "NewMaybeFrozenArray NewMaybeFrozenObject"},
    {0xc0,
     "LMul LMulOvf ULMulOvf LDiv LMod ULDiv ULMod LLsh LRsh LRsz Lng2Dbl ULng2Dbl Div Mod UDiv "
     "UMod"},
    {0xd0,
     "Dbl2Int Dbl2IntOvf Dbl2Lng Dbl2LngOvf Dbl2UInt Dbl2UIntOvf Dbl2ULng Dbl2ULngOvf Lng2Flt "
     "ULng2Flt"},
    {0xe0, "DblRem FltRem DblRound FltRound"},
    {0xf0, "PersonalityRoutine PersonalityRoutineFilterFunclet"},
    {0xf8, "MonitorEnter MonitorExit"},
    {0x100,
     "WriteBarrier_EAX WriteBarrier_EBX WriteBarrier_ECX WriteBarrier_ESI WriteBarrier_EDI "
     "WriteBarrier_EBP CheckedWriteBarrier_EAX CheckedWriteBarrier_EBX CheckedWriteBarrier_ECX "
     "CheckedWriteBarrier_ESI CheckedWriteBarrier_EDI CheckedWriteBarrier_EBP"},
    {0x110,
     "EndCatch StackProbe GetCurrentManagedThreadId AllocContinuation AllocContinuationClass "
     "AllocContinuationMethod InitClass InitInstClass R2RToInterpreter"},
};

constexpr Run instruction_sets[] = {
    {1, "Sse Sse2 Sse3 Ssse3 Sse41 Sse42 Avx Avx2 Aes Bmi1 Bmi2 Fma Lzcnt Pclmulqdq Popcnt"},
    {16,
     "ArmBase AdvSimd Crc32 Sha1 Sha256 Atomics X86Base Dp Rdm AvxVnni Rcpc Movbe X86Serialize"},
    {29,
     "Avx512F Avx512F_VL Avx512BW Avx512BW_VL Avx512CD Avx512CD_VL Avx512DQ Avx512DQ_VL Avx512Vbmi "
     "Avx512Vbmi_VL"},
    {39, "VectorT128 VectorT256 VectorT512 Rcpc2 Sve Avx10v1"},
    {46, "Avx10v1_V512 Evex"},
};

std::string_view name_in(std::span<const Run> runs, uint32_t number) {
  const auto after = std::ranges::upper_bound(runs, number, {}, &Run::first);
  if (after == runs.begin()) return {};
  std::string_view names = after[-1].names;
  for (uint32_t skip = number - after[-1].first; skip > 0; --skip) {
    const size_t space = names.find(' ');
    if (space == std::string_view::npos) return {};
    names.remove_prefix(space + 1);
  }
  return names.substr(0, names.find(' '));
}

}  // namespace

std::string_view helper_name(uint32_t helper) { return name_in(helpers, helper); }

std::string_view instruction_set_name(uint32_t instruction_set) {
  return name_in(instruction_sets, instruction_set);
}

}  // namespace aotscope::r2r
