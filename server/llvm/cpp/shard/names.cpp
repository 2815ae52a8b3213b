#include "names.h"

#include "origins.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace ltod::shard {
namespace {

uint64_t mix(uint64_t Hash, StringRef More) {
  const uint64_t Both[] = {Hash, xxh3_64bits(More)};
  return xxh3_64bits(ArrayRef(reinterpret_cast<const uint8_t *>(Both), sizeof Both));
}

/// Drops each ".123".
std::string withoutCounters(StringRef Name) {
  auto [First, Rest] = Name.split('.');
  std::string Kept = First.str();
  if (Rest.empty())
    return Name.str();
  for (StringRef Part : llvm::split(Rest, '.'))
    if (Part.empty() || !all_of(Part, isDigit))
      Kept += ("." + Part).str();
  return Kept;
}

/// Compilers give whole families of data one name: string literals, selectors, tables. The text
/// that they lead to tells them apart.
uint64_t mixContents(uint64_t Hash, const Constant *C, unsigned Depth) {
  if (auto *Data = dyn_cast<ConstantDataSequential>(C))
    return mix(Hash, Data->getRawDataValues());
  if (Depth == 0 || isa<BlockAddress>(C))
    return Hash;
  if (auto *Global = dyn_cast<GlobalValue>(C); Global && !Global->hasPrivateLinkage())
    return mix(Hash, withoutCounters(Global->getName()));
  constexpr size_t EnoughParts = 8;
  for (const Value *Part : make_range(
           C->op_begin(), C->op_begin() + std::min<size_t>(C->getNumOperands(), EnoughParts)))
    Hash = mixContents(Hash, cast<Constant>(Part), Depth - 1);
  return Hash;
}

/// The functions that the tail or code generation may start to call. A local that got its plain
/// name back would take those calls.
class LibraryNames {
public:
  explicit LibraryNames(const Triple &Target) : Library(Target) {
    for (const char *Name : lto::LTO::getRuntimeLibcallSymbols(Target))
      Runtime.insert(Name);
  }

  bool contains(StringRef Name) const {
    LibFunc Known;
    return Runtime.contains(Name) || Library.getLibFunc(Name, Known);
  }

private:
  TargetLibraryInfoImpl Library;
  StringSet<> Runtime;
};

} // namespace

void nameSymbols(Program &Whole, const Origins &From) {
  LibraryNames Reserved(Whole.Merged.getTargetTriple());
  DenseMap<uint64_t, uint32_t> Namesakes;
  for (Symbol &Each : Whole.Symbols) {
    StringRef Merged = Each.Value->getName();
    bool IsLocal = Each.Value->hasLocalLinkage();
    Each.Name = IsLocal ? withoutCounters(Merged) : Merged.str();
    if (!Each.NeedsOwner)
      continue;
    Each.Origin = From.moduleOf(Merged);
    Each.Change = From.noveltyOf(Merged, Each.Origin);
    auto *Variable = dyn_cast<GlobalVariable>(Each.Value);
    Each.IsDescribedVariable =
        Variable && !Variable->hasPrivateLinkage() && Variable->hasMetadata(LLVMContext::MD_dbg);

    uint64_t Hash = mix(IsLocal, Each.Name);
    if (IsLocal && Each.Origin)
      Hash = mix(Hash, From.sourceName(*Each.Origin));
    if (Variable && IsLocal && (Variable->hasPrivateLinkage() || Variable->hasSection()))
      Hash = mixContents(Hash, Variable->getInitializer(), 4);
    Each.Identity = mix(Hash, utostr(Namesakes[Hash >> 1]++));

    if (Each.Name != Merged && Reserved.contains(Each.Name))
      Each.Name += ".1";
  }
}

uint64_t Identities::next(StringRef Name) { return mix(Namesakes[Name]++, Name); }

std::string sharedName(const Symbol &Local) {
  std::string Name = GlobalValue::dropLLVMManglingEscape(Local.Name).str();
  // Linkers give meaning to prefixes such as "_OBJC_CLASS_$_".
  // The name may also have to stand between quotes in assembly.
  std::replace_if(Name.begin(), Name.end(), [](char C) { return is_contained("$\"\\\n", C); }, '_');
  // ".ltod." is `ltod_shared::SHARD_ALIAS_MARK`.
  // Apple's linker describes a variable by this name, so those aliases must be told apart and kept.
  return Name + (Local.IsDescribedVariable ? ".ltod.v" : ".ltod.") +
         utohexstr(Local.Identity, true, 16);
}

} // namespace ltod::shard
