#include "debug_info.h"

#include "piece.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// One byte, described as a structure that has the shard's types for its template arguments.
void addAnchor(Module &M, DIBuilder &Builder, DICompileUnit *Marker, ArrayRef<MDNode *> Types) {
  constexpr StringLiteral Name = "ltod_debug_anchor";
  SmallVector<Metadata *> Mentions;
  for (MDNode *Type : Types)
    Mentions.push_back(Builder.createTemplateTypeParameter(nullptr, "", cast<DIType>(Type), false));
  DIType *Described =
      DICompositeType::getDistinct(M.getContext(), dwarf::DW_TAG_structure_type, "", nullptr, 0,
                                   nullptr, nullptr, 8, 0, 0, DINode::FlagArtificial, nullptr, 0,
                                   std::nullopt, nullptr, MDTuple::get(M.getContext(), Mentions));

  Constant *One = ConstantInt::get(Type::getInt8Ty(M.getContext()), 1);
  auto *Anchor =
      new GlobalVariable(M, One->getType(), true, GlobalValue::InternalLinkage, One, Name);
  Anchor->addDebugInfo(
      Builder.createGlobalVariableExpression(Marker, Name, "", nullptr, 0, Described, true));
  appendToUsed(M, Anchor);
}

void addMarker(Module &M, const Recipe &Plan, const Dialect &Speaks, ArrayRef<MDNode *> Types) {
  DIBuilder Builder(M);
  // Its path goes into the debug map, once for each shard, so it is kept short.
  DICompileUnit *Marker = Builder.createCompileUnit(
      DISourceLanguageName(Speaks.Language), Builder.createFile(Plan.Name, "/"), "ltod",
      /*isOptimized=*/true, "", 0, "", DICompileUnit::FullDebug, 0, false, false,
      DICompileUnit::DebugNameTableKind(Speaks.NameTable));
  // An empty unit would not be emitted.
  Builder.retainType(Builder.createBasicType("unsigned char", 8, dwarf::DW_ATE_unsigned_char));
  if (none_of(Plan.Slots, std::mem_fn(&Slot::isEmitted)))
    addAnchor(M, Builder, Marker, Types);
  Builder.finalize();
}

SmallVector<MDNode *> entriesOf(ArrayRef<std::unique_ptr<Module>> Pieces, StringRef List) {
  SmallVector<MDNode *> Entries;
  for (const std::unique_ptr<Module> &Piece : Pieces)
    if (NamedMDNode *Found = Piece->getNamedMetadata(List))
      append_range(Entries, Found->operands());
  return Entries;
}

DenseSet<const DISubprogram *> subprogramsWithCode(const Module &M) {
  DenseSet<const DISubprogram *> Found;
  DenseSet<const DILocalScope *> Seen;
  for (const Function &F : M) {
    Found.insert(F.getSubprogram());
    for (const Instruction &I : instructions(F))
      for (const DILocation *At = I.getDebugLoc(); At; At = At->getInlinedAt())
        if (Seen.insert(At->getScope()).second)
          Found.insert(At->getScope()->getSubprogram());
  }
  return Found;
}

} // namespace

void describeByName(Function &Declaration) {
  LLVMContext &Context = Declaration.getContext();
  auto *NoType = DISubroutineType::get(Context, DINode::FlagZero, 0, MDTuple::get(Context, {}));
  StringRef Name = GlobalValue::dropLLVMManglingEscape(Declaration.getName()).split('.').first;
  StringRef Linkage = Name.starts_with("_Z") || Name.starts_with("_R") ? Name : "";
  Declaration.setSubprogram(DISubprogram::get(Context, nullptr, Name, Linkage, nullptr, 0, NoType,
                                              0, nullptr, 0, 0, DINode::FlagArtificial,
                                              DISubprogram::SPFlagOptimized, nullptr));
}

void describeByValue(GlobalVariable &NeverWritten) {
  constexpr unsigned ExpressionOperand = 1;
  SmallVector<DIGlobalVariableExpression *, 1> Attached;
  NeverWritten.getDebugInfo(Attached);
  if (Attached.size() != 1 || Attached[0]->getExpression()->getNumElements())
    return;
  DIBuilder Builder(*NeverWritten.getParent());
  if (DIExpression *Value = getExpressionForConstant(Builder, *NeverWritten.getInitializer(),
                                                     *NeverWritten.getValueType())) {
    NeverWritten.eraseMetadata(LLVMContext::MD_dbg);
    Attached[0]->replaceOperandWith(ExpressionOperand, Value);
  }
}

void listCompileUnits(Module &M, const Recipe &Plan, ArrayRef<std::unique_ptr<Module>> Pieces) {
  SmallVector<MDNode *> Units = entriesOf(Pieces, "llvm.dbg.cu");
  // The types that the anchor mentions become part of the marker, so it speaks their language.
  std::optional<Dialect> Speaks = Plan.Speaks;
  for (auto *Unit : map_range(Units, CastTo<DICompileUnit>))
    if (!Speaks && Unit->getEmissionKind() != DICompileUnit::NoDebug)
      Speaks = {0, dwarf::DW_LANG_C99, uint32_t(Unit->getNameTableKind())};
  if (Speaks)
    addMarker(M, Plan, *Speaks, entriesOf(Pieces, DefinedTypes));
  for (MDNode *Unit : Units)
    M.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(Unit);
}

void rescueStatics(Module &M) {
  constexpr unsigned ScopeOperand = 0;
  std::optional<DenseSet<const DISubprogram *>> WithCode;
  for (DICompileUnit *Unit : M.debug_compile_units())
    for (DIGlobalVariableExpression *Each : Unit->getGlobalVariables()) {
      auto *Scope = dyn_cast_or_null<DILocalScope>(Each->getVariable()->getScope());
      if (Scope && !WithCode)
        WithCode = subprogramsWithCode(M);
      if (Scope && !WithCode->contains(Scope->getSubprogram()))
        Each->getVariable()->replaceOperandWith(ScopeOperand, Unit);
    }
}

void rescueNestedFunctions(Module &M) {
  constexpr unsigned ScopeOperand = 1;
  DenseSet<const DISubprogram *> Emitted;
  for (const Function &F : M)
    Emitted.insert(F.getSubprogram());
  for (Function &F : M) {
    DISubprogram *Nested = F.isDeclaration() ? nullptr : F.getSubprogram();
    if (!Nested || Nested->getDeclaration())
      continue;
    while (auto *Scope = dyn_cast_or_null<DILocalScope>(Nested->getScope())) {
      if (Emitted.contains(Scope->getSubprogram()))
        break;
      Nested->replaceOperandWith(ScopeOperand, Scope->getSubprogram()->getScope());
    }
  }
}

} // namespace ltod::shard
