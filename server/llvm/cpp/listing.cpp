#include "listing.h"

#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/CodeGen/LazyMachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/LiveRegUnits.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSymbol.h"

#include <map>

using namespace llvm;

namespace ltod {
namespace {

/// `ltod_jobs::Facts`.
enum Fact : uint8_t {
  StartsBlock = 1,
  AddressTaken = 1 << 1,
  Movable = 1 << 2,
  Calls = 1 << 3,
  Leaves = 1 << 4,
  UsesLink = 1 << 5,
  LinkIsLive = 1 << 6,
  ScratchIsLive = 1 << 7,
};

constexpr unsigned WordSize = 4;

uint8_t when(bool Holds, Fact Then) { return Holds ? Then : 0; }

/// The target's own headers are not installed, so its registers are known by name.
struct Registers {
  MCRegister Link, Frame, X16, X17;

  explicit Registers(const TargetRegisterInfo &Target) {
    for (unsigned Each = 1; Each < Target.getNumRegs(); ++Each) {
      StringRef Name = Target.getName(Each);
      for (auto [Wanted, Field] :
           {std::pair{"LR", &Link}, {"FP", &Frame}, {"X16", &X16}, {"X17", &X17}})
        if (Name == Wanted)
          *Field = Each;
    }
  }
};

/// The assembler turns a difference of two labels into a number, which nothing would put right.
bool hasLabelArithmetic(const Function &F) {
  return any_of(F, [](const BasicBlock &Block) {
    const BlockAddress *Label = BlockAddress::lookup(&Block);
    return Label && any_of(Label->users(), IsaPred<ConstantExpr>);
  });
}

bool mayRewrite(const Function &F) {
  // Each of these records addresses in the function, or constrains how it is entered and left.
  for (const char *Name :
       {"branch-target-enforcement", "sign-return-address", "ptrauth-returns", "ptrauth-calls",
        "patchable-function", "patchable-function-entry", "patchable-function-prefix",
        "function-instrument", "xray-instruction-threshold", "nooutline"})
    if (Attribute Given = F.getFnAttribute(Name); Given.isValid())
      if (Given.getValueAsString() != "false" && Given.getValueAsString() != "none")
        return false;
  for (auto Kind : {Attribute::Naked, Attribute::Hot, Attribute::OptimizeNone,
                    Attribute::SpeculativeLoadHardening})
    if (F.hasFnAttribute(Kind))
      return false;
  return !F.hasSection() && !F.hasPrefixData() && !F.hasPrologueData() && !F.hasGC() &&
         !F.hasMetadata(LLVMContext::MD_pcsections) && !hasLabelArithmetic(F);
}

/// Swift and Objective-C emit these. Any other assembly could hold labels, data or alignment.
bool isKnownAssembly(const MachineInstr &MI) {
  StringRef Text = StringRef(MI.getOperand(0).getSymbolName()).trim();
  return Text.empty() || Text == "nop" ||
         (Text.starts_with("mov\tfp, fp\t\t// marker") && !Text.contains('\n'));
}

/// Whether the instruction's size is known, and no table records its address.
bool isUnderstood(const MachineInstr &MI) {
  if (MI.getOpcode() == TargetOpcode::INLINEASM)
    return isKnownAssembly(MI);
  bool IsTargets = MI.getOpcode() > TargetOpcode::GENERIC_OP_END;
  return (IsTargets || MI.isMetaInstruction()) && !MI.isBundled() && !MI.getPreInstrSymbol() &&
         !MI.getPostInstrSymbol() && MI.getOpcode() != TargetOpcode::ANNOTATION_LABEL;
}

class Lister {
public:
  Lister(const MachineFunction &MF, const Registers &Named)
      : MF(MF), Named(Named), Instructions(*MF.getSubtarget().getInstrInfo()),
        Target(*MF.getSubtarget().getRegisterInfo()) {
    findUnsavedReturnAddress();
  }

