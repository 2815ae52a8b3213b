#include "source_module.h"

#include "apple.h"
#include "files.h"
#include "llvm_options.h"
#include "metadata_walk.h"
#include "positions.h"
#include "types.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Bitcode/BitcodeReader.h"

#include <list>

using namespace llvm;

namespace ltod {
namespace {

/// How much bitcode a worker keeps loaded beside the module in use. In memory it is up to twenty
/// times that.
constexpr size_t MostResidentBytes = 10 << 20;

/// The latest first. The process ends without freeing them.
std::list<SourceModule> &Resident = *new std::list<SourceModule>;

SourceModule::Unit takeLists(DICompileUnit &Node) {
  SourceModule::Unit Taken{&Node,
                           Node.getGlobalVariables().get(),
                           Node.getEnumTypes().get(),
                           Node.getRetainedTypes().get(),
                           Node.getImportedEntities().get(),
                           Node.getMacros().get()};
  Node.replaceGlobalVariables(nullptr);
  Node.replaceEnumTypes(nullptr);
  Node.replaceRetainedTypes(nullptr);
  Node.replaceImportedEntities(nullptr);
  Node.replaceMacros(nullptr);
  separateFile(Node);
  return Taken;
}

SmallVector<DICompositeType *> enumsOf(const DISubprogram &Prototype) {
  // Bad input could hold a cycle of typedefs.
  constexpr unsigned MostWrappers = 16;
  SmallVector<DICompositeType *> Enums;
  auto *Signature = dyn_cast_or_null<DISubroutineType>(Prototype.getRawType());
  for (DIType *Type : Signature ? Signature->getTypeArray() : nullptr) {
    for (unsigned Left = MostWrappers; Left && isa_and_nonnull<DIDerivedType>(Type); --Left)
      Type = cast<DIDerivedType>(Type)->getBaseType();
    auto *Enum = dyn_cast_or_null<DICompositeType>(Type);
    if (Enum && Enum->getTag() == dwarf::DW_TAG_enumeration_type && !Enum->isForwardDecl())
      Enums.push_back(Enum);
  }
  return Enums;
}

} // namespace

Expected<SourceModule &> SourceModule::open(StringRef File, bool Whole) {
  auto Found = find_if(Resident, [&](const SourceModule &Each) { return Each.File == File; });
  if (Found != Resident.end()) {
    Resident.splice(Resident.begin(), Resident, Found);
  } else {
    size_t Bytes = 0;
    Resident.remove_if([&](const SourceModule &Each) {
      return (Bytes += Each.Buffer->getBufferSize()) > MostResidentBytes &&
             &Each != &Resident.front();
    });
    Resident.emplace_front().File = File.str();
    if (Error Bad = Resident.front().load(Whole)) {
      Resident.pop_front();
      return Bad;
    }
  }
  if (Error Bad = Whole ? Resident.front().loadFunctions() : Error::success())
    return Bad;
  return Resident.front();
}

void SourceModule::closeLatest() { Resident.pop_front(); }

Error SourceModule::load(bool Whole) {
  Buffer = openModuleFile(File);
  Expected<std::vector<BitcodeModule>> Modules = getBitcodeModuleList(*Buffer);
  if (!Modules)
    return Modules.takeError();
  if (Modules->size() != 1)
    return createStringError("the file does not hold exactly one module");

  Context.setDiscardValueNames(true);
  Context.setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *, void *Flag) { *static_cast<bool *>(Flag) = true; },
      &HasComplaints);
  skipLoadTimeVerifier();
  // Importing makes LLVM load metadata on demand, which is slower where all of it is needed.
  setSwitch("import-full-type-definitions", true);
  Error Result = Modules->front().getLazyModule(Context, true, !Whole).moveInto(IR);
  if (Result || (Result = IR->materializeMetadata()))
    return Result;

  translateAppleAttributes(*IR);
  // Loading a function may add or remove one of LLVM's own, but no other.
  for (GlobalValue &Global : IR->global_values())
    if (!Global.getName().starts_with("llvm.")) {
      Indexes[&Global] = Globals.size();
      Globals.push_back(&Global);
    }
  if (NamedMDNode *All = IR->getNamedMetadata("llvm.dbg.cu"))
    for (MDNode *Entry : All->operands())
      if (auto *Node = dyn_cast<DICompileUnit>(Entry)) {
        Units.push_back(takeLists(*Node));
        bool IsCFamily = languageOf(*Node) != Language::Other;
        IsAllCFamily &= IsCFamily || Node->getEmissionKind() == DICompileUnit::NoDebug;
        HasCFamily |= IsCFamily && Node->getEmissionKind() == DICompileUnit::FullDebug;
      }
  return Error::success();
}

Error SourceModule::loadFunctions() {
  for (GlobalValue *Global : Globals)
    if (Error Bad = Global->materialize())
      return Bad;
  return Error::success();
}

std::optional<uint32_t> SourceModule::indexOf(const GlobalValue *Global) const {
  auto Found = Indexes.find(Global);
  return Found == Indexes.end() ? std::nullopt : std::optional(Found->second);
}

bool SourceModule::canDeclare(const DICompositeType &Type) const {
  // A lambda that its own unit does not mention first loses the name of the function around it.
  return HasCFamily && Type.isDistinct() && isNamedRecord(Type) && !Type.getRuntimeLang() &&
         !holdsPosition(Type.getName()) &&
         (IsAllCFamily || Type.getIdentifier().starts_with("_ZTS"));
}

ArrayRef<DICompositeType *> SourceModule::types() {
  if (Types)
    return *Types;
  Types.emplace();
  if (!HasCFamily)
    return {};
  MetadataWalk Walk;
  Walk.SkipsLocations = true;
  for (const Unit &Each : Units)
    for (MDTuple *List : {Each.Variables, Each.Enums, Each.RetainedTypes, Each.Imports})
      Walk.add(List);
  for (GlobalValue *Global : Globals)
    if (auto *Object = dyn_cast<GlobalObject>(Global); Object && !Object->isDeclaration())
      Walk.add(*Object);
  for (MDNode *Node : Walk.Nodes)
    if (auto *Type = dyn_cast<DICompositeType>(Node); Type && isNamedRecord(*Type))
      Types->push_back(Type);

  // dsymutil keeps an unused enum only with its class, whose definition will be elsewhere.
  for (const Unit &Each : Units)
    if (languageOf(*Each.Node) == Language::CPlusPlus)
      for (DICompositeType *Enum : DICompositeTypeArray(Each.Enums))
        if (isa_and_nonnull<DICompositeType>(Enum->getScope()))
          Types->push_back(Enum);
  // Nor would it keep one that only a callee's prototype mentions, as shards leave those out.
  for (const Function &F : *IR)
    if (const DISubprogram *Prototype = F.isDeclaration() ? F.getSubprogram() : nullptr)
      for (DICompositeType *Enum : enumsOf(*Prototype))
        if (!is_contained(*Types, Enum))
          Types->push_back(Enum);
  return *Types;
}

} // namespace ltod
