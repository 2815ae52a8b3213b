#include "marker.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// One byte, described as a structure that has the shard's types for its template arguments.
GlobalVariable *addAnchor(Module &M, DIBuilder &Builder, DICompileUnit *Marker, const Shard &Plan) {
  constexpr StringLiteral Name = "ltod_debug_anchor";
  SmallVector<Metadata *> Mentions;
  for (DICompositeType *Type : Plan.Types)
    Mentions.push_back(Builder.createTemplateTypeParameter(nullptr, "", Type, false));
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
  return Anchor;
}

void addMarker(Module &M, const Shard &Plan, const DICompileUnit &Model, MetadataWalk &Walk) {
  DIBuilder Builder(M);
  // The types that the anchor mentions become part of this unit.
  DISourceLanguageName Language =
      Plan.Types.empty() ? DISourceLanguageName(dwarf::DW_LANG_C99) : Model.getSourceLanguage();
  // Its path goes into the debug map, once for each shard, so it is kept short.
  DICompileUnit *Marker = Builder.createCompileUnit(
      Language, Builder.createFile(Plan.Name, "/"), "ltod", /*isOptimized=*/true, "", 0, "",
      DICompileUnit::FullDebug, 0, false, false, Model.getNameTableKind());
  // An empty unit would not be emitted.
  Builder.retainType(Builder.createBasicType("unsigned char", 8, dwarf::DW_ATE_unsigned_char));
  GlobalVariable *Anchor = Plan.Owned.empty() ? addAnchor(M, Builder, Marker, Plan) : nullptr;
  Builder.finalize();
  Walk.add(Marker);
  if (Anchor)
    Walk.add(*Anchor);
}

} // namespace

void listCompileUnits(Module &M, const Shard &Plan, const SharedTypes &Types, MetadataWalk &Walk) {
  std::vector<DICompileUnit *> Units = Walk.Units;
  auto Emitted = find_if(Units, [](const DICompileUnit *Unit) {
    return Unit->getEmissionKind() != DICompileUnit::NoDebug;
  });
  if (!Plan.Types.empty())
    addMarker(M, Plan, Types.model(), Walk);
  else if (Emitted != Units.end())
    addMarker(M, Plan, **Emitted, Walk);
  for (DICompileUnit *Unit : Units)
    M.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(Unit);
}

} // namespace ltod::shard
