#include "assemble.h"

#include "disguise.h"
#include "marker.h"
#include "names.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace ltod::shard {
namespace {

void insert(Module &M, GlobalValue *Global) {
  if (auto *F = dyn_cast<Function>(Global))
    M.getFunctionList().push_back(F);
  else if (auto *Variable = dyn_cast<GlobalVariable>(Global))
    M.insertGlobalVariable(Variable);
  else if (auto *Alias = dyn_cast<GlobalAlias>(Global))
    M.insertAlias(Alias);
  else
    M.insertIFunc(cast<GlobalIFunc>(Global));
}

/// Aliases and block addresses cannot be declared, so no other shard's debug info may mention them.
void forgetInMetadata(Constant *C) {
  if (C->isUsedByMetadata())
    ValueAsMetadata::handleRAUW(C, PoisonValue::get(C->getType()));
  for (User *Outer : C->users())
    if (isa<Constant>(Outer) && !isa<GlobalValue>(Outer))
      forgetInMetadata(cast<Constant>(Outer));
}

bool staysBehind(const Module::ModuleFlagEntry &Flag) {
  // The first would let a shard drop the virtual functions that only other shards call. The second
  // names every hot function, and the tail computes it anew.
  return Flag.Key->getString() == "Virtual Function Elim" || Flag.Key->getString() == "CG Profile";
}

/// Each shard has its own of the first two; Mach-O has no place for the others.
bool staysBehind(const NamedMDNode &List) {
  return is_contained({"llvm.module.flags", "llvm.dbg.cu", "llvm.ident", "llvm.commandline"},
                      List.getName());
}

} // namespace

Assembler::Assembler(Program &Whole, DebugLists &Lists, SharedTypes &Types, const Settings &How)
    : Whole(Whole), Lists(Lists), Types(Types), How(How), Parked(Whole.Symbols.size()) {
  Lists.clear();
  Types.declareAll();
  for (SymbolId Id : Whole.ids())
    park(Id);
}

void Assembler::park(SymbolId Id) {
  Symbol &Each = Whole[Id];
  GlobalValue &Global = *Each.Value;
  if (!isa<Function, GlobalVariable>(Global))
    forgetInMetadata(&Global);
  if (auto *F = dyn_cast<Function>(&Global))
    for (BasicBlock &Block : *F)
      if (BlockAddress *Address = BlockAddress::lookup(&Block))
        forgetInMetadata(Address);
  if (Each.IsCopied) {
    auto &String = cast<GlobalVariable>(Global);
    String.clearMetadata();
    // With a section, no pass raises its alignment beyond what the linker merges.
    if (!String.hasSection())
      String.setSection("__TEXT,__cstring,cstring_literals");
  } else if (!Global.isDeclaration()) {
    // Its own shard must not discard it as unused.
    if (Global.hasLinkOnceLinkage() && Each.UsedByOtherShards)
      Global.setLinkage(GlobalValue::getWeakLinkage(Global.hasLinkOnceODRLinkage()));
    Parked[Id] = std::make_unique<ParkedDefinition>(Global);
  }
  bool IsLocal = Global.hasLocalLinkage();
  if (Parked[Id])
    Parked[Id]->declare();
  Global.removeFromParent();
  if (IsLocal)
    Global.setName("");
}

void Assembler::send(const Shard &Plan, uint32_t Position, Receiver Send) {
  Module M("", Whole.Merged.getContext());
  addModuleState(M, Plan, Position == 0);
  for (SymbolId Id : Plan.Owned)
    addDefinition(M, Id);
  for (SymbolId Id : Plan.Imported)
    addImport(M, Id);
  for (SymbolId Id : Plan.Folded)
    Parked[Id]->showContents();

  std::vector<DICompileUnit *> Filled = Lists.fill(Plan.Owned, Plan.Remainders);
  for (DICompositeType *Type : Plan.Types)
    Types.define(Type);
  MetadataWalk Walk(M.getContext());
  addDebugInfo(M, Plan, Filled, Walk);
  nameLocals(M);
  addUsedLists(M, Position == 0);

  Unit About{Position, Plan.Name, Plan.Weight};
  for (SymbolId Id : Plan.Owned)
    if (isa<Function>(Whole[Id].Value))
      About.Functions.emplace_back(Whole[Id].Value->getName(), Whole[Id].Origin);
  sendDisguised(M, Walk, How.RealLines, About, Send);

  for (DICompileUnit *Each : Filled)
    DebugLists::clear(*Each);
  for (DICompositeType *Type : Plan.Types)
    Types.declare(Type);
  takeBack();
}