  /// False if the function must stay as it is.
  bool add(const MachineBasicBlock &Block, bool IsHot) {
    if (Block.getAlignment() > WordSize || !all_of(Block.instrs(), isUnderstood))
      return false;
    // A return between the two halves of an exclusive access may make it fail for ever.
    bool Stays = IsHot || any_of(Block, [&](const MachineInstr &MI) { return isExclusive(MI); });
    std::vector<uint8_t> Live = liveness(Block);
    bool IsUnsaved = StartsUnsaved[Block.getNumber()], IsPrefixed = false;
    Pending |= StartsBlock | when(Block.hasAddressTaken(), AddressTaken);
    for (const MachineInstr &MI : Block) {
      uint8_t Facts = Live.back() | when(IsUnsaved, LinkIsLive);
      Live.pop_back();
      IsUnsaved = isUnsavedAfter(MI, IsUnsaved);
      Pending |= when(MI.isCFIInstruction(), StartsBlock);
      unsigned Words = MI.isMetaInstruction() ? 0 : Instructions.getInstSizeInBytes(MI) / WordSize;
      if (Words == 0)
        continue;
      noteJumpTable(MI);
      bool Prefixes = name(MI).starts_with("MOVPRFX");
      if (Words == 1 && !Stays && !Prefixes && !IsPrefixed)
        Facts |= role(MI);
      IsPrefixed = Prefixes;
      Listed.Facts += char(Facts | std::exchange(Pending, 0));
      Listed.Facts.append(Words - 1, 0);
    }
    return true;
  }

  std::optional<ListedFunction> finish() {
    // A label behind the last instruction has no facts to mark it.
    if (Pending & AddressTaken)
      return std::nullopt;
    for (auto [Index, Dispatch] : Dispatches) {
      auto Mention = Mentions.find(Index);
      if (Mention == Mentions.end())
        return std::nullopt;
      uint32_t Entries = MF.getJumpTableInfo()->getJumpTables()[Index].MBBs.size();
      Listed.JumpTables.push_back({Mention->second, Dispatch.first, Dispatch.second, Entries});
    }
    if (Mentions.size() != Dispatches.size())
      return std::nullopt;
    Listed.Symbol = MF.getTarget().getSymbol(&MF.getFunction())->getName();
    Listed.ExceptionTable = "GCC_except_table" + std::to_string(MF.getFunctionNumber());
    return std::move(Listed);
  }

private:
  StringRef name(const MachineInstr &MI) const { return Instructions.getName(MI.getOpcode()); }

  bool isExclusive(const MachineInstr &MI) const {
    StringRef Name = name(MI);
    return Name.starts_with("LDX") || Name.starts_with("LDAX") || Name.starts_with("STX") ||
           Name.starts_with("STLX");
  }

  bool isUnsavedAfter(const MachineInstr &MI, bool Before) const {
    if (MI.getFlag(MachineInstr::FrameDestroy) && MI.modifiesRegister(Named.Link, &Target))
      return true;
    return Before && !(MI.getFlag(MachineInstr::FrameSetup) && MI.mayStore() &&
                       MI.readsRegister(Named.Link, &Target));
  }

  /// Liveness alone would give the register away on a path that never returns, and a backtrace
  /// would then lack the caller.
  void findUnsavedReturnAddress() {
    StartsUnsaved.resize(MF.getNumBlockIDs());
    for (SmallVector<const MachineBasicBlock *> Work{&MF.front()}; !Work.empty();) {
      const MachineBasicBlock *Block = Work.pop_back_val();
      if (StartsUnsaved[Block->getNumber()])
        continue;
      bool IsUnsaved = StartsUnsaved[Block->getNumber()] = true;
      for (const MachineInstr &MI : *Block)
        IsUnsaved = isUnsavedAfter(MI, IsUnsaved);
      if (IsUnsaved)
        append_range(Work, Block->successors());
    }
  }

  /// Ahead of each instruction, the last one first.
  std::vector<uint8_t> liveness(const MachineBasicBlock &Block) const {
    std::vector<uint8_t> Facts;
    LiveRegUnits Live(Target);
    Live.addLiveOuts(Block);
    for (const MachineInstr &MI : reverse(Block)) {
      if (!MI.isDebugInstr())
        Live.stepBackward(MI);
      Facts.push_back(
          when(!Live.available(Named.Link), LinkIsLive) |
          when(!Live.available(Named.X16) || !Live.available(Named.X17), ScratchIsLive));
    }
    return Facts;
  }

