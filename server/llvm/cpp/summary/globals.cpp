#include "globals.h"

#include "../types.h"
#include "calls.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/LTO/LTO.h"

using namespace llvm;

namespace ltod {
namespace {

uint32_t when(bool Holds, uint32_t Flag) { return Holds ? Flag : 0; }

/// Gathers the globals that one definition refers to.
class References {
public:
  References(const SourceModule &Source, const GlobalValue &User) : Source(Source), User(User) {}

  void add(const Value *Operand, bool MustBeNear = false) {
    auto *C = dyn_cast_or_null<Constant>(Operand);
    if (!C || isa<ConstantData>(C))
      return;
    if (auto *Address = dyn_cast<BlockAddress>(C))
      return add(Address->getFunction(), true);
    if (auto *Global = dyn_cast<GlobalValue>(C))
      return note(Global, manner::Address | when(MustBeNear, manner::Near), 0);
    if (!Seen[MustBeNear].insert(C).second)
      return;
    if (!MustBeNear && isFarRelativePointer(*C)) {
      add(C->getOperand(0));
      return add(C->getOperand(1), true);
    }
    // Any other difference may have to be known when it is assembled.
    MustBeNear |= Operator::getOpcode(C) == Instruction::Sub;
    for (const Value *Part : C->operands())
      add(Part, MustBeNear);
  }

  void note(const GlobalValue *Global, uint8_t Manner, uint32_t Calls) {
    if (std::optional<uint32_t> Index = Source.indexOf(Global)) {
      GlobalUse &Use = All.insert({*Index, {*Index, 0, 0}}).first->second;
      Use.Manner |= Manner;
      Use.Calls += Calls;
    }
  }

  std::vector<GlobalUse> take() {
    auto Uses = make_second_range(All);
    return {Uses.begin(), Uses.end()};
  }

private:
  static const GlobalValue *baseOf(const Value *Number) {
    auto *Address = dyn_cast<PtrToIntOperator>(Number);
    const Value *Pointer = Address ? Address->getPointerOperand() : nullptr;
    auto *Place = dyn_cast_or_null<GEPOperator>(Pointer);
    return dyn_cast_or_null<GlobalValue>(Place ? Place->getPointerOperand() : Pointer);
  }

  /// LLVM turns a private pointer into a reference to the GOT, if it sees the definition.
  static bool standsForGOTEntry(const GlobalValue &Global) {
    auto *Variable = dyn_cast<GlobalVariable>(&Global);
    return Variable && Variable->hasLocalLinkage() && Variable->hasGlobalUnnamedAddr() &&
           Variable->isConstant() && isa<GlobalValue>(Variable->getInitializer());
  }

  /// A variable's distance to a symbol, which may lie in any object.
  bool isFarRelativePointer(const Constant &C) const {
    if (Operator::getOpcode(&C) != Instruction::Sub || !isa<GlobalVariable>(User))
      return false;
    const GlobalValue *Target = baseOf(C.getOperand(0));
    return Target && !standsForGOTEntry(*Target) && baseOf(C.getOperand(1)) == &User;
  }

