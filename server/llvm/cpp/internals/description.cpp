// A field that is left out here can give a wrong binary. So this follows the classes' data members
// rather than their getters, and takes packed flags as whole words. tests/tests/e2e/details.ll
// varies each field. What the assembler overrides or drops is left out on purpose.
#include "description.h"

#include "../types.h"

#include "../metadata_walk.h"
#include "../positions.h"
#include "layouts.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/BLAKE3.h"

#include <mutex>

#include "described_layouts.def"

using namespace llvm;

namespace ltod {
namespace {

/// Any other node is described anew in each item that has it.
bool isItem(const MDNode &Node) {
  return isa<DICompileUnit, DICompositeType>(Node) ||
         (isa<DISubprogram>(Node) && Node.isDistinct());
}

/// Words from which an item could be built again. An object is known by the order in which it was
/// first mentioned, and whatever varies in length starts with its length.
class Wording final : public Description {
public:
  Wording(SourceModule &Source, const TypeNumbers &Shareable)
      : Source(Source), Shareable(Shareable) {
    const LLVMContext &Context = Source.module().getContext();
    // `isDroppedAttachment` would otherwise make this kind, while other threads look for it.
    Context.getMDKindID("srcloc");
    Context.getMDKindNames(AttachmentKinds);
    Context.getSyncScopeNames(SyncScopes);
  }

  Described ofGlobal(const GlobalValue &Global, bool AsDefinition) override {
    begin();
    describe(Global, AsDefinition);
    return end();
  }

  Described ofNode(const MDNode &Node, bool AsDeclaration) override {
    begin();
    mention(&Node);
    add(Node.getMetadataID());
    describe(Node, AsDeclaration);
    return end();
  }

  Described ofLists(const SourceModule::Unit &Unit) override {
    begin();
    for (const Metadata *List : {Unit.Enums, Unit.RetainedTypes, Unit.Imports, Unit.Macros})
      add(List);
    return end();
  }

private:
  void begin() {
    Words.clear();
    Mentions.clear();
    Numbers.clear();
    Positions.clear();
    AtomGroups.clear();
    Numbers[nullptr] = 0;
  }

  Described end() {
    // Chains of nodes are too long to recurse over.
    while (!Pending.empty())
      describe(*Pending.pop_back_val(), false);
    auto *Bytes = reinterpret_cast<const uint8_t *>(Words.data());
    return {BLAKE3::hash({Bytes, Words.size_in_bytes()}), Mentions};
  }

  template <typename A, typename B, typename... Rest>
  void add(const A &First, const B &Second, const Rest &...Others) {
    add(First);
    add(Second, Others...);
  }

  template <typename Range> void addAll(const Range &Items) {
    add(uint32_t(range_size(Items)));
    for (const auto &Item : Items)
      add(Item);
  }

  template <typename T> std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>> add(T Number) {
    Words.push_back(uint32_t(Number));
    if constexpr (sizeof(T) > sizeof(uint32_t))
      Words.push_back(uint64_t(Number) >> 32);
  }

  template <typename T> void add(const std::optional<T> &Maybe) {
    add(Maybe.has_value());
    if (Maybe)
      add(*Maybe);
  }

  void add(StringRef Text) {
    add(Text.size());
    size_t Start = Words.size();
    Words.resize(Start + divideCeil(Text.size(), sizeof(uint32_t)));
    copy(Text, reinterpret_cast<char *>(Words.data() + Start));
  }

  void add(const APInt &Number) {
    add(Number.getBitWidth());
    addAll(ArrayRef(Number.getRawData(), Number.getNumWords()));
  }

  void add(const ConstantRange &Range) { add(Range.getLower(), Range.getUpper()); }

  /// Returns whether this is the first mention.
  bool mention(const void *Object) {
    auto [Entry, IsNew] = Numbers.try_emplace(Object, Numbers.size());
    add(Entry->second);
    return IsNew;
  }

