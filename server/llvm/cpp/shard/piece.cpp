#include "piece.h"

#include "../internals/description.h"
#include "../metadata_walk.h"
#include "../types.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Constants.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// Makes each structure a literal one, so that equal types of two modules are one type.
class LiteralTypes : public ValueMapTypeRemapper {
public:
  Type *remapType(Type *From) override {
    auto *Structure = dyn_cast<StructType>(From);
    if (!Structure && !From->getNumContainedTypes())
      return From;
    if (Type *Known = Done.lookup(From))
      return Known;
    SmallVector<Type *> Parts;
    for (Type *Part : From->subtypes())
      Parts.push_back(remapType(Part));
    Type *To = From;
    if (Structure && !Structure->isOpaque())
      To = StructType::get(From->getContext(), Parts, Structure->isPacked());
    else if (isa<ArrayType>(From))
      To = ArrayType::get(Parts[0], From->getArrayNumElements());
    else if (isa<FunctionType>(From))
      To = FunctionType::get(Parts[0], ArrayRef(Parts).drop_front(), From->isFunctionVarArg());
    return Done[From] = To;
  }

  AttributeList remap(LLVMContext &Context, AttributeList List) {
    for (unsigned Index : List.indexes())
      for (Attribute Each : List.getAttributes(Index))
        if (Each.isTypeAttribute() && Each.getValueAsType())
          List = List.replaceAttributeTypeAtIndex(Context, Index, Each.getKindAsEnum(),
                                                  remapType(Each.getValueAsType()));
    return List;
  }

private:
  DenseMap<Type *, Type *> Done;
};

class Piece final : ValueMaterializer {
public:
  Piece(const Recipe &Plan, uint32_t Index, SourceModule &Source)
      : Plan(Plan), Index(Index), Wanted(Plan.Sources[Index]), Source(Source),
        M("", Source.module().getContext()),
        Mapper(Values, RF_NoModuleLevelChanges | RF_NullMapMissingGlobalValues | RF_DoNotRemapAtoms,
               &Types, this) {}

  Expected<std::string> write(const PositionIndex *Hidden) {
    if (Error Bad = copyGlobals())
      return Bad;
    SmallSetVector<MDNode *, 16> Defined;
    for (uint32_t Type : Wanted.Types) {
      Defined.insert(Source.types()[Type]);
      M.getOrInsertNamedMetadata(DefinedTypes)->addOperand(Source.types()[Type]);
    }
    // All that creates a uniqued node, or looks at the module as it is, comes before the first
    // edit.
    MapVector<DICompileUnit *, MDTuple *> Variables = listVariables();
    MetadataEdits Edits;
    for (uint32_t Unit : Wanted.Lists)
      restoreLists(Source.Units[Unit], Edits);
    for (auto [Unit, List] : Variables)
      setList(*Unit, &DICompileUnit::replaceGlobalVariables, List, Edits);

    MetadataWalk Walk([&](MDNode &Node) {
      if (auto *Type = dyn_cast<DICompositeType>(&Node); Type && !Defined.contains(Type))
        declareIfShared(*Type, Edits);
      redirectConstants(Node, Edits);
    });
    for (auto [From, To] : Copies)
      if (auto *Object = dyn_cast<GlobalObject>(To))
        Walk.add(*Object);
    for (MDNode *Type : Defined)
      Walk.add(Type);
    for (uint32_t Unit : Wanted.Lists)
      Walk.add(Source.Units[Unit].Node);
    for (auto [Unit, List] : Variables)
      Walk.add(Unit);
    for (DICompileUnit *Unit : Walk.Units)
      M.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(Unit);

    hideCounters(Walk.Nodes, Edits);
    if (Error Bad = Hidden ? Hidden->hide(Walk.Nodes, Edits) : Error::success())
      return Bad;
    return writeBitcode(M);
  }

private:
  Error copyGlobals() {
    SmallVector<std::pair<GlobalValue *, GlobalValue *>> Definitions;
    for (auto [Number, Origin] : enumerate(Plan.Origins)) {
      if (Origin.first != Index)
        continue;
      GlobalValue *From = Source.Globals[Origin.second];
      bool IsDefined = Plan.Slots[Number].has(trait::Defined);
      if (Error Bad = IsDefined ? From->materialize() : Error::success())
        return Bad;
      GlobalValue *To = declare(*From, SlotPrefix + Twine(Number), IsDefined);
      InSlot[Number] = To;
      Copies.emplace_back(From, To);
      if (IsDefined)
        Definitions.emplace_back(From, To);
    }
    // A block's address may be taken before its function comes up.
    for (auto [From, To] : Definitions)
      if (auto *F = dyn_cast<Function>(From))
        copyBlocks(*F, *cast<Function>(To));
    for (auto [From, To] : Definitions) {
      if (auto *F = dyn_cast<Function>(To))
        Mapper.remapFunction(*F);
      else if (auto *Variable = dyn_cast<GlobalVariable>(From))
        cast<GlobalVariable>(To)->setInitializer(Mapper.mapConstant(*Variable->getInitializer()));
      else
        To->setOperand(0, Mapper.mapValue(*From->getOperand(0)));
    }
    return Error::success();
  }

