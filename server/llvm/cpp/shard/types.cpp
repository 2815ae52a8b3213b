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
constexpr unsigned FileOperand = 0, ScopeOperand = 1;
constexpr unsigned ElementsOperand = DICompositeType::MY_FIRST_OPERAND + 1;
constexpr unsigned VTableHolderOperand = ElementsOperand + 1;
constexpr unsigned TemplateParametersOperand = ElementsOperand + 2;
constexpr unsigned IdentifierOperand = ElementsOperand + 3;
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

/// Whether a debugger could take one type for the other. Like it, this knows the records that they
/// mention by name alone.
bool areAlike(const Metadata *One, const Metadata *Other, unsigned Depth = 0) {
  if (One == Other)
    return true;
  if (!One || !Other || One->getMetadataID() != Other->getMetadataID())
    return false;
  if (auto *Method = dyn_cast<DISubprogram>(One))
    return Method->getRawName() == cast<DISubprogram>(Other)->getRawName() &&
           Method->getRawLinkageName() == cast<DISubprogram>(Other)->getRawLinkageName();
  constexpr unsigned DeepestNesting = 64;
  if (!isa<DIDerivedType, DICompositeType, DISubroutineType, DITemplateParameter, MDTuple>(One) ||
      Depth > DeepestNesting)
    return false;

  auto *First = cast<MDNode>(One), *Second = cast<MDNode>(Other);
  auto *Composite = dyn_cast<DICompositeType>(First);
  if (std::optional<uint64_t> Name;
      Depth && Composite && isRecord(*Composite) && (Name = qualifiedName(Composite)))
    return Name == qualifiedName(cast<DIType>(Second));
  auto *Type = dyn_cast<DIType>(First);
  if (First->getNumOperands() != Second->getNumOperands() ||
      (Type && Type->getTag() != cast<DIType>(Second)->getTag()))
    return false;
  return all_of(seq(First->getNumOperands()), [&](unsigned Index) {
    // A file may be spelled otherwise, a member's scope leads back to its record, and only C++
    // gives identifiers.
    bool IsIgnored = (Type && (Index == FileOperand || Index == ScopeOperand)) ||
                     (Composite && Index == IdentifierOperand);
    return IsIgnored || areAlike(First->getOperand(Index), Second->getOperand(Index), Depth + 1);
  });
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
  MapVector<uint64_t, SmallVector<DICompositeType *, 1>> ByName;
  for (MDNode *Node : Walk.Nodes)
    if (auto *Type = dyn_cast<DICompositeType>(Node);
        Type && isRecord(*Type) && !Type->isForwardDecl())
      if (std::optional<uint64_t> Name = qualifiedName(Type))
        ByName[*Name].push_back(Type);

  // Merging has left one definition of most C++ classes. Of a C structure, or of a class with a key
  // function, each file has its own.
  for (auto &Copies : make_second_range(ByName)) {
    auto CanBeDeclared = [&](const DICompositeType *Copy) {
      // A lambda that its own unit does not mention first loses the name of the function around it.
      return Copy->isDistinct() && !Copy->getRuntimeLang() && !holdsPosition(Copy->getName()) &&
             (IsAllCFamily || Copy->getIdentifier().starts_with("_ZTS")) &&
             areAlike(Copies.front(), Copy);
    };
    if (!all_of(Copies, CanBeDeclared))
      continue;
    addEntry(Copies.front());
    for (DICompositeType *Copy : Copies) {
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
