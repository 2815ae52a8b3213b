#include "assemble.h"

#include "../summary/calls.h"
#include "debug_info.h"
#include "piece.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/Linker/IRMover.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace ltod::shard {
namespace {

constexpr StringLiteral InitializerLists[] = {"llvm.global_ctors", "llvm.global_dtors"};
/// Before such a name. Passes would run the initializers that a shard has, ahead of the others.
constexpr const char *UnknownToPasses = "ltod.";

/// Merges the targets and the module flags by LLVM's own rules.
Error addSettings(Module &M, const Recipe &Plan) {
  IRMover Mover(M);
  for (auto [Index, Text] : enumerate(concat<const StringRef>(Plan.Settings, Plan.NamedMetadata))) {
    SMDiagnostic Complaint;
    // The parser insists on names, although there are none.
    LLVMContext &Context = M.getContext();
    bool Discards = Context.shouldDiscardValueNames();
    Context.setDiscardValueNames(false);
    std::unique_ptr<Module> Part = parseAssemblyString(Text.str(), Complaint, Context);
    Context.setDiscardValueNames(Discards);
    if (!Part)
      return createStringError(Complaint.getMessage());
    // The server puts a file's name for this in any message.
    Part->setModuleIdentifier("<ltod:m" + utostr(Index) + ">");
    if (Index >= Plan.Settings.size()) {
      Part->setTargetTriple(M.getTargetTriple());
      Part->setDataLayout(M.getDataLayout());
    }
    if (Error Bad = Mover.move(std::move(Part), {}, nullptr, false))
      return Bad;
  }
  return Error::success();
}

void moveInto(Module &M, GlobalValue &Global) {
  Global.removeFromParent();
  if (auto *F = dyn_cast<Function>(&Global))
    M.getFunctionList().push_back(F);
  else if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
    M.insertGlobalVariable(Variable);
  else if (auto *Alias = dyn_cast<GlobalAlias>(&Global))
    M.insertAlias(Alias);
  else
    M.insertIFunc(cast<GlobalIFunc>(&Global));
}

/// Moves each slot's global into `M`, in the order of the slots.
std::vector<GlobalValue *> joinPieces(Module &M, const Recipe &Plan,
                                      ArrayRef<std::unique_ptr<Module>> Pieces) {
  std::vector<GlobalValue *> Globals;
  for (auto [Number, Origin] : enumerate(Plan.Origins)) {
    Globals.push_back(Pieces[Origin.first]->getNamedValue((SlotPrefix + Twine(Number)).str()));
    Globals.back()->setName("");
    moveInto(M, *Globals.back());
  }
  for (const std::unique_ptr<Module> &Piece : Pieces) {
    SmallVector<GlobalValue *> Rest;
    for (GlobalValue &Left : Piece->global_values())
      Rest.push_back(&Left);
    for (GlobalValue *Left : Rest) {
      StringRef Name = Left->getName();
      if (size_t Number; Name.consume_front(PlaceholderPrefix) && !Name.getAsInteger(10, Number))
        Left->replaceAllUsesWith(Globals[Number]);
      else if (GlobalValue *Intrinsic = M.getNamedValue(Name))
        Left->replaceAllUsesWith(Intrinsic);
      else
        moveInto(M, *Left);
    }
  }
  return Globals;
}

void tell(GlobalValue &Global, const Slot &Told) {
  Global.setName(Told.Name);
  Global.setLinkage(Told.Links);
  if (Told.has(trait::Hidden) && !Global.hasLocalLinkage())
    Global.setVisibility(GlobalValue::HiddenVisibility);
  if (Told.has(trait::DSOLocal))
    Global.setDSOLocal(true);
  if (Told.has(trait::UnnamedAddress))
    Global.setUnnamedAddr(GlobalValue::UnnamedAddr::Global);

  if (auto *F = dyn_cast<Function>(&Global)) {
    addCallerAttributes(*F, Told.Attributes);
    for (auto [Index, Values] : Told.Ranges)
      narrowParameter(*F->getArg(Index), Values);
    if (Told.Ignored)
      ignoreParameters(*F, Told.Ignored);
    if (Told.has(trait::NoReturn))
      F->setDoesNotReturn();
    if (Told.has(trait::NoUnwind))
      F->setDoesNotThrow();
    if (F->isDeclaration() && Told.has(trait::Described))
      describeByName(*F);
  } else if (auto *Variable = dyn_cast<GlobalVariable>(&Global)) {
    if (Told.has(trait::Constant) && !Variable->isConstant() && Told.isEmitted())
      describeByValue(*Variable);
    Variable->setConstant(Told.has(trait::Constant));
    if (Told.Alignment)
      Variable->setAlignment(Align(Told.Alignment));
    if (Told.has(trait::MergeableString)) {
      Variable->clearMetadata();
      // With a section, no pass raises its alignment beyond what the linker merges.
      Variable->setSection("__TEXT,__cstring,cstring_literals");
    }
  }
}

void addInitializers(Module &M, const Recipe &Plan, ArrayRef<GlobalValue *> Globals) {
  for (bool Destructors : {false, true}) {
    SmallVector<Constant *> Entries;
    for (const Initializer &Each : Plan.Initializers)
      if (Each.IsDestructor == Destructors)
        Entries.push_back(ConstantStruct::getAnon(
            {ConstantInt::get(Type::getInt32Ty(M.getContext()), Each.Priority),
             Globals[Each.Function], Constant::getNullValue(Globals[Each.Function]->getType())}));
    if (Entries.empty())
      continue;
    auto *List = ArrayType::get(Entries[0]->getType(), Entries.size());
    auto *Before =
        Plan.InitializersBefore ? cast<GlobalVariable>(Globals[*Plan.InitializersBefore]) : nullptr;
    StringRef Name = InitializerLists[Destructors];
    new GlobalVariable(M, List, false, Linkage::AppendingLinkage, ConstantArray::get(List, Entries),
                       (Plan.IsWhole ? "" : UnknownToPasses) + Name, Before);
  }
}

/// An alias of another shard's variable becomes the address that it stands for. As a declaration,
/// passes would take it for another object.
void dissolveImportedAliases(Module &M) {
  for (GlobalAlias &Alias : make_early_inc_range(M.aliases()))
    if (Alias.hasAvailableExternallyLinkage()) {
      Alias.replaceAllUsesWith(Alias.getAliasee());
      Alias.eraseFromParent();
    }
}

/// LLVM knows by its name that a personality does nothing where nothing is caught. Under a shared
/// name it would get tables.
void dropIdlePersonality(Function &F) {
  if (F.hasPersonalityFn() && isNoOpWithoutInvoke(classifyEHPersonality(F.getPersonalityFn())) &&
      none_of(F, [](const BasicBlock &Block) { return Block.isEHPad(); }))
    F.setPersonalityFn(nullptr);
}

} // namespace

