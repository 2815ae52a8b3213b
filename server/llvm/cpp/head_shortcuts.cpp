#include "head_shortcuts.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Transforms/AggressiveInstCombine/AggressiveInstCombine.h"
#include "llvm/Transforms/IPO/CalledValuePropagation.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Instrumentation/PGOInstrumentation.h"
#include "llvm/Transforms/Utils/Mem2Reg.h"

using namespace llvm;

namespace ltod {
namespace {

/// Changes when an instruction comes or goes, or an operand becomes a constant. A change that it
/// misses costs only the inliner's precision.
uint64_t shapeOf(const Function &F) {
  uint64_t Shape = F.arg_size();
  for (const Instruction &I : instructions(F)) {
    Shape = Shape * 31 + I.getOpcode();
    for (const Value *Operand : I.operands())
      Shape = Shape * 31 + Operand->getValueID();
  }
  return Shape;
}

bool asksForInlining(const Use &Callee) {
  auto *Call = dyn_cast<CallBase>(Callee.getUser());
  return Call && Call->getAttributes().hasFnAttr(Attribute::AlwaysInline);
}

} // namespace

HeadShortcuts::HeadShortcuts(const Module &M, PassInstrumentationCallbacks &Callbacks)
    : HasProfile(M.getProfileSummary(/*IsCS=*/false) || M.getProfileSummary(/*IsCS=*/true)) {
  for (const Function &F : M)
    if (!F.isDeclaration()) {
      Shapes[F.getName()] = shapeOf(F);
      CallsAlwaysInline |= (F.hasFnAttribute(Attribute::AlwaysInline) && !F.use_empty()) ||
                           any_of(F.uses(), asksForInlining);
    }

  Callbacks.registerShouldRunOptionalPassCallback([this](StringRef Pass, Any Unit) {
    const Function *const *F = any_cast<const Function *>(&Unit);
    return !Active || shouldRun(Pass, F ? *F : nullptr);
  });
}

bool HeadShortcuts::shouldRun(StringRef Pass, const Function *F) const {
  if (Pass == InstCombinePass::name() || Pass == AggressiveInstCombinePass::name())
    return Shapes.lookup(F->getName()) != shapeOf(*F);
  if (Pass == PromotePass::name())
    return any_of(F->getEntryBlock(), IsaPred<AllocaInst>);
  if (Pass == PGOIndirectCallPromotion::name())
    return HasProfile;
  return Pass != CalledValuePropagationPass::name();
}

} // namespace ltod
