#include "marker.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace ltod::shard {
namespace {

GlobalVariable *addAnchor(Module &M, DIBuilder &Builder, DICompileUnit *Marker, DIType *Byte) {
  constexpr StringLiteral Name = "ltod_debug_anchor";
  Constant *One = ConstantInt::get(Type::getInt8Ty(M.getContext()), 1);
  auto *Anchor =
      new GlobalVariable(M, One->getType(), true, GlobalValue::InternalLinkage, One, Name);
  Anchor->addDebugInfo(
      Builder.createGlobalVariableExpression(Marker, Name, "", nullptr, 0, Byte, true));
  appendToUsed(M, Anchor);
  return Anchor;
}

void addMarker(Module &M, StringRef ShardName, const DICompileUnit &Model, bool NeedsAnchor,
               MetadataWalk &Walk) {
  DIBuilder Builder(M);
  DICompileUnit *Marker = Builder.createCompileUnit(
      DISourceLanguageName(dwarf::DW_LANG_C99), Builder.createFile(ShardName, Model.getDirectory()),
      "ltod", /*isOptimized=*/true, "", 0, "", DICompileUnit::FullDebug, 0, false, false,
      Model.getNameTableKind());
  // An empty unit would not be emitted.
  DIType *Byte = Builder.createBasicType("unsigned char", 8, dwarf::DW_ATE_unsigned_char);
  Builder.retainType(Byte);
  GlobalVariable *Anchor = NeedsAnchor ? addAnchor(M, Builder, Marker, Byte) : nullptr;
  Builder.finalize();
  Walk.add(Marker);
  if (Anchor)
    Walk.add(*Anchor);
}

} // namespace

void listCompileUnits(Module &M, StringRef ShardName, bool NeedsAnchor, MetadataWalk &Walk) {
  std::vector<DICompileUnit *> Units = Walk.Units;
  auto Emitted = find_if(Units, [](const DICompileUnit *Unit) {
    return Unit->getEmissionKind() != DICompileUnit::NoDebug;
  });
  if (Emitted != Units.end())
    addMarker(M, ShardName, **Emitted, NeedsAnchor, Walk);
  for (DICompileUnit *Unit : Units)
    M.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(Unit);
}

} // namespace ltod::shard