  void add(const Mention &Outside) {
    add(Outside.What);
    Mentions.push_back(Outside);
  }

  /// Adds its ordinal, and mentions it if it is new.
  void addPosition(const void *Thing, unsigned Number, const Mention &IfNew) {
    auto [Entry, IsNew] = Positions.try_emplace({Thing, Number}, Positions.size() + 1);
    add(Entry->second);
    if (IsNew)
      add(IfNew);
  }

  void addLine(unsigned Number, const DIFile *File) {
    if (!Number)
      return add(0u);
    addPosition(File, Number, Mention{Mention::Line, Number, File});
  }

  void add(const Type *T) {
    if (!mention(T))
      return;
    add(T->getTypeID());
    addAll(T->subtypes());
    // A structure's word of flags also caches answers.
    if (auto *Structure = dyn_cast<StructType>(T))
      return add(Structure->isOpaque(), Structure->isPacked());
    add(T->getSubclassData());
    if (auto *Array = dyn_cast<ArrayType>(T)) {
      add(Array->getNumElements());
    } else if (auto *Vector = dyn_cast<VectorType>(T)) {
      add(Vector->ElementQuantity);
    } else if (auto *Extension = dyn_cast<TargetExtType>(T)) {
      add(Extension->getName());
      addAll(Extension->int_params());
    }
  }

  void add(AttributeList List) {
    if (mention(List.pImpl))
      addAll(List);
  }

  void add(AttributeSet Set) {
    if (mention(Set.SetNode))
      addAll(Set);
  }

  void add(Attribute Each) {
    if (!mention(Each.pImpl))
      return;
    if (Each.isStringAttribute())
      return add(Attribute::None, Each.getKindAsString(), Each.getValueAsString());
    add(Each.getKindAsEnum());
    if (Each.isIntAttribute())
      add(Each.getValueAsInt());
    else if (Each.isTypeAttribute())
      add(Each.getValueAsType());
    else if (Each.isConstantRangeAttribute())
      add(Each.getValueAsConstantRange());
    else if (Each.isConstantRangeListAttribute())
      addAll(Each.getValueAsConstantRangeList());
  }

  /// Arguments, blocks and instructions are described where their function lists them.
  void add(const Value *V) {
    if (!mention(V))
      return;
    add(isa<GlobalValue>(V) ? 0 : 1 + V->getValueID());
    if (isa<Argument, BasicBlock, Instruction>(V))
      return;
    if (auto *Global = dyn_cast<GlobalValue>(V)) {
      std::optional<uint32_t> Index = Source.indexOf(Global);
      add(Index.has_value(), Global->getType());
      if (Index)
        return add(Mention{Mention::Global, *Index});
      add(Global->getName());
      return describe(*Global, false);
    }
    if (auto *Address = dyn_cast<BlockAddress>(V))
      return add(static_cast<const Value *>(Address->getFunction()),
                 Address->getBasicBlock()->getNumber());
    describeValue(*V);
    if (auto *Wrapped = dyn_cast<MetadataAsValue>(V))
      return add(Wrapped->getMetadata());
    if (auto *Assembly = dyn_cast<InlineAsm>(V))
      return add(Assembly->AsmString, Assembly->Constraints, Assembly->FTy,
                 Assembly->HasSideEffects, Assembly->IsAlignStack, Assembly->Dialect,
                 Assembly->CanThrow);
    describe(*cast<Constant>(V));
  }

  void describeValue(const Value &V) {
    add(V.getValueID() | V.getRawSubclassOptionalData() << 8 | V.getSubclassDataFromValue() << 16);
    add(V.getType());
    if (auto *Operands = dyn_cast<User>(&V))
      addAll(Operands->operand_values());
  }

