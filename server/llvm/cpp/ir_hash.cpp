// A field that is left out here can give a wrong binary. So this follows the classes' data members
// rather than their getters, which reads many that are private to LLVM, and takes packed flags as
// whole words. tests/tests/e2e/ir_hash.ll varies each field, and checks it against the bitcode.
#include "ir_hash.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/BLAKE3.h"

static_assert(LLVM_VERSION_MAJOR == 22, "compare this file with the layouts of LLVM's classes");

using namespace llvm;

namespace ltod {
namespace {

/// Words from which the module could be built again. An object is known by the order in which it
/// was first mentioned, and whatever varies in length starts with its length.
class Description {
public:
  explicit Description(const Module &M) {
    Numbers.reserve(1 << 14);
    Numbers[nullptr] = 0;
    describeContext(M.getContext());
    add(M.getSourceFileName(), M.getTargetTriple().str(), M.getDataLayoutStr(),
        M.getModuleInlineAsm());
    add(M.size(), M.global_size(), M.alias_size(), M.ifunc_size(), M.named_metadata_size());
    for (const GlobalValue &Global : M.global_values())
      describe(Global);
    for (const NamedMDNode &List : M.named_metadata()) {
      add(List.getName());
      addAll(List.operands());
    }
    describePendingNodes();
  }

  ArrayRef<uint8_t> bytes() const {
    return {reinterpret_cast<const uint8_t *>(Words.data()), Words.size_in_bytes()};
  }

private:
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

  /// Bitcode lists these, and instructions hold their indexes.
  void describeContext(const LLVMContext &Context) {
    for (auto List : {&LLVMContext::getMDKindNames, &LLVMContext::getOperandBundleTags,
                      &LLVMContext::getSyncScopeNames}) {
      SmallVector<StringRef, 64> Names;
      (Context.*List)(Names);
      addAll(Names);
    }
  }

