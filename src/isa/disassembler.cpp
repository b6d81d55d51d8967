#include "isa/disassembler.h"

#include <mutex>
#include <vector>

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include "base/error.h"
#include "isa/assembly.h"
#include "isa/llvm_versions.h"

namespace aotscope {
namespace {

struct Backend {
  const char* triple;
  const char* features;
  unsigned syntax;
  std::array<void (*)(), 3> initializers;
};

constexpr unsigned intel_syntax = 1;
constexpr const char* arm_features = "+neon,+fp-armv8,+crc,+crypto,+dotprod,+fullfp16";
constexpr std::array x86_initializers = {LLVMInitializeX86TargetInfo, LLVMInitializeX86TargetMC,
                                         LLVMInitializeX86Disassembler};
constexpr std::array arm_initializers = {LLVMInitializeARMTargetInfo, LLVMInitializeARMTargetMC,
                                         LLVMInitializeARMDisassembler};
constexpr std::array arm64_initializers = {LLVMInitializeAArch64TargetInfo,
                                           LLVMInitializeAArch64TargetMC,
                                           LLVMInitializeAArch64Disassembler};

// In the order of InstructionSet.
constexpr std::array<Backend, 5> backends = {{
    {"x86_64-unknown-linux", "", intel_syntax, x86_initializers},
    {"i386-unknown-linux", "", intel_syntax, x86_initializers},
    {"aarch64-unknown-linux", "+all", 0, arm64_initializers},
    {"thumbv8a-unknown-linux", arm_features, 0, arm_initializers},
    {"armv8a-unknown-linux", arm_features, 0, arm_initializers},
}};

const llvm::Target& registered_target(InstructionSet set, const llvm::Triple& triple) {
  static std::mutex mutex;
  static std::array<const llvm::Target*, backends.size()> targets;
  const std::lock_guard lock(mutex);
  const llvm::Target*& target = targets.at(static_cast<size_t>(set));
  if (target != nullptr) return *target;
  // Registering writes to the Target that other threads may be reading, so do it once for a CPU.
  std::string error;
  target = llvm::TargetRegistry::lookupTarget(for_registry(triple), error);
  if (target == nullptr) {
    for (const auto initialize : backends.at(static_cast<size_t>(set)).initializers) initialize();
    target = llvm::TargetRegistry::lookupTarget(for_registry(triple), error);
  }
  if (target == nullptr) throw_unusable("LLVM cannot decode {}: {}", triple.str(), error);
  return *target;
}

// LLVM tells a symbolizer where each number lies in an x86 instruction, and tells nobody else.
class FieldRecorder final : public llvm::MCSymbolizer {
 public:
  FieldRecorder(llvm::MCContext& context, std::array<NumberField, 2>& fields)
      : MCSymbolizer(context, nullptr), fields_(fields) {}

  bool tryAddingSymbolicOperand(llvm::MCInst&, llvm::raw_ostream&, int64_t, uint64_t, bool,
                                uint64_t offset, uint64_t size, uint64_t) override {
    if (size != 0 && offset != 0) {
      fields_[fields_[0].size == 0 ? 0 : 1] = {static_cast<uint8_t>(offset),
                                               static_cast<uint8_t>(size)};
    }
    return false;
  }
  void tryAddingPcLoadReferenceComment(llvm::raw_ostream&, int64_t, uint64_t) override {}

 private:
  std::array<NumberField, 2>& fields_;
};

}  // namespace

class Disassembler::Llvm {
 public:
  Llvm(InstructionSet set, const Backend& backend)
      : set_(set),
        triple_(backend.triple),
        target_(registered_target(set, triple_)),
        registers_(target_.createMCRegInfo(for_registry(triple_))),
        assembler_(target_.createMCAsmInfo(*registers_, for_registry(triple_), options_)),
        subtarget_(target_.createMCSubtargetInfo(for_registry(triple_), "", backend.features)),
        instructions_(target_.createMCInstrInfo()),
        context_(triple_, assembler_.get(), registers_.get(), subtarget_.get()),
        disassembler_(target_.createMCDisassembler(*subtarget_, context_)),
        printer_(target_.createMCInstPrinter(triple_, backend.syntax, *assembler_, *instructions_,
                                             *registers_)),
        register_masks_(registers_->getNumRegs()) {
    printer_->setPrintImmHex(true);
    printer_->setPrintBranchImmAsAddress(true);
    if (is_x86(set))
      disassembler_->setSymbolizer(std::make_unique<FieldRecorder>(context_, fields_));
  }

  std::optional<Disassembly> disassemble(std::span<const uint8_t> bytes, uint8_t it_condition) {
    text_.clear();
    if (set_ == InstructionSet::thumb) return disassemble_thumb(bytes, it_condition);
    // LLVM makes an instruction of some x86 prefixes. They belong to the one that follows.
    for (uint8_t prefixes = 0; prefixes < bytes.size();) {
      std::optional<Disassembly> result = disassemble_one(bytes.subspan(prefixes));
      if (!result) break;
      if (!instructions_->getName(instruction_.getOpcode()).ends_with("_PREFIX")) {
        for (NumberField& field : result->fields) field.offset += prefixes;
        result->size += prefixes;
        return result;
      }
      prefixes += result->size;
    }
    return std::nullopt;
  }