void Assembler::addModuleState(Module &M, const Shard &Plan, bool IsFirst) const {
  const Module &Merged = Whole.Merged;
  M.setDataLayout(Merged.getDataLayout());
  M.setTargetTriple(Merged.getTargetTriple());
  if (Plan.HasModuleAssembly)
    M.setModuleInlineAsm(Merged.getModuleInlineAsm());

  SmallVector<Module::ModuleFlagEntry> Flags;
  Merged.getModuleFlagsMetadata(Flags);
  for (const Module::ModuleFlagEntry &Flag : Flags)
    if (!staysBehind(Flag))
      M.addModuleFlag(Flag.Behavior, Flag.Key->getString(), Flag.Val);

  if (IsFirst)
    for (NamedMDNode &List : Whole.Merged.named_metadata())
      if (!staysBehind(List))
        for (MDNode *Entry : List.operands())
          M.getOrInsertNamedMetadata(List.getName())->addOperand(Entry);
}

void Assembler::addDefinition(Module &M, SymbolId Id) {
  const Symbol &Each = Whole[Id];
  insert(M, Each.Value);
  Lent.push_back(Id);
  Parked[Id]->define();
  if (!Each.Value->hasLocalLinkage() || !Each.UsedByOtherShards)
    return;

  // A private symbol has no name to keep. Any other stays local under its own, which backtraces
  // and order files need, and which as a global could capture another object's references.
  GlobalValue *Shared = Each.Value;
  if (Shared->hasPrivateLinkage() && !Each.IsPinned) {
    Shared->setLinkage(GlobalValue::ExternalLinkage);
    Shared->setName(sharedName(Each));
  } else {
    Shared = GlobalAlias::create(GlobalValue::ExternalLinkage, sharedName(Each), Each.Value);
    Shared->setThreadLocalMode(Each.Value->getThreadLocalMode());
    // Or Apple's linker would strip the source name as a dead atom of no size.
    if (How.ForAppleLinker)
      M.appendModuleInlineAsm(".alt_entry \"_" + Shared->getName().str() + '"');
  }
  Shared->setVisibility(GlobalValue::HiddenVisibility);
}

void Assembler::addImport(Module &M, SymbolId Id) {
  insert(M, Whole[Id].Value);
  Lent.push_back(Id);
  if (Parked[Id] && GlobalValue::isLocalLinkage(Parked[Id]->linkage()))
    Whole[Id].Value->setName(sharedName(Whole[Id]));
}

/// Locals come last, so that each gets its source name unless this shard has another use for it.
void Assembler::nameLocals(Module &M) {
  StringMap<unsigned> Clashes;
  for (bool Pinned : {true, false})
    for (SymbolId Id : Lent) {
      const Symbol &Each = Whole[Id];
      if (!Each.Value->hasLocalLinkage() || Each.IsPinned != Pinned || Each.Name.empty())
        continue;
      std::string Name = Each.Name;
      while (M.getNamedValue(Name))
        Name = Each.Name + "." + std::to_string(++Clashes[Each.Name]);
      Each.Value->setName(Name);
    }
}

void Assembler::addUsedLists(Module &M, bool IsFirst) const {
  SmallVector<GlobalValue *> Used, CompilerUsed;
  for (SymbolId Id : Lent) {
    const Symbol &Each = Whole[Id];
    // The first shard speaks for what no shard defines.
    if (Each.Value->isDeclarationForLinker() && (Each.NeedsOwner || !IsFirst))
      continue;
    if (Each.InUsed)
      Used.push_back(Each.Value);
    if (Each.InCompilerUsed)
      CompilerUsed.push_back(Each.Value);
  }
  appendToUsed(M, Used);
  appendToCompilerUsed(M, CompilerUsed);
}

void Assembler::addDebugInfo(Module &M, const Shard &Plan, ArrayRef<DICompileUnit *> Filled,
                             MetadataWalk &Walk) {
  for (SymbolId Id : Lent)
    if (auto *Object = dyn_cast<GlobalObject>(Whole[Id].Value))
      Walk.add(*Object);
  for (NamedMDNode &List : M.named_metadata())
    Walk.add(List);
  for (DICompileUnit *Unit : Filled)
    Walk.add(Unit);
  for (DICompositeType *Type : Plan.Types)
    Walk.add(Type);

  // What only metadata mentions is declared, but gets no alias: -g must not change the code.
  for (size_t Next = 0; Next < Walk.Globals.size(); ++Next) {
    GlobalValue *Mentioned = Walk.Globals[Next];
    if (Mentioned->getParent())
      continue;
    addImport(M, Whole.idOf(Mentioned));
    Walk.add(*cast<GlobalObject>(Mentioned));
    if (const Symbol &Copy = Whole[Whole.idOf(Mentioned)]; Copy.IsCopied)
      for (SymbolId Used : Copy.Uses)
        Walk.Globals.insert(Whole[Used].Value);
  }
  listCompileUnits(M, Plan, Types, Walk);
}

void Assembler::takeBack() {
  for (SymbolId Id : Lent) {
    GlobalValue &Global = *Whole[Id].Value;
    bool IsLocal =
        GlobalValue::isLocalLinkage(Parked[Id] ? Parked[Id]->linkage() : Global.getLinkage());
    Global.removeFromParent();
    if (IsLocal)
      Global.setName("");
    if (Parked[Id] && !Global.isDeclaration())
      Parked[Id]->declare();
  }
  Lent.clear();
}

} // namespace ltod::shard