  uint8_t role(const MachineInstr &MI) const {
    bool IsOfFrame = MI.getFlag(MachineInstr::FrameSetup) || MI.getFlag(MachineInstr::FrameDestroy);
    bool NamesLink = false;
    for (const MachineOperand &Operand : MI.operands()) {
      if (Operand.isReg() && Operand.getReg() && !Operand.isImplicit())
        NamesLink |= Target.regsOverlap(Operand.getReg(), Named.Link);
      else if (Operand.isMBB() || Operand.isJTI() || Operand.isBlockAddress() ||
               Operand.isMCSymbol() || Operand.isTargetIndex())
        return 0;
    }
    if (MI.isReturn())
      return Movable | Leaves;
    if (MI.isCall())
      return IsOfFrame || NamesLink ? 0 : Movable | Calls;
    // Objective-C's runtime looks for `mov x29, x29` at a return address.
    bool IsMarker = !IsOfFrame && MI.modifiesRegister(Named.Frame, &Target);
    if (IsMarker || MI.isTerminator() || MI.isInlineAsm() || MI.hasUnmodeledSideEffects() ||
        MI.isNotDuplicable())
      return 0;
    NamesLink |= MI.readsRegister(Named.Link, &Target) || MI.modifiesRegister(Named.Link, &Target);
    return Movable | when(NamesLink, UsesLink);
  }

  void noteJumpTable(const MachineInstr &MI) {
    uint32_t Here = Listed.Facts.size();
    for (const MachineOperand &Operand : MI.operands()) {
      if (!Operand.isJTI())
        continue;
      StringRef Name = name(MI);
      unsigned Bits;
      if (Name.consume_front("JumpTableDest") && !Name.getAsInteger(10, Bits))
        Dispatches.insert({Operand.getIndex(), {Here, Bits / 8}});
      else
        Mentions.insert({Operand.getIndex(), Here});
    }
  }

  const MachineFunction &MF;
  const Registers &Named;
  const TargetInstrInfo &Instructions;
  const TargetRegisterInfo &Target;
  /// By block: whether the link register may hold the only copy of the return address.
  std::vector<bool> StartsUnsaved;
  /// The facts that the next instruction inherits from labels and directives.
  uint8_t Pending = 0;
  /// By jump table: a place that names it, and the place and entry size of its first use.
  std::map<int, uint32_t> Mentions;
  std::map<int, std::pair<uint32_t, uint8_t>> Dispatches;
  ListedFunction Listed;
};

} // namespace

class Listing::Pass : public MachineFunctionPass {
public:
  explicit Pass(Listing &Owner) : MachineFunctionPass(ID), Owner(Owner) {}

  StringRef getPassName() const override { return "List instructions for outlining"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<ProfileSummaryInfoWrapperPass>();
    Usage.addRequired<LazyMachineBlockFrequencyInfoPass>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Owner.HasRun = true;
    const Function &F = MF.getFunction();
    if ((Owner.OnlyMinsize && !F.hasMinSize()) || !mayRewrite(F) || MF.getAlignment() > WordSize ||
        F.getAlign().valueOrOne() > WordSize || !MF.getRegInfo().tracksLiveness())
      return false;
    if (!Named)
      Named.emplace(*MF.getSubtarget().getRegisterInfo());
    const ProfileSummaryInfo &Profile = getAnalysis<ProfileSummaryInfoWrapperPass>().getPSI();
    MachineBlockFrequencyInfo *Counts =
        Profile.hasProfileSummary() ? &getAnalysis<LazyMachineBlockFrequencyInfoPass>().getBFI()
                                    : nullptr;
    Lister Blocks(MF, *Named);
    for (const MachineBasicBlock &Block : MF)
      if (!Blocks.add(Block, Counts && Profile.isHotBlock(&Block, Counts)))
        return false;
    if (std::optional<ListedFunction> Listed = Blocks.finish())
      Owner.Functions.push_back(std::move(*Listed));
    return false;
  }

private:
  static inline char ID = 0;
  Listing &Owner;
  std::optional<Registers> Named;
};

Listing::Listing(const Module &M, bool OnlyMinsize)
    : OnlyMinsize(OnlyMinsize),
      IsAwaited(any_of(M,
                       [&](const Function &F) {
                         return !F.isDeclarationForLinker() && (F.hasMinSize() || !OnlyMinsize);
                       })),
      Hook([this](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Passes) {
        if (!IsAwaited)
          return;
        Machine.setMachineOutliner(false);
        // The last pass that changes code.
        Passes->insertPass(&UnpackMachineBundlesID, new Pass(*this));
      }) {}

Expected<std::string> Listing::encoded() const {
  if (IsAwaited && !HasRun)
    return createStringError("this LLVM's code generator lacks the pass that outlining follows");
  return encode(Functions);
}

} // namespace ltod
