#include "groups.h"

#include "assembly.h"

#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {

Groups::Groups(Program &Whole, const DebugLists &Lists, const Settings &How)
    : ModuleAssembly(Whole.Symbols.size()), OrderedData(ModuleAssembly + 1), Whole(Whole),
      Classes(OrderedData + 1) {
  for (SymbolId Id : Whole.ids()) {
    for (SymbolId Neighbour : Whole[Id].Neighbours)
      join(Id, Neighbour);
    // Initializer lists, Objective-C's lists and users' own sections are read as arrays. Linkers
    // also parse such sections, and expect to find what they point to in the same object.
    auto *Variable = dyn_cast<GlobalVariable>(Whole[Id].Value);
    if (Variable && (Variable->hasAppendingLinkage() || Variable->hasSection() ||
                     Variable->hasImplicitSection()))
      join(Id, OrderedData);
  }
  for (auto [A, B] : Lists.companions())
    join(A, B);
  joinAssembly(Whole, *this);
  // Only arm64 outlines by default.
  if (!How.SplitMinsize && Whole.Merged.getTargetTriple().isAArch64())
    joinMinsizeFunctions();
}

void Groups::join(SymbolId A, SymbolId B) {
  auto IsOwned = [&](SymbolId Id) { return Id >= ModuleAssembly || Whole[Id].NeedsOwner; };
  if (IsOwned(A) && IsOwned(B))
    Classes.join(A, B);
}

/// The outliner finds repeated code only within one module.
void Groups::joinMinsizeFunctions() {
  std::optional<SymbolId> First;
  for (SymbolId Id : Whole.ids()) {
    auto *F = dyn_cast<Function>(Whole[Id].Value);
    if (!F || !F->hasMinSize() || !Whole[Id].NeedsOwner)
      continue;
    First = First.value_or(Id);
    join(*First, Id);
  }
}

} // namespace ltod::shard