Expected<std::unique_ptr<Module>>
assemble(const Recipe &Plan, const std::optional<Positions> &Hidden, LLVMContext &Context) {
  auto M = std::make_unique<Module>("ld-temp.o", Context);
  M->setSourceFileName("");
  if (Error Bad = addSettings(*M, Plan))
    return Bad;
  M->setModuleInlineAsm(Plan.Assembly);

  std::optional<PositionIndex> Index;
  if (Hidden)
    Index.emplace(*Hidden);
  std::vector<std::unique_ptr<Module>> Pieces;
  for (uint32_t Source : seq<uint32_t>(Plan.Sources.size())) {
    Expected<std::string> Bitcode = cutPiece(Plan, Source, Index ? &*Index : nullptr);
    if (!Bitcode)
      return Bitcode.takeError();
    if (Error Bad = parseBitcodeFile({*Bitcode, ""}, Context).moveInto(Pieces.emplace_back()))
      return Bad;
  }

  std::vector<GlobalValue *> Globals = joinPieces(*M, Plan, Pieces);
  SmallVector<GlobalValue *> Used, CompilerUsed;
  for (auto [Global, Told] : zip(Globals, Plan.Slots)) {
    tell(*Global, Told);
    if (Told.has(trait::Used))
      Used.push_back(Global);
    if (Told.has(trait::CompilerUsed))
      CompilerUsed.push_back(Global);
  }
  addInitializers(*M, Plan, Globals);
  appendToUsed(*M, Used);
  appendToCompilerUsed(*M, CompilerUsed);
  listCompileUnits(*M, Plan, Pieces);
  dissolveImportedAliases(*M);
  return M;
}

void finishNames(Module &M, const Recipe &Plan) {
  for_each(M, dropIdlePersonality);
  for (StringRef Name : InitializerLists)
    if (GlobalValue *List = M.getNamedValue((UnknownToPasses + Name).str()))
      List->setName(Name);
  for (const Slot &Each : Plan.Slots) {
    GlobalValue *Global = Each.Afterwards ? M.getNamedValue(Each.Name) : nullptr;
    if (!Global)
      continue;
    auto [Name, Links, AliasName] = *Each.Afterwards;
    Global->setName(Name);
    Global->setLinkage(Links);
    if (!AliasName)
      continue;
    GlobalAlias *Alias = GlobalAlias::create(Linkage::ExternalLinkage, *AliasName, Global);
    Alias->setThreadLocalMode(Global->getThreadLocalMode());
    Alias->setVisibility(GlobalValue::HiddenVisibility);
    // Or Apple's linker would strip the source name as a dead atom of no size.
    // A label of the assembler's never reaches the linker.
    bool HasOwnSymbol = !Global->hasPrivateLinkage() && !Name.starts_with("\1L");
    if (Plan.ForAppleLinker && HasOwnSymbol)
      M.appendModuleInlineAsm((".alt_entry \"_" + *AliasName + "\"").str());
  }
}

} // namespace ltod::shard
