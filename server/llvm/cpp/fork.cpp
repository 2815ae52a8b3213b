#include "fork.h"

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod {
namespace {

/// The first to write `dead_on_return` or an enum's kind. The fork had those numbers in use.
constexpr unsigned FirstWithNewNumbers = 21;
/// From here on, upstream's are for other processors, and the fork's are its own.
constexpr CallingConv::ID FirstForeignConvention = 124;

std::optional<std::string> checkCall(CallingConv::ID Convention, AttributeList Attributes,
                                     bool IsOld) {
  if (Convention >= FirstForeignConvention)
    return "unknown calling convention " + std::to_string(Convention);
  if (IsOld && Attributes.hasAttrSomewhere(Attribute::DeadOnReturn))
    return "it has the attribute swiftcoro";
  return std::nullopt;
}

bool hasSpareBitsMask(const Module &M) {
  DebugInfoFinder Finder;
  Finder.processModule(M);
  return any_of(Finder.types(), [](const DIType *Type) {
    auto *Composite = dyn_cast<DICompositeType>(Type);
    return Composite && Composite->getEnumKind();
  });
}

} // namespace

std::optional<std::string> findMisreading(const Module &M, unsigned Release) {
  bool IsOld = Release < FirstWithNewNumbers;
  for (const GlobalObject &Object : M.global_objects())
    if (const MDNode *Visibility = Object.getMetadata(LLVMContext::MD_vcall_visibility))
      if (Visibility->getNumOperands() > 1)
        return "it has Swift's virtual function elimination";
  for (const Function &F : M) {
    if (F.isIntrinsic() && F.getIntrinsicID() == Intrinsic::not_intrinsic)
      return ("unknown intrinsic " + F.getName()).str();
    if (auto Found = checkCall(F.getCallingConv(), F.getAttributes(), IsOld))
      return Found;
    for (const Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I))
        if (auto Found = checkCall(Call->getCallingConv(), Call->getAttributes(), IsOld))
          return Found;
  }
  if (IsOld && M.isMaterialized() && hasSpareBitsMask(M))
    return "its debug info has an enum's spare bits (-gdwarf-types)";
  return std::nullopt;
}

} // namespace ltod
