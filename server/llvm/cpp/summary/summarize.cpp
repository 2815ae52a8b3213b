// Reads one module whole, for the planner.
#include "../disguise.h"
#include "../files.h"
#include "../job_context.h"
#include "../metadata_walk.h"
#include "../types.h"
#include "describer.h"
#include "globals.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Object/ModuleSymbolTable.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace ltod {
namespace {

/// With fewer, loading them all for each shard costs less than writing the module again.
constexpr size_t FewestTypesForSlimModule = 100;

bool mentionsGlobal(MDNode *Root) {
  MetadataWalk Walk;
  Walk.add(Root);
  return any_of(Walk.Nodes, [](const MDNode *Node) {
    return any_of(Node->operands(), [](const Metadata *Operand) {
      auto *C = mdconst::dyn_extract_or_null<Constant>(Operand);
      return C && !isa<ConstantData>(C);
    });
  });
}

std::string print(const Module &M) {
  std::string Text;
  raw_string_ostream(Text) << M;
  return Text;
}

bool staysBehind(const MDNode &Flag) {
  // The first would let a shard drop the virtual functions that only other shards call. The second
  // names every hot function, and the tail computes it anew.
  return Flag.getOperand(1).equalsStr("Virtual Function Elim") ||
         Flag.getOperand(1).equalsStr("CG Profile");
}

/// Code generation for Mach-O reads no entry that mentions a global.
void summarizeLists(Module &M, Summary &Into) {
  Module Settings("", M.getContext()), Others("", M.getContext());
  Settings.setTargetTriple(M.getTargetTriple());
  Settings.setDataLayout(M.getDataLayout());
  for (NamedMDNode &List : M.named_metadata()) {
    // Each shard has its own compile units, and Mach-O has no place for the other two.
    if (is_contained({"llvm.dbg.cu", "llvm.ident", "llvm.commandline"}, List.getName()))
      continue;
    bool AreFlags = List.getName() == "llvm.module.flags";
    for (MDNode *Entry : List.operands())
      if (!(AreFlags && staysBehind(*Entry)) && !mentionsGlobal(Entry))
        (AreFlags ? Settings : Others).getOrInsertNamedMetadata(List.getName())->addOperand(Entry);
  }
  Into.Settings = print(Settings);
  if (!Others.named_metadata_empty())
    Into.NamedMetadata = print(Others);
}

std::optional<std::string> reasonToMerge(SourceModule &Source) {
  Module &M = Source.module();
  auto *Elimination =
      mdconst::dyn_extract_or_null<ConstantInt>(M.getModuleFlag("Virtual Function Elim"));
  if (Elimination && !Elimination->isZero())
    return "asks for virtual function elimination";
  if (M.getNamedMetadata("cfi.functions") || M.getModuleFlag("Cross-DSO CFI"))
    return "uses control-flow integrity";
  if (Source.HasComplaints ||
      (!Source.Units.empty() && getDebugMetadataVersionFromModule(M) != DEBUG_METADATA_VERSION))
    return "has debug info that LLVM must repair";
  for (const GlobalValue &Global : M.global_values()) {
    StringRef Name = Global.getName();
    if (!Global.hasLocalLinkage() && !isASCII(Name) && view(toRust(Name)) != Name)
      return "has a symbol whose name is not UTF-8";
    bool IsKnown = is_contained({"llvm.used", "llvm.compiler.used", "llvm.global_ctors",
                                 "llvm.global_dtors", "llvm.global.annotations"},
                                Name);
    if (Global.hasAppendingLinkage() && !IsKnown)
      return ("has the list " + Name).str();
  }
  return std::nullopt;
}

void summarizeInitializers(SourceModule &Source, Summary &Into) {
  auto IndexOf = [&](const Constant *C) {
    auto *Global = C ? dyn_cast<GlobalValue>(C->stripPointerCasts()) : nullptr;
    return Source.indexOf(Global);
  };
  auto IsListed = [&](const GlobalValue &Global) { return Source.indexOf(&Global).has_value(); };
  Module &M = Source.module();
  for (bool IsDestructor : {false, true}) {
    auto *List = M.getNamedGlobal(IsDestructor ? "llvm.global_dtors" : "llvm.global_ctors");
    if (!List || !List->hasInitializer())
      continue;
    if (!IsDestructor)
      Into.InitializersAt = Source.Globals.size() -
                            count_if(make_range(List->getIterator(), M.global_end()), IsListed) -
                            M.alias_size() - M.ifunc_size();
    for (const Value *Each : List->getInitializer()->operands()) {
      auto *Entry = cast<Constant>(Each);
      if (std::optional<uint32_t> Function = IndexOf(Entry->getAggregateElement(1)))
        Into.Initializers.push_back(
            {IsDestructor,
             uint32_t(Entry->getAggregateElement(0u)->getUniqueInteger().getZExtValue()), *Function,
             IndexOf(Entry->getAggregateElement(2))});
    }
  }
}

const DISubprogram *enclosingFunction(const DIGlobalVariable *Variable) {
  auto *Scope = dyn_cast_or_null<DILocalScope>(Variable->getScope());
  return Scope ? Scope->getSubprogram() : nullptr;
}

/// The function that holds the code of each subprogram that has statics: its own, or else the
/// first into which it was inlined.
DenseMap<const DISubprogram *, std::optional<uint32_t>> findHosts(SourceModule &Source) {
  DenseMap<const DISubprogram *, std::optional<uint32_t>> Hosts;
  for (const SourceModule::Unit &Unit : Source.Units)
    for (const DIGlobalVariableExpression *Each : DIGlobalVariableExpressionArray(Unit.Variables))
      if (const DISubprogram *Enclosing = enclosingFunction(Each->getVariable()))
        Hosts.try_emplace(Enclosing);

  size_t Homeless = Hosts.size();
  auto Offer = [&](const DISubprogram *Subprogram, const Function &Host) {
    if (auto Found = Hosts.find(Subprogram); Found != Hosts.end() && !Found->second) {
      Found->second = Source.indexOf(&Host);
      --Homeless;
    }
  };
  for (const Function &F : Source.module())
    if (!F.isDeclaration())
      Offer(F.getSubprogram(), F);
  for (const Function &F : Source.module()) {
    const Metadata *LastScope = nullptr;
    if (!Homeless)
      break;
    for (const Instruction &I : instructions(F)) {
      const DILocation *At = I.getDebugLoc();
      if (!At || std::exchange(LastScope, At->getRawScope()) == At->getRawScope())
        continue;
      for (; At->getInlinedAt(); At = At->getInlinedAt())
        Offer(At->getScope()->getSubprogram(), F);
    }
  }
  return Hosts;
}

/// A structure that was split into several globals has one description, so they stay together.
DenseMap<const DIGlobalVariable *, uint32_t> findStorage(SourceModule &Source, Summary &Into) {
  DenseMap<const DIGlobalVariable *, uint32_t> Storage;
  for (auto [Index, Global] : enumerate(Source.Globals)) {
    SmallVector<DIGlobalVariableExpression *, 1> Attached;
    if (auto *Variable = dyn_cast<GlobalVariable>(Global); Variable && Variable->hasInitializer())
      Variable->getDebugInfo(Attached);
    for (const DIGlobalVariableExpression *Piece : Attached)
      if (auto [First, IsNew] = Storage.try_emplace(Piece->getVariable(), Index); !IsNew)
        Into.Companions.emplace_back(First->second, Index);
  }
  return Storage;
}

void summarizeUnits(SourceModule &Source, Describer &Items, Summary &Into) {
  auto Hosts = findHosts(Source);
  auto Storage = findStorage(Source, Into);
  for (const SourceModule::Unit &Unit : Source.Units) {
    DICompileUnit &Node = *Unit.Node;
    DebugUnit &About = Into.Units.emplace_back();
    About.Name = mix(0, sys::path::filename(Node.getFilename()));
    About.Item = Items.itemOf(Node);
    About.ListsItem = Items.itemOfLists(Unit);
    if (Node.getEmissionKind() == DICompileUnit::NoDebug)
      continue;
    if (Node.getEmissionKind() == DICompileUnit::FullDebug && languageOf(Node) != Language::Other)
      About.Speaks = {uint8_t(languageOf(Node)), Node.getSourceLanguage().getUnversionedName(),
                      uint32_t(Node.getNameTableKind())};
    // A unit with a DWO id stands for a Clang module.
    About.ListEntries = Node.getDWOId() != 0;
    for (MDTuple *List : {Unit.Enums, Unit.RetainedTypes, Unit.Imports, Unit.Macros})
      About.ListEntries += List ? List->getNumOperands() : 0;

    DIGlobalVariableExpressionArray Variables(Unit.Variables);
    for (uint32_t Position : seq(Variables.size())) {
      const DIGlobalVariable *Variable = Variables[Position]->getVariable();
      // String literals have no symbol, so their descriptions never reach a debugger.
      if (Variable->getName().empty())
        continue;
      auto Stored = Storage.find(Variable);
      About.Variables.push_back(
          {Position, Items.itemOf(*Variables[Position]),
           Stored == Storage.end() ? std::nullopt : std::optional(Stored->second),
           Hosts.lookup(enclosingFunction(Variable))});
    }
  }
}

void summarizeTypes(SourceModule &Source, Summary &Into) {
  Likeness Alike;
  for (const DICompositeType *Type : Source.types()) {
    uint64_t Identifier = Type->getRawIdentifier() ? mix(0, Type->getIdentifier()) : 0;
    uint32_t Members = Type->getElements().size();
    if (Type->getTag() != dwarf::DW_TAG_enumeration_type) {
      Into.Types.push_back(
          {*qualifiedName(Type), Identifier, Alike.of(*Type), Source.canDeclare(*Type), Members});
      continue;
    }
    // No declaration stands for an enum, so any name will do that its copies share.
    uint64_t Name = Identifier && !holdsPosition(Type->getName())
                        ? Identifier
                        : mix(qualifiedName(Type->getScope()).value_or(0), Alike.of(*Type));
    Into.Types.push_back({Name, Name, Name, true, Members});
  }
}

/// A C++ module repeats the standard library's types, which take most of the time to load.
std::string writeSlim(SourceModule &Source) {
  MetadataEdits Edits;
  for (DICompositeType *Type : Source.types())
    if (Source.canDeclare(*Type))
      Edits.declare(*Type);
  for (const SourceModule::Unit &Unit : Source.Units)
    Unit.Node->replaceGlobalVariables(Unit.Variables);
  return writeBitcode(Source.module());
}

bool gainsFromSlim(const Summary &About) {
  auto IsMangled = [](const DebugType &Type) { return Type.IsShareable && Type.Identifier; };
  // A merged module stays loaded anyway.
  return About.Units.size() == 1 &&
         size_t(count_if(About.Types, IsMangled)) >= FewestTypesForSlimModule;
}

} // namespace

