#include "types.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Constants.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace ltod {
namespace {

bool isFileScope(const DIScope *Scope) { return !Scope || isa<DIFile, DICompileUnit>(Scope); }

bool isRecord(const DICompositeType &Type) {
  return is_contained(
      {dwarf::DW_TAG_structure_type, dwarf::DW_TAG_class_type, dwarf::DW_TAG_union_type},
      Type.getTag());
}

} // namespace

Language languageOf(const DICompileUnit &Unit) {
  if (Unit.getSourceLanguage().hasVersionedName())
    return Language::Other;
  auto Code = dwarf::SourceLanguage(Unit.getSourceLanguage().getUnversionedName());
  if (dwarf::isCPlusPlus(Code) || Code == dwarf::DW_LANG_ObjC_plus_plus)
    return Language::CPlusPlus;
  return dwarf::isC(Code) ? Language::C : Language::Other;
}

uint64_t mix(uint64_t Hash, uint64_t More) {
  const uint64_t Both[] = {Hash, More};
  return xxh3_64bits(ArrayRef(reinterpret_cast<const uint8_t *>(Both), sizeof Both));
}

uint64_t mix(uint64_t Hash, StringRef More) { return mix(Hash, xxh3_64bits(More)); }

std::optional<uint64_t> qualifiedName(const DIScope *Scope) {
  uint64_t Name = 0;
  for (; !isFileScope(Scope); Scope = Scope->getScope()) {
    if (!isa<DINamespace, DICompositeType>(Scope) || Scope->getName().empty())
      return std::nullopt;
    Name = mix(Name, Scope->getName());
  }
  return Name;
}

std::string spellName(const DIScope *Scope) {
  auto [Name, Arguments] = Scope->getName().split('<');
  std::string Outer = isFileScope(Scope->getScope()) ? "" : spellName(Scope->getScope()) + "::";
  return Outer + Name.str() + (Arguments.empty() ? "" : "<>");
}

bool isNamedRecord(const DICompositeType &Type) {
  return isRecord(Type) && !Type.isForwardDecl() && qualifiedName(&Type);
}

uint64_t Likeness::ofPart(const Metadata *Part) {
  if (auto *Text = dyn_cast_or_null<MDString>(Part))
    return mix(0, Text->getString());
  if (auto *Number = mdconst::dyn_extract_or_null<ConstantInt>(Part))
    return mix(0, Number->getLimitedValue());
  auto *Node = dyn_cast_or_null<MDNode>(Part);
  if (!Node)
    return 0;
  if (auto *Method = dyn_cast<DISubprogram>(Node))
    return mix(mix(0, Method->getName()), Method->getLinkageName());
  if (auto *Type = dyn_cast<DICompositeType>(Node); Type && isRecord(*Type))
    if (std::optional<uint64_t> Name = qualifiedName(Type))
      return *Name;
  // The entry that is made first ends a cycle.
  if (auto [Entry, IsNew] = Known.try_emplace(Node, 0); !IsNew)
    return Entry->second;
  uint64_t Hash = ofOperands(*Node);
  return Known[Node] = Hash;
}

uint64_t Likeness::ofOperands(const MDNode &Node) {
  auto *Type = dyn_cast<DIType>(&Node);
  auto *Composite = dyn_cast<DICompositeType>(&Node);
  uint64_t Hash = Type ? unsigned(Type->getTag()) : Node.getMetadataID();
  if (auto *Enumerator = dyn_cast<DIEnumerator>(&Node))
    Hash = mix(Hash, Enumerator->getValue().getLimitedValue());
  for (const Metadata *Operand : Node.operands()) {
    // A file may be spelled otherwise, a member's scope leads back to its record, and only C++
    // gives identifiers.
    bool IsIgnored = (Type && (Operand == Type->getRawFile() || Operand == Type->getRawScope())) ||
                     (Composite && Operand == Composite->getRawIdentifier());
    Hash = mix(Hash, IsIgnored ? 0 : ofPart(Operand));
  }
  return Hash;
}

} // namespace ltod
