#include "types.h"

#include "metadata_walk.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {
namespace {

// Private to LLVM.
constexpr unsigned FileOperand = 0;
constexpr unsigned ElementsOperand = DICompositeType::MY_FIRST_OPERAND + 1;
constexpr unsigned VTableHolderOperand = ElementsOperand + 1;
constexpr unsigned TemplateParametersOperand = ElementsOperand + 2;
constexpr unsigned DefiningOperands[] = {FileOperand, ElementsOperand, VTableHolderOperand,
                                         TemplateParametersOperand};

enum class Language { Other, C, CPlusPlus };

Language languageOf(const DICompileUnit &Unit) {
  if (Unit.getSourceLanguage().hasVersionedName())
    return Language::Other;
  auto Code = dwarf::SourceLanguage(Unit.getSourceLanguage().getUnversionedName());
  if (dwarf::isCPlusPlus(Code) || Code == dwarf::DW_LANG_ObjC_plus_plus)
    return Language::CPlusPlus;
  return dwarf::isC(Code) ? Language::C : Language::Other;
}

bool isRecord(const DICompositeType &Type) {
  return is_contained(
      {dwarf::DW_TAG_structure_type, dwarf::DW_TAG_class_type, dwarf::DW_TAG_union_type},
      Type.getTag());
}

bool isFileScope(const DIScope *Scope) { return !Scope || isa<DIFile, DICompileUnit>(Scope); }

/// Stands for the name by which a debugger would look for a type, if it has one.
std::optional<uint64_t> qualifiedName(const DIScope *Scope) {
  hash_code Name = 0;
  for (; !isFileScope(Scope); Scope = Scope->getScope()) {
    if (!isa<DINamespace, DICompositeType>(Scope) || Scope->getName().empty())
      return std::nullopt;
    Name = hash_combine(Name, Scope->getName());
  }
  // The two largest values are reserved in hash tables.
  return uint64_t(Name) >> 1;
}

/// Lists all that describes a type or leads to one. Locations are left out, as they are so many.
void findDescriptions(Module &M, MetadataWalk &Walk) {
  for (NamedMDNode &List : M.named_metadata())
    Walk.add(List);
  for (GlobalVariable &Variable : M.globals())
    Walk.add(Variable);
  for (Function &F : M) {
    Walk.add(F.getSubprogram());
    const Metadata *LastScope = nullptr, *LastCaller = nullptr;
    for (Instruction &I : instructions(F)) {
      for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
        Walk.add(Record.getRawVariable());
      const DILocation *At = I.getDebugLoc();
      if (!At)
        continue;
      if (std::exchange(LastScope, At->getRawScope()) != At->getRawScope())
        Walk.add(At->getRawScope());
      if (std::exchange(LastCaller, At->getRawInlinedAt()) != At->getRawInlinedAt())
        Walk.add(At->getRawInlinedAt());
    }
  }
}

/// Whether two types are the same, taking named records by their names, which go to `Mentioned`.
bool areAlike(const Metadata *One, const Metadata *Other, SmallVectorImpl<uint64_t> &Mentioned,
              unsigned Depth = 0) {
  if (!One || !Other || One->getMetadataID() != Other->getMetadataID())
    return One == Other;
  auto *First = dyn_cast<MDNode>(One), *Second = dyn_cast<MDNode>(Other);
  if (!First || !isa<DIType, MDTuple>(First))
    return One == Other;
  constexpr unsigned DeepestNesting = 64;
  if (Depth > DeepestNesting || First->getNumOperands() != Second->getNumOperands())
    return false;

  unsigned FirstOperand = 0;
  if (auto *A = dyn_cast<DIType>(First)) {
    auto *B = cast<DIType>(Second);
    if (A->getTag() != B->getTag() || A->getRawName() != B->getRawName())
      return false;
    auto *Composite = dyn_cast<DICompositeType>(A);
    if (std::optional<uint64_t> Name;
        Depth && Composite && isRecord(*Composite) && (Name = qualifiedName(A))) {
      Mentioned.push_back(*Name);
      return true;
    }
    if (A->getFlags() != B->getFlags() || (isa<DIBasicType>(A) && A != B))
      return false;
    // The file may be spelled otherwise, and a member's scope leads back to its record.
    FirstOperand = 2;
  }
  return all_of(seq(FirstOperand, First->getNumOperands()), [&](unsigned Index) {
    return areAlike(First->getOperand(Index), Second->getOperand(Index), Mentioned, Depth + 1);
  });
}

/// The definitions that go by one name.
struct Namesakes {
  SmallVector<DICompositeType *, 1> Copies;
  /// The names of the records whose copies mention this one.
  DenseSet<uint64_t> MentionedBy;
  bool IsAmbiguous = false;
};

/// C++ has one definition for each name by now. In C each file has its own, and they may differ,
/// if only in what another name stands for.
void findAmbiguous(MapVector<uint64_t, Namesakes> &ByName) {
  std::vector<uint64_t> Ambiguous;
  for (auto &[Name, Group] : ByName) {
    SmallVector<uint64_t> Mentioned;
    if (!all_of(drop_begin(Group.Copies), [&, &Group = Group](const DICompositeType *Copy) {
          return !Copy->getRawIdentifier() && areAlike(Group.Copies.front(), Copy, Mentioned);
        }))
      Ambiguous.push_back(Name);
    for (uint64_t Other : Mentioned)
      if (auto Found = ByName.find(Other); Found != ByName.end())
        Found->second.MentionedBy.insert(Name);
  }
  while (!Ambiguous.empty()) {
    Namesakes &Group = ByName[Ambiguous.back()];
    Ambiguous.pop_back();
    if (!std::exchange(Group.IsAmbiguous, true))
      append_range(Ambiguous, Group.MentionedBy);
  }
}

} // namespace

