#include "apple.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod {
namespace {

/// Tuning hints that upstream LLVM has renamed, and derives from the processor anyway.
bool isRenamedFeature(StringRef Feature) {
  return Feature.drop_front() == "zcm" || Feature.drop_front() == "zcz";
}

} // namespace

void translateAppleAttributes(Module &M) {
  for (Function &F : M) {
    // Upstream has no lowering for this probe. An inline one guards the stack as well.
    if (F.getFnAttribute("probe-stack").getValueAsString() == "__chkstk_darwin")
      F.addFnAttr("probe-stack", "inline-asm");

    StringRef Features = F.getFnAttribute("target-features").getValueAsString();
    if (!Features.contains("zc"))
      continue;
    SmallVector<StringRef> Kept;
    Features.split(Kept, ',', -1, /*KeepEmpty=*/false);
    erase_if(Kept, isRenamedFeature);
    F.addFnAttr("target-features", join(Kept, ","));
  }
}

void exposePersonalities(Module &M) {
  for (Function &F : M) {
    auto *Routine = F.hasPersonalityFn() ? dyn_cast<Function>(F.getPersonalityFn()) : nullptr;
    if (!Routine || !Routine->hasLocalLinkage())
      continue;
    // The mark is that of the aliases which stay in the symbol table.
    Routine->setName(Routine->getName() + ".ltod.v");
    Routine->setLinkage(GlobalValue::ExternalLinkage);
    Routine->setVisibility(GlobalValue::HiddenVisibility);
  }
}

} // namespace ltod
