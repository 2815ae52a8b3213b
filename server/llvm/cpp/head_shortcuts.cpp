#include "head_shortcuts.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"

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

} // namespace

HeadShortcuts::HeadShortcuts(const Module &M, PassInstrumentationCallbacks &Callbacks) {
  for (const Function &F : M)
    if (!F.isDeclaration())
      Shapes[F.getName()] = shapeOf(F);

  Callbacks.registerShouldRunOptionalPassCallback([this](StringRef Pass, Any Unit) {
    if (!Active)
      return true;
    if (Pass != "InstCombinePass" && Pass != "AggressiveInstCombinePass")
      return Pass != "CalledValuePropagationPass";
    const Function *F = any_cast<const Function *>(Unit);
    return Shapes.lookup(F->getName()) != shapeOf(*F);
  });
}

} // namespace ltod