void ffi::summarize(rust::Str File, Threads Team, const Sink &Out) {
  NoFiles Closed;
  StringRef Name(File.data(), File.size());
  // A module is summarized on arrival, before anyone knows its kind.
  auto Kind = expectedToOptional(getBitcodeLTOInfo(*openModuleFile(Name)));
  if (Kind && Kind->IsThinLTO) {
    Summary Nothing;
    Nothing.NeedsMerging = "is for ThinLTO";
    return Out.summarized(bytes(encode(Nothing)), {}, {});
  }
  Expected<SourceModule &> Source = SourceModule::open(Name, true);
  if (!Source)
    return Out.diagnostic(Severity::Error, toRust(toString(Source.takeError())));
  Module &M = Source->module();
  Summary About;
  About.NeedsMerging = reasonToMerge(*Source);
  About.SourceName = sys::path::filename(M.getSourceFileName());
  summarizeLists(M, About);
  About.Assembly = M.getModuleInlineAsm();
  ModuleSymbolTable::CollectAsmSymbols(M, [&](StringRef Name, uint32_t Flags) {
    About.AssemblySymbols.emplace_back(Name, !(Flags & object::BasicSymbolRef::SF_Undefined));
  });
  About.Globals = summarizeGlobals(*Source);
  summarizeInitializers(*Source, About);
  summarizeTypes(*Source, About);
  Describer Items(*Source);
  summarizeUnits(*Source, Items, About);

  std::string Details = Items.finish(Team);
  std::string Slim = gainsFromSlim(About) ? writeSlim(*Source) : "";
  Out.summarized(bytes(encode(About)), bytes(Details), bytes(Slim));
  if (!Slim.empty())
    SourceModule::closeLatest();
}

} // namespace ltod