 private:
  // LLVM keeps the state of an IT block to itself. So an instruction gets a block of its own, and
  // whatever block is open afterwards is used up.
  std::optional<Disassembly> disassemble_thumb(std::span<const uint8_t> bytes, uint8_t condition) {
    constexpr uint8_t it_opcode = 0xbf;
    constexpr int longest_block = 4;
    if (condition != no_condition) {
      decode(std::array{static_cast<uint8_t>(condition << 4 | 8), it_opcode});
    }
    const std::optional<Disassembly> result = disassemble_one(bytes);
    if (condition != no_condition || (bytes.size() > 1 && bytes[1] == it_opcode)) {
      for (int i = 0; i < longest_block; ++i) decode(std::array<uint8_t, 2>{0x00, 0x46});
    }
    return result;
  }

  // The size, or 0.
  uint8_t decode(std::span<const uint8_t> bytes) {
    // Not clear(), which keeps the opcode: when AArch64 bytes fail to decode, LLVM still inserts
    // that opcode's implicit operands, out of bounds.
    instruction_ = {};
    fields_ = {};
    uint64_t size = 0;
    const auto status = disassembler_->getInstruction(
        instruction_, size, {bytes.data(), bytes.size()}, Disassembly::address, comments_);
    return status == llvm::MCDisassembler::Fail ? 0 : static_cast<uint8_t>(size);
  }

  std::optional<Disassembly> disassemble_one(std::span<const uint8_t> bytes) {
    const uint8_t size = decode(bytes);
    if (size == 0) return std::nullopt;
    printer_->printInst(&instruction_, Disassembly::address, "", *subtarget_, stream_);
    const llvm::MCInstrDesc& description = instructions_->get(instruction_.getOpcode());
    return Disassembly{.text = {text_.data(), text_.size()},
                       .size = size,
                       .flow = description.isCall()     ? Flow::call
                               : description.isReturn() ? Flow::ret
                               : description.isBranch() ? Flow::jump
                                                        : Flow::next,
                       .conditional = is_conditional(description),
                       .writes = written_registers(description),
                       .fields = fields_};
  }

  bool is_conditional(const llvm::MCInstrDesc& description) const {
    constexpr int64_t always = 14;
    const auto predicate = static_cast<unsigned>(description.findFirstPredOperandIdx());
    if (!is_arm32(set_) || predicate >= instruction_.getNumOperands()) {
      return description.isConditionalBranch();
    }
    const llvm::MCOperand& condition = instruction_.getOperand(predicate);
    return condition.isImm() && condition.getImm() != always;
  }

  uint32_t written_registers(const llvm::MCInstrDesc& description) {
    uint32_t mask = 0;
    for (unsigned i = 0; i < std::min(description.getNumDefs(), instruction_.getNumOperands());
         ++i) {
      const llvm::MCOperand& operand = instruction_.getOperand(i);
      if (operand.isReg()) mask |= mask_of(operand.getReg());
    }
    for (const unsigned implicit : description.implicit_defs()) mask |= mask_of(implicit);
    return mask;
  }

  // The general registers in one of LLVM's, which may be a part ("EAX") or a pair ("R0_R1").
  uint32_t mask_of(unsigned llvm_register) {
    std::optional<uint32_t>& mask = register_masks_.at(llvm_register);
    if (!mask) {
      mask = 0;
      const std::string names = llvm::StringRef(registers_->getName(llvm_register)).lower();
      for (const llvm::StringRef name : llvm::split(names, '_')) {
        const Register number = parse_register(name, set_).number;
        if (number < max_registers) *mask |= 1U << number;
      }
    }
    return *mask;
  }

  InstructionSet set_;
  llvm::Triple triple_;
  const llvm::Target& target_;
  llvm::MCTargetOptions options_;
  std::unique_ptr<llvm::MCRegisterInfo> registers_;
  std::unique_ptr<llvm::MCAsmInfo> assembler_;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget_;
  std::unique_ptr<llvm::MCInstrInfo> instructions_;
  llvm::MCContext context_;
  std::unique_ptr<llvm::MCDisassembler> disassembler_;
  std::unique_ptr<llvm::MCInstPrinter> printer_;
  std::vector<std::optional<uint32_t>> register_masks_;
  llvm::MCInst instruction_;
  std::array<NumberField, 2> fields_;
  llvm::SmallString<128> text_;
  llvm::raw_svector_ostream stream_{text_};
  llvm::raw_null_ostream comments_;
};

Disassembler::Disassembler(InstructionSet set)
    : llvm_(std::make_unique<Llvm>(set, backends.at(static_cast<size_t>(set)))) {}

Disassembler::~Disassembler() = default;

std::optional<Disassembly> Disassembler::disassemble(std::span<const uint8_t> bytes,
                                                     uint8_t it_condition) {
  return llvm_->disassemble(bytes, it_condition);
}

}  // namespace aotscope