  const SourceModule &Source;
  const GlobalValue &User;
  SmallMapVector<uint32_t, GlobalUse, 16> All;
  SmallPtrSet<const Constant *, 16> Seen[2];
};

/// The blocks that every path to a return passes.
SmallPtrSet<const BasicBlock *, 8> blocksBeforeReturn(Function &F,
                                                      const DominatorTree &Dominators) {
  BasicBlock *Last = nullptr;
  for (BasicBlock &Block : F)
    if (isa<ReturnInst>(Block.getTerminator()) && Dominators.isReachableFromEntry(&Block))
      Last = Last ? Dominators.findNearestCommonDominator(Last, &Block) : &Block;
  SmallPtrSet<const BasicBlock *, 8> Passed;
  for (DomTreeNode *Node = Last ? Dominators[Last] : nullptr; Node; Node = Node->getIDom())
    Passed.insert(Node->getBlock());
  return Passed;
}

/// The blocks in which the inliner gives the last call of a function no bonus. That matters only in
/// a function that is small enough to be imported.
SmallPtrSet<const BasicBlock *, 8> coldBlocks(Function &F, DominatorTree &Dominators) {
  constexpr unsigned MostBlocks = 64, ColdPercent = 2;
  SmallPtrSet<const BasicBlock *, 8> Cold;
  if (F.size() == 1 || F.size() > MostBlocks)
    return Cold;
  LoopInfo Loops(Dominators);
  BranchProbabilityInfo Branches(F, Loops, nullptr, &Dominators);
  BlockFrequencyInfo Blocks(F, Branches, Loops);
  BlockFrequency Least = Blocks.getEntryFreq() * BranchProbability(ColdPercent, 100);
  for (const BasicBlock &Block : F)
    if (Blocks.getBlockFreq(&Block) < Least || isa<UnreachableInst>(Block.getTerminator()))
      Cold.insert(&Block);
  return Cold;
}

constexpr int InstructionCost = 5, CallPenalty = 25;

int callCost(size_t Arguments) { return CallPenalty + InstructionCost * (1 + Arguments); }

/// As the inliner counts it, without knowing the target or the caller.
int inlineCost(const Instruction &I) {
  if (auto *Intrinsic = dyn_cast<IntrinsicInst>(&I))
    return Intrinsic->isAssumeLikeIntrinsic() ? 0 : InstructionCost;
  if (auto *Call = dyn_cast<CallBase>(&I))
    return callCost(Call->arg_size());
  if (auto *Switch = dyn_cast<SwitchInst>(&I))
    return InstructionCost * std::min(2 * Switch->getNumCases(), 4 + Switch->getNumCases());
  auto *Address = dyn_cast<GetElementPtrInst>(&I);
  auto *Branch = dyn_cast<BranchInst>(&I);
  bool IsFree = (Address && Address->hasAllConstantIndices()) ||
                (Branch && Branch->isUnconditional()) ||
                isa<PHINode, ReturnInst, UnreachableInst, AllocaInst, ExtractValueInst, FreezeInst,
                    TruncInst, ZExtInst, BitCastInst, PtrToIntInst, IntToPtrInst>(I);
  return IsFree ? 0 : InstructionCost;
}

/// The inliner also looks through a pointer to its caller's stack.
bool helpsTheInliner(const Value *Argument) {
  return isa<Constant>(Argument) || isa<AllocaInst>(Argument->stripInBoundsConstantOffsets());
}

/// A runtime reads the one table that code generation makes of all of these in a module.
bool entersStackMaps(const Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  return Call && is_contained({Intrinsic::experimental_stackmap, Intrinsic::experimental_patchpoint,
                               Intrinsic::experimental_patchpoint_void,
                               Intrinsic::experimental_gc_statepoint},
                              Call->getIntrinsicID());
}

void summarizeBody(Function &F, References &Found, GlobalSummary &Into) {
  bool IsOpaque = F.hasOptNone() || F.hasFnAttribute(Attribute::Naked) || F.isPresplitCoroutine();
  bool Unwinds = IsOpaque, CanBeCopied = !F.hasPrefixData() && !F.hasPrologueData();
  DominatorTree Dominators(F);
  auto BeforeReturn = blocksBeforeReturn(F, Dominators), Cold = coldBlocks(F, Dominators);
  int64_t Cost = -callCost(F.arg_size());
  for (const Instruction &I : instructions(F)) {
    ++Into.Weight;
    Cost += inlineCost(I);
    auto *Call = dyn_cast<CallBase>(&I);
    if (!Call) {
      for (const Value *Operand : I.operands())
        Found.add(Operand);
      continue;
    }
    auto *Assembly = dyn_cast<InlineAsm>(Call->getCalledOperand());
    bool HasText = Assembly && !Assembly->getAsmString().trim().empty();
    if (HasText)
      Into.Assembly += (Assembly->getAsmString() + "\n").str();
    // Assembly may subtract the symbols that it is handed.
    for (const Value *Operand : drop_end(Call->operands()))
      Found.add(Operand, HasText);
    CanBeCopied &= !Call->cannotDuplicate();

    auto *Callee = dyn_cast<GlobalValue>(Call->getCalledOperand());
    if (!Callee || Callee->getValueType() != Call->getFunctionType() ||
        Callee->getName().starts_with("llvm.")) {
      Found.add(Call->getCalledOperand());
      Unwinds |= !Call->doesNotThrow();
      continue;
    }
    // An invoke's handler may return although its callee does not.
    bool Precedes = !IsOpaque && isa<CallInst>(Call) && BeforeReturn.contains(I.getParent());
    Found.note(Callee,
               when(any_of(Call->args(), helpsTheInliner), manner::ConstantArgument) |
                   when(!Call->doesNotThrow(), manner::MayUnwind) |
                   when(Precedes, manner::PrecedesReturn) |
                   when(Cold.contains(I.getParent()), manner::Cold),
               1);
  }
  // To the planner that table is like a label of assembly, whose definers stay together.
  if (F.hasGC() || any_of(instructions(F), entersStackMaps))
    Into.Assembly += "__LLVM_StackMaps:\n";
  // A resume passes on only what some call threw.
  Into.Traits |= when(Unwinds, trait::UnwindsItself);
  // A single block has half as much again to spend.
  Into.Size = std::clamp<int64_t>(F.size() == 1 ? Cost * 2 / 3 : Cost, 0, INT32_MAX);
  bool IsInlinable = !IsOpaque && CanBeCopied && !F.hasFnAttribute(Attribute::NoInline) &&
                     none_of(F, [](const BasicBlock &Block) { return Block.hasAddressTaken(); }) &&
                     isInlineViable(F).isSuccess();
  Into.Traits |= when(IsInlinable, trait::Inlinable);
}

uint64_t mixType(uint64_t Hash, const Type *T) {
  Hash = mix(mix(Hash, T->getTypeID()), T->getPrimitiveSizeInBits().getKnownMinValue());
  if (auto *Array = dyn_cast<ArrayType>(T))
    Hash = mix(Hash, Array->getNumElements());
  for (const Type *Part : T->subtypes())
    Hash = mixType(Hash, Part);
  return Hash;
}

void summarizeFunction(Function &F, References &Found, GlobalSummary &Into) {
  Into.Kind = GlobalSummary::Function;
  Into.Fingerprint = mix(mixType(F.getCallingConv(), F.getFunctionType()), F.isVarArg());
  Into.Traits |= when(F.getSubprogram(), trait::Described) |
                 when(F.doesNotReturn(), trait::NoReturn) | when(F.doesNotThrow(), trait::NoUnwind);
  if (F.isDeclaration())
    return;
  Into.Traits |= when(F.hasFnAttribute(Attribute::AlwaysInline), trait::AlwaysInline) |
                 when(F.hasFnAttribute(Attribute::InlineHint), trait::InlineHint) |
                 when(F.hasOptSize(), trait::OptimizedForSize) |
                 when(F.hasMinSize(), trait::Minsize) |
                 // Clang puts C++ initializers in this one.
                 when(F.hasSection() && !F.getSection().contains("__StaticInit"), trait::InSection);
  if (!F.hasLocalLinkage())
    Into.Attributes = callerAttributes(F);
  summarizeBody(F, Found, Into);
}

bool isOnlyRead(const Value &Pointer, SmallPtrSetImpl<const Value *> &Seen) {
  return all_of(Pointer.uses(), [&](const Use &Each) {
    const User *By = Each.getUser();
    if (auto *Load = dyn_cast<LoadInst>(By))
      return Load->isSimple();
    if (auto *Copy = dyn_cast<MemTransferInst>(By))
      return !Copy->isVolatile() && &Each == &Copy->getRawSourceUse();
    if (isa<GEPOperator, PHINode, SelectInst>(By))
      return !Seen.insert(By).second || isOnlyRead(*By, Seen);
    return isa<ICmpInst>(By);
  });
}

bool isMergeableString(const GlobalVariable &Variable) {
  if (!Variable.hasPrivateLinkage() || !Variable.isConstant() || !Variable.hasGlobalUnnamedAddr() ||
      Variable.hasSection() || Variable.isThreadLocal() || Variable.getAlign().valueOrOne() > 16)
    return false;
  const Constant *Contents = Variable.getInitializer();
  if (auto *Array = dyn_cast<ConstantDataArray>(Contents))
    return Array->isCString();
  Type *EmptyString = ArrayType::get(Type::getInt8Ty(Variable.getContext()), 1);
  return Contents->getType() == EmptyString && Contents->isNullValue();
}

bool isObjectiveCLiteral(const GlobalVariable &Variable) {
  const StringRef Sections[] = {"__objc_selrefs", "__objc_classrefs", "__cfstring", "__ustring",
                                "cstring_literals"};
  return any_of(Sections, [&](StringRef Each) { return Variable.getSection().contains(Each); });
}

/// Compilers give whole families of data one name: string literals, selectors, tables. The text
/// that they lead to tells them apart.
uint64_t mixContents(uint64_t Hash, const Constant *C, unsigned Depth) {
  if (auto *Data = dyn_cast<ConstantDataSequential>(C))
    return mix(Hash, Data->getRawDataValues());
  if (Depth == 0 || isa<BlockAddress>(C))
    return Hash;
  if (auto *Global = dyn_cast<GlobalValue>(C); Global && !Global->hasPrivateLinkage())
    return mix(Hash, Global->getName().split('.').first);
  constexpr unsigned EnoughParts = 8;
  for (unsigned Index : seq(isa<Function>(C) ? 0 : std::min(C->getNumOperands(), EnoughParts)))
    Hash = mixContents(Hash, cast<Constant>(C->getOperand(Index)), Depth - 1);
  return Hash;
}

void summarizeVariable(const GlobalVariable &Variable, GlobalSummary &Into) {
  Into.Kind = GlobalSummary::Variable;
  SmallPtrSet<const Value *, 16> Seen;
  Into.Traits |= when(Variable.isConstant(), trait::Constant) |
                 when(isOnlyRead(Variable, Seen), trait::OnlyRead);
  if (Variable.isDeclaration())
    return;
  const DataLayout &Layout = Variable.getDataLayout();
  Into.Size = std::min<uint64_t>(Layout.getTypeAllocSize(Variable.getValueType()), UINT32_MAX);
  Into.Alignment = Variable.getPointerAlignment(Layout).value();
  bool IsPlain = !Variable.isExternallyInitialized() && !Variable.isThreadLocal();
  Into.Traits |= when(Variable.hasMetadata(LLVMContext::MD_dbg), trait::Described) |
                 when(IsPlain, trait::PlainData) |
                 when(Variable.hasSection() || Variable.hasImplicitSection(), trait::InSection) |
                 when(isMergeableString(Variable), trait::MergeableString) |
                 when(isObjectiveCLiteral(Variable), trait::ObjCLiteral) |
                 when(Variable.getSection() == "llvm.metadata", trait::Annotation);
  // A string's description never reaches a debugger.
  if (Into.Traits & trait::MergeableString)
    Into.Traits &= ~trait::Described;
  if (Variable.hasPrivateLinkage() || (Variable.hasLocalLinkage() && Variable.hasSection()))
    Into.Fingerprint = mixContents(0, Variable.getInitializer(), 4);
}

/// The names that passes or code generation may start to use.
class LibraryNames {
public:
  explicit LibraryNames(const Triple &Target) : Library(Target) {
    for (const char *Name : lto::LTO::getRuntimeLibcallSymbols(Target))
      Runtime.insert(Name);
    Runtime.insert("__stack_chk_guard");
  }

