#include "calls.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstrTypes.h"

using namespace llvm;

namespace ltod {
namespace {

constexpr unsigned MostParameters = 64;

bool helpsCallers(unsigned Index, Attribute::AttrKind Kind) {
  using A = Attribute;
  if (Index == AttributeList::FunctionIndex)
    return is_contained({A::Memory, A::NoFree, A::NoSync, A::WillReturn, A::NoRecurse,
                         A::MustProgress, A::NoCallback, A::Cold},
                        Kind);
  if (Index == AttributeList::ReturnIndex)
    return is_contained({A::NonNull, A::NoAlias, A::NoUndef, A::Alignment, A::Dereferenceable,
                         A::DereferenceableOrNull, A::Range},
                        Kind);
  return is_contained({A::Captures, A::ReadNone, A::ReadOnly, A::WriteOnly, A::NoFree, A::Returned},
                      Kind);
}

/// Whether nothing but its value reaches the callee, or comes back.
bool isPlain(const Argument &Parameter) {
  const Type *T = Parameter.getType();
  bool IsInteger = T->isIntegerTy() && T->getIntegerBitWidth() <= 64;
  return (IsInteger || T->isPointerTy()) && !Parameter.hasPointeeInMemoryValueAttr() &&
         !Parameter.hasReturnedAttr() && !Parameter.hasNestAttr() &&
         none_of(ArrayRef<Attribute::AttrKind>{Attribute::SwiftError, Attribute::SwiftSelf,
                                               Attribute::SwiftAsync, Attribute::AllocAlign,
                                               Attribute::AllocatedPointer},
                 [&](auto Kind) { return Parameter.hasAttribute(Kind); });
}

std::optional<Range> rangeOf(const CallBase &Call, unsigned Index) {
  const Value *Given = Call.getArgOperand(Index);
  if (isa<ConstantPointerNull>(Given))
    return Range(0, 0);
  // An undefined value has every range here, and might leave it in the callee.
  bool IsDefined = isa<ConstantInt>(Given) || Call.paramHasAttr(Index, Attribute::NoUndef);
  if (!IsDefined || !Given->getType()->isIntegerTy() || Given->getType()->getIntegerBitWidth() > 64)
    return std::nullopt;
  ConstantRange Values = computeConstantRange(Given, /*ForSigned=*/true);
  if (Values.isFullSet() || Values.isEmptySet() || Values.isSignWrappedSet())
    return std::nullopt;
  return Range(Values.getSignedMin().getSExtValue(), Values.getSignedMax().getSExtValue());
}

void notePassed(const CallBase &Call, uint8_t Index, const SourceModule &Source, Parameters &Into) {
  const Value *Given = Call.getArgOperand(Index);
  auto *Own = dyn_cast<Argument>(Given);
  if (isa<PoisonValue>(Given))
    return;
  if (Own && Own->getType()->isIntegerTy() && Own->getArgNo() < MostParameters) {
    Into.Known.push_back(
        {Index, std::nullopt, {*Source.indexOf(Own->getParent()), Own->getArgNo()}});
  } else if (std::optional<Range> Values = rangeOf(Call, Index)) {
    Into.Known.push_back({Index, Values});
  } else {
    Into.Varied |= uint64_t(1) << Index;
  }
}

} // namespace

std::vector<CallerAttribute> callerAttributes(const Function &F) {
  std::vector<CallerAttribute> Useful;
  AttributeList All = F.getAttributes();
  for (unsigned Index : All.indexes())
    for (Attribute Each : All.getAttributes(Index)) {
      if (Each.isStringAttribute() || !helpsCallers(Index, Each.getKindAsEnum()))
        continue;
      CallerAttribute Told{Index, Each.getKindAsEnum(), {0, 0}};
      if (Each.isIntAttribute())
        Told.Values.first = Each.getValueAsInt();
      if (Each.isConstantRangeAttribute()) {
        const ConstantRange &Range = Each.getRange();
        if (Range.getBitWidth() > 64)
          continue;
        Told.Values = {Range.getLower().getZExtValue(), Range.getUpper().getZExtValue()};
      }
      Useful.push_back(Told);
    }
  return Useful;
}

void addCallerAttributes(Function &F, ArrayRef<CallerAttribute> Attributes) {
  LLVMContext &Context = F.getContext();
  const AttributeList Own = F.getAttributes();
  for (auto [Index, Number, Values] : Attributes) {
    auto Kind = Attribute::AttrKind(Number);
    auto Has = [&, Index = Index](auto Any) { return Own.hasAttributeAtIndex(Index, Any); };
    const Attribute::AttrKind Accesses[] = {Attribute::ReadNone, Attribute::ReadOnly,
                                            Attribute::WriteOnly, Attribute::Writable};
    if (Kind == Attribute::Memory) {
      F.setMemoryEffects(F.getMemoryEffects() & MemoryEffects::createFromIntValue(Values.first));
    } else if (Has(Kind) || (is_contained(Accesses, Kind) && any_of(Accesses, Has)) ||
               (Kind == Attribute::Returned && Own.hasAttrSomewhere(Kind)) ||
               (Kind == Attribute::Cold && Has(Attribute::Hot))) {
      continue;
    } else if (Kind == Attribute::Range) {
      unsigned Bits = F.getReturnType()->getScalarSizeInBits();
      F.addRangeRetAttr({APInt(Bits, Values.first), APInt(Bits, Values.second)});
    } else {
      F.addAttributeAtIndex(Index, Attribute::get(Context, Kind, Values.first));
    }
  }
  // That attribute asks for the right to write the memory of arguments.
  if (!isModSet(F.getMemoryEffects().getModRef(IRMemLocation::ArgMem)))
    for (Argument &Parameter : F.args())
      Parameter.removeAttr(Attribute::Writable);
}

Parameters summarizeParameters(const Function &F, const SourceModule &Source) {
  Parameters About;
  uint8_t Count = std::min<size_t>(F.arg_size(), MostParameters);
  bool IsOpaque = F.isDeclaration() || F.hasOptNone() || F.hasFnAttribute(Attribute::Naked) ||
                  F.hasFnAttribute(Attribute::AllocSize) || F.hasFnAttribute("thunk");
  for (uint8_t Index = 0; !IsOpaque && Index < Count; ++Index)
    if (isPlain(*F.getArg(Index))) {
      About.Plain |= uint64_t(1) << Index;
      About.Unused |= uint64_t(F.getArg(Index)->use_empty()) << Index;
    }
  for (const Use &Each : F.uses()) {
    auto *Call = dyn_cast<CallBase>(Each.getUser());
    if (Call && Call->isCallee(&Each) && Call->getFunctionType() == F.getFunctionType())
      for (uint8_t Index = 0; Index < Count; ++Index)
        if (!(About.Varied >> Index & 1))
          notePassed(*Call, Index, Source, About);
  }

  // One range for each parameter, and each caller once, whatever the order of the calls.
  auto Rank = [](const Passed &Each) { return std::tuple(Each.To, !Each.Values, Each.Parameter); };
  std::vector<Passed> All = std::exchange(About.Known, {});
  sort(All, [&](const Passed &A, const Passed &B) { return Rank(A) < Rank(B); });
  for (const Passed &Each : All) {
    if (About.Varied >> Each.To & 1)
      continue;
    if (About.Known.empty() || Rank(About.Known.back()) != Rank(Each))
      About.Known.push_back(Each);
    else if (std::optional<Range> &Both = About.Known.back().Values)
      Both = {std::min(Both->first, Each.Values->first),
              std::max(Both->second, Each.Values->second)};
  }
  return About;
}

void narrowParameter(Argument &Parameter, Range Values) {
  Type *T = Parameter.getType();
  if (T->isPointerTy())
    return Parameter.replaceAllUsesWith(Constant::getNullValue(T));
  APInt Least(T->getIntegerBitWidth(), Values.first, /*isSigned=*/true);
  APInt Greatest(T->getIntegerBitWidth(), Values.second, /*isSigned=*/true);
  if (Least == Greatest)
    return Parameter.replaceAllUsesWith(ConstantInt::get(T, Least));
  ConstantRange Told = ConstantRange::getNonEmpty(Least, Greatest + 1);
  if (std::optional<ConstantRange> Own = Parameter.getRange())
    Told = Told.intersectWith(*Own);
  if (!Told.isFullSet() && !Told.isEmptySet())
    Parameter.addAttr(Attribute::get(T->getContext(), Attribute::Range, Told));
}

void ignoreParameters(Function &F, uint64_t Mask) {
  AttributeMask Promises = AttributeFuncs::getUBImplyingAttributes();
  for (Argument &Parameter : F.args()) {
    unsigned Index = Parameter.getArgNo();
    if (Index >= MostParameters || !(Mask >> Index & 1))
      continue;
    // Only debug info still mentions it.
    Value *Nothing = PoisonValue::get(Parameter.getType());
    Parameter.replaceAllUsesWith(Nothing);
    F.removeParamAttrs(Index, Promises);
    for (Use &Each : F.uses())
      if (auto *Call = dyn_cast<CallBase>(Each.getUser());
          Call && Call->isCallee(&Each) && Call->getFunctionType() == F.getFunctionType()) {
        Call->setArgOperand(Index, Nothing);
        Call->removeParamAttrs(Index, Promises);
      }
  }
}

} // namespace ltod
