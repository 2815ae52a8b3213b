#include "x86.h"

#include "job_context.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace ltod {
namespace {

/// As in `ltod_macho`, which turns each such symbol into a reference.
constexpr StringLiteral StandInPrefix = "ltod.far.", StandInSection = "__DATA,__ltod_far";

/// LLVM 22 does not store the stack arguments of a `musttail` call with these conventions. They
/// guarantee the jump for a plain tail call too.
void relaxTailCalls(Function &F) {
  for (BasicBlock &Block : F) {
    CallInst *Call = Block.getTerminatingMustTailCall();
    if (!Call || !is_contained({CallingConv::SwiftTail, CallingConv::Tail}, Call->getCallingConv()))
      continue;
    Call->setTailCallKind(CallInst::TCK_Tail);
    F.removeFnAttr("disable-tail-calls");
  }
}

/// The assembler refuses a relative pointer to a symbol of another object, although linkers take
/// one. So it gets to see a definition in that symbol's place.
class FarTargets final : ValueMaterializer {
public:
  explicit FarTargets(Module &M) : M(M) {}

  void replaceIn(GlobalVariable &Variable) {
    Variable.setInitializer(MapValue(Variable.getInitializer(), Done, RF_None, nullptr, this));
  }

private:
  Value *materialize(Value *V) override {
    auto *Difference = dyn_cast<ConstantExpr>(V);
    if (!Difference || Difference->getOpcode() != Instruction::Sub)
      return nullptr;
    auto *Address = dyn_cast<PtrToIntOperator>(Difference->getOperand(0));
    if (!Address)
      return nullptr;
    Value *Pointer = Address->getPointerOperand();
    APInt Offset(64, 0);
    auto *Target = dyn_cast<GlobalValue>(Pointer);
    if (isa<GEPOperator>(Pointer))
      Target = dyn_cast<GlobalValue>(
          Pointer->stripAndAccumulateConstantOffsets(M.getDataLayout(), Offset, true));
    if (!Target || !Target->isDeclarationForLinker())
      return nullptr;
    Constant *Near = ConstantExpr::getGetElementPtr(byte(), standInFor(*Target),
                                                    ConstantInt::get(M.getContext(), Offset));
    return ConstantExpr::getSub(ConstantExpr::getPtrToInt(Near, Address->getType()),
                                Difference->getOperand(1));
  }

  Constant *standInFor(const GlobalValue &Target) {
    std::string Name = ("\1" + StandInPrefix + symbolName(Target.getName())).str();
    return M.getOrInsertGlobal(Name, byte(), [&] {
      auto *StandIn = new GlobalVariable(M, byte(), true, GlobalValue::ExternalLinkage,
                                         ConstantInt::get(byte(), 0), Name);
      StandIn->setSection(StandInSection);
      return StandIn;
    });
  }

  Type *byte() const { return Type::getInt8Ty(M.getContext()); }

  Module &M;
  ValueToValueMapTy Done;
};

} // namespace

void prepareForX86(Module &M) {
  if (!M.getTargetTriple().isX86())
    return;
  for_each(M, relaxTailCalls);
  FarTargets Far(M);
  for (GlobalVariable &Variable : M.globals())
    if (!Variable.isDeclarationForLinker())
      Far.replaceIn(Variable);
}

} // namespace ltod