  void describe(const Constant &C) {
    if (auto *Integer = dyn_cast<ConstantInt>(&C))
      add(Integer->getValue());
    else if (auto *Real = dyn_cast<ConstantFP>(&C))
      add(Real->getValue().bitcastToAPInt());
    else if (auto *Data = dyn_cast<ConstantDataSequential>(&C))
      add(Data->getRawDataValues());
    else if (auto *Address = dyn_cast<GEPOperator>(&C))
      add(Address->getSourceElementType(), Address->getInRange());
    else if (Operator::getOpcode(&C) == Instruction::ShuffleVector)
      addAll(cast<ConstantExpr>(C).getShuffleMask());
  }

  void describe(const GlobalValue &Global, bool AsDefinition) {
    mention(&Global);
    add(Global.getValueID(), Global.getType(), Global.ValueType, Global.hasLocalLinkage(),
        Global.UnnamedAddrVal, Global.DllStorageClass, Global.ThreadLocal, Global.getPartition(),
        Global.HasSanitizerMetadata, Global.isDeclaration());
    if (Global.HasSanitizerMetadata) {
      GlobalValue::SanitizerMetadata Marks = Global.getSanitizerMetadata();
      add(Marks.NoAddress, Marks.NoHWAddress, Marks.Memtag, Marks.IsDynInit);
    }
    if (AsDefinition)
      addAll(Global.operand_values());
    auto *Object = dyn_cast<GlobalObject>(&Global);
    if (!Object)
      return;
    add(Object->SubClassData, Object->getSection());
    if (AsDefinition || Object->isDeclaration())
      describeAttachments(*Object, /*WithDebugInfo=*/AsDefinition);
    if (auto *Variable = dyn_cast<GlobalVariable>(Object))
      add(Variable->Attrs, Variable->isExternallyInitialized(),
          AsDefinition && Variable->isConstant());
    else if (auto *F = dyn_cast<Function>(Object))
      describe(*F, AsDefinition);
  }

  void describe(const Function &F, bool AsDefinition) {
    add(F.getCallingConv(), F.hasGC() ? StringRef(F.getGC()) : "");
    if (!AsDefinition)
      return add(declaredAttributes(F));
    add(F.getAttributes(), F.hasPersonalityFn(), F.hasPrefixData(), F.hasPrologueData(), F.size());
    for (const Argument &Parameter : F.args())
      add(&Parameter);
    for (const BasicBlock &Block : F) {
      add(&Block);
      // A block ends with its terminator, so it needs no length.
      for (const Instruction &I : Block)
        describe(I);
    }
  }

  void describe(const Instruction &I) {
    mention(&I);
    describeValue(I);
    add(I.getDebugLoc().getAsMDNode());
    describeAttachments(I, true);
    addAll(I.getDbgRecordRange());
    if (auto *Call = dyn_cast<CallBase>(&I)) {
      add(Call->Attrs, Call->FTy, Call->getNumOperandBundles());
      for (const CallBase::BundleOpInfo &Bundle : Call->bundle_op_infos())
        add(Bundle.Tag->getKey(), Bundle.Begin, Bundle.End);
      if (auto *Jump = dyn_cast<CallBrInst>(Call))
        add(Jump->getNumIndirectDests());
    } else if (auto *Address = dyn_cast<GetElementPtrInst>(&I)) {
      add(Address->getSourceElementType());
    } else if (auto *Phi = dyn_cast<PHINode>(&I)) {
      addAll(Phi->blocks());
    } else if (auto *Switch = dyn_cast<SwitchInst>(&I)) {
      addAll(ArrayRef(Switch->case_values(), Switch->getNumCases()));
    } else if (auto *Slot = dyn_cast<AllocaInst>(&I)) {
      add(Slot->getAllocatedType());
    } else if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I)) {
      addAll(Shuffle->getShuffleMask());
    } else if (auto *Extract = dyn_cast<ExtractValueInst>(&I)) {
      addAll(Extract->getIndices());
    } else if (auto *Insert = dyn_cast<InsertValueInst>(&I)) {
      addAll(Insert->getIndices());
    } else if (std::optional<SyncScope::ID> Scope = getAtomicSyncScopeID(&I)) {
      add(SyncScopes[*Scope]);
    }
  }

