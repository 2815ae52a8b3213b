#include "debug_lists.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace ltod::shard {
namespace {

const DISubprogram *enclosingFunction(const DIGlobalVariable *Variable) {
  auto *Scope = dyn_cast_or_null<DILocalScope>(Variable->getScope());
  return Scope ? Scope->getSubprogram() : nullptr;
}

size_t lengthOf(const MDTuple *List) { return List ? List->getNumOperands() : 0; }

} // namespace

DebugLists::DebugLists(const Program &Whole) : Whole(Whole) {
  if (const NamedMDNode *All = Whole.Merged.getNamedMetadata("llvm.dbg.cu"))
    for (const MDNode *Unit : All->operands())
      Units.push_back(const_cast<DICompileUnit *>(cast<DICompileUnit>(Unit)));
  findStorage();
  findHosts();
  Identities OfUnits;
  for (DICompileUnit *Unit : Units)
    place(Unit, OfUnits);
}

void DebugLists::findStorage() {
  for (SymbolId Id : Whole.ids()) {
    auto *Variable = dyn_cast<GlobalVariable>(Whole[Id].Value);
    if (!Variable || !Whole[Id].NeedsOwner)
      continue;
    SmallVector<DIGlobalVariableExpression *, 1> Attached;
    Variable->getDebugInfo(Attached);
    // A structure that was split into several globals has one description.
    for (const DIGlobalVariableExpression *Piece : Attached)
      if (auto [First, IsNew] = Storage.try_emplace(Piece->getVariable(), Id); !IsNew)
        Companions.emplace_back(First->second, Id);
  }
}

/// dsymutil drops a static whose function has no code in the same object.
void DebugLists::findHosts() {
  for (const DICompileUnit *Unit : Units)
    for (const DIGlobalVariableExpression *Each : Unit->getGlobalVariables())
      if (const DISubprogram *Enclosing = enclosingFunction(Each->getVariable()))
        Hosts.try_emplace(Enclosing);

  size_t Homeless = Hosts.size();
  auto Offer = [&](const DISubprogram *Subprogram, SymbolId Host) {
    if (auto Found = Hosts.find(Subprogram); Found != Hosts.end() && !Found->second) {
      Found->second = Host;
      --Homeless;
    }
  };
  auto Functions = make_filter_range(Whole.ids(), [&](SymbolId Id) {
    return isa<Function>(Whole[Id].Value) && Whole[Id].NeedsOwner;
  });
  for (SymbolId Id : Functions)
    Offer(cast<Function>(Whole[Id].Value)->getSubprogram(), Id);
  for (SymbolId Id : Functions) {
    if (!Homeless)
      return;
    const Metadata *LastScope = nullptr;
    for (const Instruction &I : instructions(cast<Function>(Whole[Id].Value))) {
      const DILocation *At = I.getDebugLoc();
      if (!At || std::exchange(LastScope, At->getRawScope()) == At->getRawScope())
        continue;
      for (; At->getInlinedAt(); At = At->getInlinedAt())
        Offer(At->getScope()->getSubprogram(), Id);
    }
  }
}

void DebugLists::place(DICompileUnit *Unit, Identities &OfUnits) {
  Remainder Left{};
  for (DIGlobalVariableExpression *Each : Unit->getGlobalVariables()) {
    const DIGlobalVariable *Variable = Each->getVariable();
    // String literals have no symbol, so their descriptions never reach a debugger.
    if (Variable->getName().empty())
      continue;
    std::optional<SymbolId> Host = Hosts.lookup(enclosingFunction(Variable));
    if (auto Stored = Storage.find(Variable); Stored != Storage.end()) {
      if (Host)
        Companions.emplace_back(*Host, Stored->second);
      Host = Stored->second;
    }
    if (Host)
      Entries[*Host].push_back({Unit, Each});
    else
      Left.Variables.push_back(Each);
  }

  Left.Unit = Unit;
  Left.Enums = Unit->getEnumTypes().get();
  Left.RetainedTypes = Unit->getRetainedTypes().get();
  Left.Imports = Unit->getImportedEntities().get();
  Left.Macros = Unit->getMacros().get();
  // A unit with a DWO id stands for a Clang module.
  Left.Weight = Left.Variables.size() + lengthOf(Left.Enums) + lengthOf(Left.RetainedTypes) +
                lengthOf(Left.Imports) + lengthOf(Left.Macros) + (Unit->getDWOId() != 0);
  if (!Left.Weight || Unit->getEmissionKind() == DICompileUnit::NoDebug)
    return;
  Left.Identity = OfUnits.next(sys::path::filename(Unit->getFilename()));
  Remainders.push_back(std::move(Left));
}

void DebugLists::clear() {
  for (DICompileUnit *Unit : Units)
    clear(*Unit);
}

void DebugLists::clear(DICompileUnit &Unit) {
  Unit.replaceGlobalVariables(nullptr);
  Unit.replaceEnumTypes(nullptr);
  Unit.replaceRetainedTypes(nullptr);
  Unit.replaceImportedEntities(nullptr);
  Unit.replaceMacros(nullptr);
}

std::vector<DICompileUnit *> DebugLists::fill(ArrayRef<SymbolId> Owned,
                                              ArrayRef<uint32_t> OwnedRemainders) const {
  MapVector<DICompileUnit *, SmallVector<Metadata *>> Variables;
  for (uint32_t Index : OwnedRemainders) {
    const Remainder &Left = Remainders[Index];
    Variables[Left.Unit] = Left.Variables;
    Left.Unit->replaceEnumTypes(Left.Enums);
    Left.Unit->replaceRetainedTypes(Left.RetainedTypes);
    Left.Unit->replaceImportedEntities(Left.Imports);
    Left.Unit->replaceMacros(Left.Macros);
  }
  for (SymbolId Id : Owned)
    if (auto Found = Entries.find(Id); Found != Entries.end())
      for (const Entry &Each : Found->second)
        Variables[Each.Unit].push_back(Each.Variable);

  std::vector<DICompileUnit *> Filled;
  for (auto &[Unit, List] : Variables) {
    Unit->replaceGlobalVariables(MDTuple::get(Unit->getContext(), List));
    Filled.push_back(Unit);
  }
  return Filled;
}

} // namespace ltod::shard