  /// Listing them takes longer than summarizing a small module.
  static const LibraryNames &of(const Triple &Target) {
    static auto &Known = *new StringMap<LibraryNames>;
    return Known.try_emplace(Target.str(), Target).first->second;
  }

  uint32_t traitsOf(StringRef Name) const {
    LibFunc Known;
    if (Runtime.contains(Name))
      return trait::RuntimeCall | trait::LibraryName;
    return when(Library.getLibFunc(Name, Known), trait::LibraryName);
  }

private:
  TargetLibraryInfoImpl Library;
  StringSet<> Runtime;
};

} // namespace

std::vector<GlobalSummary> summarizeGlobals(SourceModule &Source) {
  Module &M = Source.module();
  const LibraryNames &Reserved = LibraryNames::of(M.getTargetTriple());
  ProfileSummaryInfo Profile(M);
  std::vector<GlobalSummary> All(Source.Globals.size());
  auto Mark = [&](const Value *Marked, uint32_t Trait) {
    if (auto *Global = dyn_cast<GlobalValue>(Marked->stripPointerCasts()))
      if (std::optional<uint32_t> Index = Source.indexOf(Global))
        All[*Index].Traits |= Trait;
  };

  for (auto [Global, Into] : zip(Source.Globals, All)) {
    Into.Name = Global->getName();
    Into.Links = Global->getLinkage();
    Into.Traits |= Reserved.traitsOf(Into.Name.split('.').first) & trait::LibraryName;
    Into.Traits |= Reserved.traitsOf(Into.Name) | when(!Global->isDeclaration(), trait::Defined) |
                   when(Global->hasHiddenVisibility(), trait::Hidden) |
                   when(Global->isDSOLocal(), trait::DSOLocal) |
                   when(Global->hasGlobalUnnamedAddr(), trait::UnnamedAddress);
    References Found(Source, *Global);
    bool IsAlias = !isa<Function, GlobalVariable>(Global);
    for (const Value *Operand : Global->operands())
      Found.add(Operand, IsAlias);
    if (auto *F = dyn_cast<Function>(Global)) {
      summarizeFunction(*F, Found, Into);
      Into.Takes = summarizeParameters(*F, Source);
      Into.Traits |= when(Profile.isFunctionEntryHot(F), trait::Hot);
      if (F->hasPersonalityFn())
        Mark(F->getPersonalityFn(), trait::Personality);
    } else if (auto *Variable = dyn_cast<GlobalVariable>(Global)) {
      summarizeVariable(*Variable, Into);
    } else {
      Into.Kind = GlobalSummary::Alias;
      auto *Alias = dyn_cast<GlobalAlias>(Global);
      bool IsPlain = Alias && isa<Function, GlobalVariable>(Alias->getAliasee());
      auto *Place = Alias ? dyn_cast<GEPOperator>(Alias->getAliasee()) : nullptr;
      bool IsOffset = Place && Place->hasAllConstantIndices() && !Alias->isThreadLocal() &&
                      isa<GlobalVariable>(Place->getPointerOperand());
      Into.Traits |= when(IsPlain, trait::PlainAlias) | when(IsOffset, trait::OffsetAlias);
    }
    Into.Uses = Found.take();
    if (!isa<Function>(Global))
      Into.Weight = Into.Uses.size();
  }

  for (bool CompilerOnly : {false, true}) {
    SmallVector<GlobalValue *> Members;
    collectUsedGlobalVariables(M, Members, CompilerOnly);
    for (GlobalValue *Member : Members)
      Mark(Member, CompilerOnly ? trait::CompilerUsed : trait::Used);
  }
  return All;
}

} // namespace ltod