  /// A context numbers the kinds that LLVM does not know in the order in which it met them.
  void describeAttachments(const Value &Owner, bool WithDebugInfo) {
    SmallVector<std::pair<unsigned, MDNode *>, 4> Attachments;
    Owner.getAllMetadata(Attachments);
    for (auto [Kind, Node] : Attachments)
      if (!isDroppedAttachment(Kind, Owner.getContext()) &&
          (WithDebugInfo || Kind != LLVMContext::MD_dbg)) {
        add(true, Node);
        if (mention(&AttachmentKinds[Kind]))
          add(AttachmentKinds[Kind]);
      }
    add(false);
  }

  void add(const DbgRecord &Record) {
    add(Record.getRecordKind(), Record.getDebugLoc().getAsMDNode());
    if (auto *Label = dyn_cast<DbgLabelRecord>(&Record))
      return add(Label->getRawLabel());
    auto &Variable = cast<DbgVariableRecord>(Record);
    add(Variable.getType(), Variable.getRawVariable(), Variable.getRawExpression(),
        Variable.getRawAddressExpression());
    for (const Metadata *Operand : Variable.DebugValues)
      add(Operand);
  }

  void add(const Metadata *Item) {
    if (!mention(Item))
      return;
    add(Item->getMetadataID());
    if (auto *Node = dyn_cast<MDNode>(Item); Node && isItem(*Node))
      addItem(*Node);
    else if (Node)
      Pending.push_back(Node);
    else if (auto *String = dyn_cast<MDString>(Item))
      add(String->getString());
    else if (auto *Wrapped = dyn_cast<ValueAsMetadata>(Item))
      add(Wrapped->getValue());
    else
      addAll(cast<DIArgList>(Item)->getArgs());
  }

  void addItem(const MDNode &Node) {
    auto Type = Shareable.find(&Node);
    add(Type == Shareable.end() ? Mention{Mention::Item, 0, &Node}
                                : Mention{Mention::Type, Type->second});
  }

  void describe(const MDNode &Node, bool AsDeclaration) {
    add(Node.Storage | Node.SubclassData1 << 8 | uint32_t(Node.SubclassData16) << 16);
    if (auto *File = dyn_cast<DIFile>(&Node))
      return describe(*File);
    // Only one function can have a location or an assignment.
    if (Node.isDistinct() && !isItem(Node) && !isa<DILocation, DIAssignID>(Node))
      add(Mention{Mention::Distinct, 0, &Node});
    // The first two keep a hash of addresses there.
    if (!isa<MDTuple, GenericDINode>(Node) && !hasLineInHeader(&Node))
      add(Node.SubclassData32);
    add(AsDeclaration);
    if (!AsDeclaration)
      visitLines(const_cast<MDNode *>(&Node),
                 [&](unsigned Number, const DIFile *File) { addLine(Number, File); });

    unsigned Count = Node.getNumOperands() - isNamedScope(Node);
    add(Count, Node.getNumOperands());
    for (unsigned Index : seq(Count)) {
      if (AsDeclaration && isDefiningOperand(cast<DICompositeType>(Node), Index))
        continue;
      if (const MDString *Hidden = hiddenString(Node, Index)) {
        add(~0u);
        addPosition(Hidden, 0, Mention{Mention::String, 0, Hidden});
      } else {
        add(Node.getOperand(Index).get());
      }
    }
    describeFields(&Node);
  }

  void describe(const DIFile &File) {
    add(Mention{Mention::File, 0, &File}, File.Source);
    add(File.Checksum ? File.Checksum->Kind : 0);
    if (File.Checksum && File.Checksum->Kind != DIFile::CSK_MD5)
      add(File.Checksum->Value);
  }