  /// The shard sets the linkage and the like, once it has all its pieces.
  GlobalValue *declare(const GlobalValue &From, const Twine &Name, bool IsDefined) {
    constexpr Linkage Links = Linkage::ExternalLinkage;
    Type *Holds = Types.remapType(From.getValueType());
    unsigned Space = From.getAddressSpace();
    GlobalValue *To;
    if (auto *F = dyn_cast<Function>(&From)) {
      Function *New = Function::Create(cast<FunctionType>(Holds), Links, Space, Name, &M);
      New->copyAttributesFrom(F);
      New->setAttributes(
          Types.remap(M.getContext(), IsDefined ? F->getAttributes() : declaredAttributes(*F)));
      if (!IsDefined)
        New->deleteBody();
      To = New;
    } else if (auto *Variable = dyn_cast<GlobalVariable>(&From)) {
      auto *New = new GlobalVariable(M, Holds, false, Links, nullptr, Name, nullptr,
                                     From.getThreadLocalMode(), Space);
      New->copyAttributesFrom(Variable);
      New->setConstant(IsDefined && Variable->isConstant());
      To = New;
    } else if (!IsDefined && Holds->isFunctionTy()) {
      // An alias has no form of its own as a declaration.
      To = Function::Create(cast<FunctionType>(Holds), Links, Space, Name, &M);
    } else if (!IsDefined) {
      To = new GlobalVariable(M, Holds, false, Links, nullptr, Name, nullptr,
                              From.getThreadLocalMode(), Space);
    } else if (auto *Alias = dyn_cast<GlobalAlias>(&From)) {
      auto *New = GlobalAlias::create(Holds, Space, Links, Name, &M);
      New->copyAttributesFrom(Alias);
      To = New;
    } else {
      To = GlobalIFunc::create(Holds, Space, Links, Name, nullptr, &M);
    }
    To->setVisibility(GlobalValue::DefaultVisibility);
    To->setDSOLocal(false);
    // Only a local's own module has seen every use of its address.
    bool IsUnnamed = From.hasLocalLinkage() && From.hasAtLeastLocalUnnamedAddr();
    To->setUnnamedAddr(IsUnnamed ? GlobalValue::UnnamedAddr::Local
                                 : GlobalValue::UnnamedAddr::None);
    if (auto *Object = dyn_cast<GlobalObject>(&From); Object && (IsDefined || From.isDeclaration()))
      copyAttachments(*Object, *cast<GlobalObject>(To), IsDefined);
    return To;
  }

  void copyAttachments(const GlobalObject &From, GlobalObject &To, bool WithDebugInfo) {
    SmallVector<std::pair<unsigned, MDNode *>> Attachments;
    From.getAllMetadata(Attachments);
    for (auto [Kind, Node] : Attachments)
      if (!isDroppedAttachment(Kind, M.getContext()) &&
          (WithDebugInfo || Kind != LLVMContext::MD_dbg))
        To.addMetadata(Kind, *Node);
  }

  void copyBlocks(Function &From, Function &To) {
    for (auto [Old, New] : zip(From.args(), To.args()))
      Values[&Old] = &New;
    for (const BasicBlock &Block : From)
      Values[&Block] = CloneBasicBlock(&Block, Values, "", &To, nullptr, /*MapAtoms=*/false);
  }

  const Slot *slotOf(const GlobalValue &Global) const {
    std::optional<uint32_t> Own = Source.indexOf(&Global);
    auto Found = lower_bound(Wanted.Bindings, std::pair(Own.value_or(0), 0u));
    bool IsBound = Found != Wanted.Bindings.end() && Found->first == Own;
    return IsBound ? &Plan.Slots[Found->second] : nullptr;
  }