  void add(const Type *T) {
    if (!mention(T))
      return;
    add(T->getTypeID());
    addAll(T->subtypes());
    // A structure's word of flags also caches answers.
    if (auto *Structure = dyn_cast<StructType>(T))
      return add(Structure->isLiteral(), Structure->isOpaque(), Structure->isPacked(),
                 Structure->hasName() ? Structure->getName() : "");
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

  /// Globals, arguments, blocks and instructions are described where the module lists them.
  void add(const Value *V) {
    if (!mention(V))
      return;
    bool IsListed = isa<GlobalValue, Argument, BasicBlock, Instruction>(V);
    add(IsListed);
    if (IsListed)
      return;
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
    add(V.getValueID() | V.getRawSubclassOptionalData() << 8 | V.hasName() << 15 |
        // The lowest of a function's bits says whether its arguments were ever asked for.
        (V.getSubclassDataFromValue() & (isa<Function>(V) ? ~1u : ~0u)) << 16);
    add(V.getType());
    if (V.hasName())
      add(V.getName());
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

  void describe(const GlobalValue &Global) {
    mention(&Global);
    describeValue(Global);
    add(Global.ValueType, Global.Linkage, Global.Visibility, Global.UnnamedAddrVal,
        Global.DllStorageClass, Global.ThreadLocal, Global.IsDSOLocal, Global.getPartition(),
        Global.HasSanitizerMetadata);
    if (Global.HasSanitizerMetadata) {
      GlobalValue::SanitizerMetadata Marks = Global.getSanitizerMetadata();
      add(Marks.NoAddress, Marks.NoHWAddress, Marks.Memtag, Marks.IsDynInit);
    }
    auto *Object = dyn_cast<GlobalObject>(&Global);
    if (!Object)
      return;
    add(Object->SubClassData, Object->getSection());
    if (mention(Object->ObjComdat))
      add(Object->ObjComdat->getName(), Object->ObjComdat->getSelectionKind());
    describeAttachments(*Object);
    if (auto *Variable = dyn_cast<GlobalVariable>(Object))
      add(Variable->Attrs, Variable->isConstant(), Variable->isExternallyInitialized());
    else if (auto *F = dyn_cast<Function>(Object))
      describeBody(*F);
  }

  void describeBody(const Function &F) {
    add(F.getAttributes(), F.hasGC() ? StringRef(F.getGC()) : "", F.size());
    if (F.empty())
      return;
    for (const Argument &Parameter : F.args())
      add(&Parameter, Parameter.getName());
    for (const BasicBlock &Block : F) {
      add(&Block, Block.getName());
      // A block ends with its terminator, so it needs no length.
      for (const Instruction &I : Block)
        describe(I);
    }
    describePendingNodes();
  }

  void describe(const Instruction &I) {
    mention(&I);
    describeValue(I);
    add(I.getDebugLoc().getAsMDNode());
    describeAttachments(I);
    addAll(I.getDbgRecordRange());
    if (auto *Call = dyn_cast<CallBase>(&I)) {
      add(Call->Attrs, Call->FTy, Call->getNumOperandBundles());
      for (const CallBase::BundleOpInfo &Bundle : Call->bundle_op_infos())
        add(Bundle.Tag->getValue(), Bundle.Begin, Bundle.End);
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
    } else {
      add(getAtomicSyncScopeID(&I));
    }
  }

  void describeAttachments(const Value &Owner) {
    SmallVector<std::pair<unsigned, MDNode *>, 4> Attachments;
    Owner.getAllMetadata(Attachments);
    add(uint32_t(Attachments.size()));
    for (auto [Kind, Node] : Attachments)
      add(Kind, Node);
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
    if (auto *Node = dyn_cast<MDNode>(Item))
      Pending.push_back(Node);
    else if (auto *String = dyn_cast<MDString>(Item))
      add(String->getString());
    else if (auto *Wrapped = dyn_cast<ValueAsMetadata>(Item))
      add(Wrapped->getValue());
    else
      addAll(cast<DIArgList>(Item)->getArgs());
  }

  /// Chains of nodes are too long to recurse over.
  void describePendingNodes() {
    while (!Pending.empty()) {
      const MDNode *Node = Pending.pop_back_val();
      add(Node->Storage | Node->SubclassData1 << 8 | uint32_t(Node->SubclassData16) << 16);
      // These two keep a hash of addresses there.
      if (!isa<MDTuple, GenericDINode>(Node))
        add(Node->SubclassData32);
      addAll(Node->operands());
      describeFields(Node);
    }
  }

  /// Other kinds have nothing but the header and their operands.
  void describeFields(const MDNode *Node) {
    if (auto *N = dyn_cast<DILocation>(Node))
      add(N->getAtomGroup(), N->getAtomRank());
    else if (auto *N = dyn_cast<DIType>(Node))
      describeTypeFields(N);
    else if (auto *N = dyn_cast<DILocalVariable>(Node))
      add(N->Line, N->Arg, N->Flags);
    else if (auto *N = dyn_cast<DILexicalBlock>(Node))
      add(N->Column);
    else if (auto *N = dyn_cast<DISubprogram>(Node))
      add(N->Line, N->ScopeLine, N->VirtualIndex, N->ThisAdjustment, N->Flags, N->SPFlags);
    else if (auto *N = dyn_cast<DIExpression>(Node))
      addAll(N->Elements);
    else if (auto *N = dyn_cast<DIEnumerator>(Node))
      add(N->Value);
    else if (auto *N = dyn_cast<DIGlobalVariable>(Node))
      add(N->Line, N->IsLocalToUnit, N->IsDefinition);
    else if (auto *N = dyn_cast<DIFile>(Node))
      add(N->Checksum, N->Source);
    else if (auto *N = dyn_cast<DILabel>(Node))
      add(N->Column, N->CoroSuspendIdx, N->IsArtificial);
    else if (auto *N = dyn_cast<DIObjCProperty>(Node))
      add(N->Line, N->Attributes);
    else if (auto *N = dyn_cast<DICompileUnit>(Node))
      add(N->SourceLanguage.Version, N->SourceLanguage.Name, N->SourceLanguage.HasVersion,
          N->RuntimeVersion, N->DWOId, N->EmissionKind, N->NameTableKind, N->IsOptimized,
          N->SplitDebugInlining, N->DebugInfoForProfiling, N->RangesBaseAddress);
  }

  void describeTypeFields(const DIType *Node) {
    add(Node->Line, Node->Flags, Node->NumExtraInhabitants);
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

  void add(const DIFile::ChecksumInfo<MDString *> &Checksum) { add(Checksum.Kind, Checksum.Value); }

  SmallVector<uint32_t, 0> Words;
  DenseMap<const void *, uint32_t> Numbers;
  SmallVector<const MDNode *, 0> Pending;
};

} // namespace

std::array<uint8_t, 32> hashIR(const Module &M) { return BLAKE3::hash(Description(M).bytes()); }

} // namespace ltod