SharedTypes::SharedTypes(Module &M) {
  bool IsAllCFamily = true;
  for (const DICompileUnit *Unit : M.debug_compile_units()) {
    IsAllCFamily &= languageOf(*Unit) != Language::Other;
    if (Unit->getEmissionKind() == DICompileUnit::FullDebug &&
        languageOf(*Unit) > (Model ? languageOf(*Model) : Language::Other))
      Model = Unit;
  }
  if (!Model)
    return;

  MetadataWalk Walk(M.getContext());
  findDescriptions(M, Walk);
  MapVector<uint64_t, Namesakes> ByName;
  for (MDNode *Node : Walk.Nodes)
    if (auto *Type = dyn_cast<DICompositeType>(Node);
        Type && isRecord(*Type) && !Type->isForwardDecl())
      if (std::optional<uint64_t> Name = qualifiedName(Type))
        ByName[*Name].Copies.push_back(Type);
  findAmbiguous(ByName);

  auto CanBeDeclared = [&](const DICompositeType *Type) {
    bool IsOfC = IsAllCFamily && !Type->getRawIdentifier() && isFileScope(Type->getScope());
    return Type->isDistinct() && !Type->getRuntimeLang() &&
           (IsOfC || Type->getIdentifier().starts_with("_ZTS"));
  };
  for (auto &[Name, Group] : ByName) {
    if (Group.IsAmbiguous || !all_of(Group.Copies, CanBeDeclared))
      continue;
    addEntry(Group.Copies.front());
    for (DICompositeType *Copy : Group.Copies) {
      Definition &Kept = Definitions[Copy];
      Kept.Line = Copy->getLine();
      for (unsigned Index : DefiningOperands)
        Kept.Operands.push_back(Copy->getOperand(Index));
    }
  }
  addNestedEnums(M);
  stable_sort(Entries, [](const Entry &A, const Entry &B) { return A.Name < B.Name; });
}

/// dsymutil keeps an unused enum only with its class, whose definition is now elsewhere.
void SharedTypes::addNestedEnums(const Module &M) {
  SmallPtrSet<const DICompositeType *, 16> Added;
  for (const DICompileUnit *Unit : M.debug_compile_units())
    if (languageOf(*Unit) == Language::CPlusPlus)
      for (DICompositeType *Enum : Unit->getEnumTypes())
        if (isa_and_nonnull<DICompositeType>(Enum->getScope()) && Added.insert(Enum).second)
          addEntry(Enum);
}

void SharedTypes::addEntry(DICompositeType *Type) {
  // A template's name may hold a lambda's position, which its mangled name does not.
  StringRef Name = Type->getRawIdentifier() ? Type->getIdentifier() : Type->getName();
  Entries.push_back({Type, Name, 1 + Type->getElements().size()});
}

void SharedTypes::declareAll() {
  for (auto &Each : Definitions)
    declare(Each.first);
}

// The fields that these two assign are private to LLVM.

void SharedTypes::define(DICompositeType *Type) {
  auto Found = Definitions.find(Type);
  if (Found == Definitions.end())
    return;
  for (auto [Index, Operand] : zip(DefiningOperands, Found->second.Operands))
    Type->setOperand(Index, Operand);
  Type->Line = Found->second.Line;
  Type->Flags &= ~DINode::FlagFwdDecl;
}

/// The size stays, as passes need it to describe the pieces of a variable.
void SharedTypes::declare(DICompositeType *Type) {
  if (!Definitions.contains(Type))
    return;
  // With -gsimple-template-names the parameters are part of the name.
  bool NameIsWhole = Type->getName().contains('<');
  for (unsigned Index : DefiningOperands)
    if (Index != TemplateParametersOperand || NameIsWhole)
      Type->setOperand(Index, nullptr);
  Type->Line = 0;
  Type->Flags |= DINode::FlagFwdDecl;
}

} // namespace ltod::shard