  uint32_t rankOfAtomGroup(const DILocation &At) {
    if (!At.getAtomGroup())
      return 0;
    return AtomGroups.try_emplace(atomGroupOf(At), AtomGroups.size() + 1).first->second;
  }

  /// Other kinds have nothing but the header, lines and their operands.
  void describeFields(const MDNode *Node) {
    if (auto *N = dyn_cast<DILocation>(Node))
      add(rankOfAtomGroup(*N), N->getAtomRank());
    else if (auto *N = dyn_cast<DIType>(Node))
      describeTypeFields(N);
    else if (auto *N = dyn_cast<DILocalVariable>(Node))
      add(N->Arg, N->Flags);
    else if (auto *N = dyn_cast<DILexicalBlock>(Node))
      add(N->Column);
    else if (auto *N = dyn_cast<DISubprogram>(Node))
      add(N->VirtualIndex, N->ThisAdjustment, N->Flags, N->SPFlags);
    else if (auto *N = dyn_cast<DIExpression>(Node))
      addAll(N->Elements);
    else if (auto *N = dyn_cast<DIEnumerator>(Node))
      add(N->Value);
    else if (auto *N = dyn_cast<DIGlobalVariable>(Node))
      add(N->IsLocalToUnit, N->IsDefinition);
    else if (auto *N = dyn_cast<DILabel>(Node))
      add(N->Column, N->CoroSuspendIdx, N->IsArtificial);
    else if (auto *N = dyn_cast<DIObjCProperty>(Node))
      add(N->Attributes);
    else if (auto *N = dyn_cast<DICompileUnit>(Node))
      add(N->SourceLanguage.Version, N->SourceLanguage.Name, N->SourceLanguage.HasVersion,
          N->RuntimeVersion, N->DWOId, N->EmissionKind, N->NameTableKind, N->IsOptimized,
          N->SplitDebugInlining, N->DebugInfoForProfiling, N->RangesBaseAddress);
  }

  void describeTypeFields(const DIType *Node) {
    add(Node->Flags, Node->NumExtraInhabitants);
    if (auto *N = dyn_cast<DIDerivedType>(Node))
      add(N->DWARFAddressSpace);
    else if (auto *N = dyn_cast<DICompositeType>(Node))
      add(N->RuntimeLang, N->EnumKind);
    else if (auto *N = dyn_cast<DISubroutineType>(Node))
      add(N->CC);
    else if (auto *N = dyn_cast<DIStringType>(Node))
      add(N->Encoding);
    else if (auto *N = dyn_cast<DIBasicType>(Node))
      add(N->Encoding, N->DataSizeInBits);
    if (auto *N = dyn_cast<DIFixedPointType>(Node))
      add(N->Kind, N->Factor, N->Numerator, N->Denominator);
  }

  const SourceModule &Source;
  const TypeNumbers &Shareable;
  std::vector<Mention> Mentions;
  SmallVector<StringRef, 64> AttachmentKinds, SyncScopes;
  SmallVector<uint32_t, 0> Words;
  DenseMap<const void *, uint32_t> Numbers;
  DenseMap<std::pair<const void *, uint64_t>, uint32_t> Positions, AtomGroups;
  SmallVector<const MDNode *, 0> Pending;
};

} // namespace

std::unique_ptr<Description> Description::create(SourceModule &Source,
                                                 const TypeNumbers &Shareable) {
  return std::make_unique<Wording>(Source, Shareable);
}

AttributeList declaredAttributes(const Function &F) {
  AttributeList Kept = F.getAttributes();
  if (!Kept.hasAttrSomewhere(Attribute::Range))
    return Kept;
  // A new list goes into the context's table.
  static std::mutex Lock;
  std::lock_guard Held(Lock);
  for (unsigned Index : seq<unsigned>(F.arg_size()))
    Kept = Kept.removeParamAttribute(F.getContext(), Index, Attribute::Range);
  return Kept;
}

} // namespace ltod
