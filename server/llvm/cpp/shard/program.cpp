#include "program.h"

#include "../apple.h"
#include "names.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// Gathers the globals that one definition refers to.
struct References {
  void add(const Value *Operand, bool MustBeNear = false) {
    auto *C = dyn_cast_or_null<Constant>(Operand);
    if (!C || isa<ConstantData>(C))
      return;
    if (auto *Address = dyn_cast<BlockAddress>(C))
      return add(Address->getFunction(), true);
    if (auto *Global = dyn_cast<GlobalValue>(C)) {
      All.insert(Global);
      // An alias has no form as a declaration. The head has resolved all but the weak ones.
      if (MustBeNear || !isa<Function, GlobalVariable>(Global))
        Near.insert(Global);
      return;
    }
    if (!Seen[MustBeNear].insert(C).second)
      return;
    // x86-64 cannot relocate a difference between symbols of two objects.
    auto *Expression = dyn_cast<ConstantExpr>(C);
    MustBeNear |= Expression && Expression->getOpcode() == Instruction::Sub;
    for (const Value *Part : C->operands())
      add(Part, MustBeNear);
  }

  SmallSetVector<const GlobalValue *, 16> All, Near;
  SmallPtrSet<const Constant *, 16> Seen[2];
};

/// Only what the linker is certain to merge may be copied: two copies of anything else could leave
/// a begin and an end pointer in different arrays.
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

/// Apple's linker merges these by content and ignores their labels, so it needs them in the object
/// that uses them.
bool isObjectiveCLiteral(const GlobalVariable &Variable) {
  const StringRef Sections[] = {"__objc_selrefs", "__objc_classrefs", "__cfstring", "__ustring",
                                "cstring_literals"};
  return Variable.hasLocalLinkage() && any_of(Sections, [&](StringRef Section) {
           return Variable.getSection().contains(Section);
         });
}

bool isCopied(const Symbol &Candidate, const Settings &How) {
  auto *Variable = dyn_cast<GlobalVariable>(Candidate.Value);
  if (!Variable || Candidate.InUsed)
    return false;
  if (How.ForAppleLinker && isObjectiveCLiteral(*Variable))
    return true;
  if (Candidate.InCompilerUsed)
    return false;
  // Annotation strings are never emitted, so there is nothing to refer to.
  if (Variable->getSection() == "llvm.metadata")
    return Variable->hasLocalLinkage();
  return How.StringsAreMerged && isMergeableString(*Variable);
}

/// LLVM knows by its name that a personality does nothing where nothing is caught. Other shards see
/// a local one under another name, and would emit tables for it.
void dropIdlePersonality(Function &F) {
  if (F.hasPersonalityFn() && isNoOpWithoutInvoke(classifyEHPersonality(F.getPersonalityFn())) &&
      none_of(F, [](const BasicBlock &Block) { return Block.isEHPad(); }))
    F.setPersonalityFn(nullptr);
}

} // namespace

bool isUsedList(const GlobalValue &Value) {
  return Value.getName() == "llvm.used" || Value.getName() == "llvm.compiler.used";
}

Program::Program(Module &M, const Origins &From, const Settings &How) : Merged(M) {
  for_each(M, dropIdlePersonality);
  if (How.ForAppleLinker)
    exposePersonalities(M);
  for (GlobalValue &Value : M.global_values())
    if (!isUsedList(Value)) {
      Ids[&Value] = Symbols.size();
      Symbols.emplace_back().Value = &Value;
    }
  markUsedLists();
  for (Symbol &Each : Symbols) {
    Each.IsCopied = isCopied(Each, How);
    Each.NeedsOwner = !Each.Value->isDeclarationForLinker() && !Each.IsCopied;
    findUses(Each);
  }
  nameSymbols(*this, From);
}

void Program::markUsedLists() {
  for (bool CompilerOnly : {false, true}) {
    SmallVector<GlobalValue *> Members;
    collectUsedGlobalVariables(Merged, Members, CompilerOnly);
    for (GlobalValue *Member : Members) {
      Symbol &Marked = Symbols[idOf(Member)];
      (CompilerOnly ? Marked.InCompilerUsed : Marked.InUsed) = true;
    }
  }
}

void Program::findUses(Symbol &User) {
  auto *F = dyn_cast<Function>(User.Value);
  if (F && !User.NeedsOwner)
    return;
  References Found;
  bool IsAlias = !isa<Function, GlobalVariable>(User.Value);
  for (const Value *Operand : User.Value->operands())
    Found.add(Operand, IsAlias);

  if (F) {
    for (Instruction &I : instructions(F)) {
      ++User.Weight;
      auto *Call = dyn_cast<CallBase>(&I);
      auto *Assembly = Call ? dyn_cast<InlineAsm>(Call->getCalledOperand()) : nullptr;
      bool HasText = Assembly && !Assembly->getAsmString().trim().empty();
      if (HasText)
        User.InlineAssembly.push_back(Assembly->getAsmString());
      // Assembly may subtract the symbols that it is handed.
      for (const Value *Operand : I.operands())
        Found.add(Operand, HasText);
    }
  } else {
    User.Weight = Found.All.size();
  }

  for (const GlobalValue *Global : Found.All)
    User.Uses.push_back(idOf(Global));
  for (const GlobalValue *Global : Found.Near)
    User.Neighbours.push_back(idOf(Global));
}

} // namespace ltod::shard