  /// Only debug info can mention a global that has no slot. It then forgets that: -g must not
  /// change the code.
  Value *materialize(Value *V) override {
    // The mapper would leave a reference to the source's block behind.
    if (auto *Address = dyn_cast<BlockAddress>(V);
        Address && !Values.count(Address->getBasicBlock()))
      return PoisonValue::get(V->getType());
    auto *From = dyn_cast<GlobalValue>(V);
    if (!From)
      return nullptr;
    if (!Source.indexOf(From))
      return declare(*From, From->getName(), false);
    const Slot *Bound = slotOf(*From);
    if (!Bound)
      return nullptr;
    uint32_t Number = Bound - Plan.Slots.data();
    GlobalValue *&Known = InSlot[Number];
    if (!Known)
      Known =
          new GlobalVariable(M, Type::getInt8Ty(M.getContext()), false, Linkage::ExternalLinkage,
                             nullptr, PlaceholderPrefix + Twine(Number), nullptr,
                             GlobalValue::NotThreadLocal, From->getAddressSpace());
    return Known;
  }

  MapVector<DICompileUnit *, MDTuple *> listVariables() {
    MapVector<DICompileUnit *, SmallVector<Metadata *>> Entries;
    for (auto [Unit, Position] : Wanted.Variables)
      Entries[Source.Units[Unit].Node].push_back(
          Source.Units[Unit].Variables->getOperand(Position));
    MapVector<DICompileUnit *, MDTuple *> Lists;
    for (auto &[Unit, List] : Entries)
      Lists[Unit] = MDTuple::get(M.getContext(), List);
    return Lists;
  }

  /// Finds the list's operand by setting it, so that the edit can be undone like any other.
  template <typename Array>
  static void setList(DICompileUnit &Unit, void (DICompileUnit::*Set)(Array), MDTuple *List,
                      MetadataEdits &Edits) {
    if (!List)
      return;
    SmallVector<Metadata *, 16> Before(Unit.operands());
    (Unit.*Set)(Array(List));
    unsigned Operand =
        std::mismatch(Before.begin(), Before.end(), Unit.op_begin()).first - Before.begin();
    (Unit.*Set)(Array(nullptr));
    Edits.setOperand(Unit, Operand, List);
  }

  static void restoreLists(const SourceModule::Unit &Unit, MetadataEdits &Edits) {
    setList(*Unit.Node, &DICompileUnit::replaceEnumTypes, Unit.Enums, Edits);
    setList(*Unit.Node, &DICompileUnit::replaceRetainedTypes, Unit.RetainedTypes, Edits);
    setList(*Unit.Node, &DICompileUnit::replaceImportedEntities, Unit.Imports, Edits);
    setList(*Unit.Node, &DICompileUnit::replaceMacros, Unit.Macros, Edits);
  }

  void declareIfShared(DICompositeType &Type, MetadataEdits &Edits) const {
    if (Source.canDeclare(Type) && !binary_search(Wanted.CompleteTypes, *qualifiedName(&Type)))
      Edits.declare(Type);
  }

  /// Metadata is not copied, so what it says of the source's globals must be said of the copies.
  void redirectConstants(MDNode &Node, MetadataEdits &Edits) {
    for (unsigned Operand : seq(Node.getNumOperands())) {
      auto *From = mdconst::dyn_extract_or_null<Constant>(Node.getOperand(Operand));
      if (!From || isa<ConstantData>(From))
        continue;
      // Debug info would need a relocation against another shard's local.
      auto *Global = dyn_cast<GlobalValue>(From->stripInBoundsOffsets());
      const Slot *Bound = Global ? slotOf(*Global) : nullptr;
      bool IsForeign = Bound && !Bound->isEmitted() && Bound->has(trait::Hidden);
      auto *To = IsForeign ? nullptr : cast_or_null<Constant>(Mapper.mapValue(*From));
      Edits.setOperand(Node, Operand, To ? ConstantAsMetadata::get(To) : nullptr);
    }
  }

  const Recipe &Plan;
  const uint32_t Index;
  const shard::Source &Wanted;
  SourceModule &Source;
  Module M;
  LiteralTypes Types;
  ValueToValueMapTy Values;
  ValueMapper Mapper;
  DenseMap<uint32_t, GlobalValue *> InSlot;
  SmallVector<std::pair<GlobalValue *, GlobalValue *>> Copies;
};

} // namespace

Expected<std::string> cutPiece(const Recipe &Plan, uint32_t SourceIndex,
                               const PositionIndex *Hidden) {
  const shard::Source &Wanted = Plan.Sources[SourceIndex];
  // Types are known by their place in a walk of the whole module.
  Expected<SourceModule &> Source = SourceModule::open(Wanted.File, !Wanted.Types.empty());
  if (!Source)
    return Source.takeError();
  return Piece(Plan, SourceIndex, *Source).write(Hidden);
}

} // namespace ltod::shard
