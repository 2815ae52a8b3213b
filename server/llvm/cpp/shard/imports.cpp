#include "imports.h"

#include "debug_info.h"

#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace ltod::shard {

Imports::Imports(Module &M) : M(M) {
  for (Function &F : M) {
    if (!F.isDeclaration() || !F.hasExternalLinkage() || !F.isDSOLocal() || !F.hasAddressTaken())
      continue;
    StandIns[F.getName()] = F.getAttributes();
    // Passes deduce nothing from a body with this linkage, and leave one with these attributes
    // alone. Its jump stops even a call that insists on inlining.
    F.setLinkage(GlobalValue::AvailableExternallyLinkage);
    F.addFnAttr(Attribute::NoInline);
    F.addFnAttr(Attribute::OptimizeNone);
    IRBuilder<> Body(BasicBlock::Create(M.getContext(), "", &F));
    Value *Anywhere = ConstantPointerNull::get(Body.getPtrTy());
    Body.CreateIndirectBr(Body.CreateLoad(Body.getPtrTy(), Anywhere, /*isVolatile=*/true), 0);
  }
}

void Imports::drop() {
  for (Function &F : M) {
    if (!F.hasAvailableExternallyLinkage())
      continue;
    bool IsDescribed = F.getSubprogram();
    F.deleteBody();
    if (IsDescribed)
      describeByName(F);
    if (auto Found = StandIns.find(F.getName()); Found != StandIns.end())
      F.setAttributes(Found->second);
  }
}

} // namespace ltod::shard
