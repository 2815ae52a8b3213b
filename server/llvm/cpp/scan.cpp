// Reading one bitcode file's symbols, and checking it.
#include "files.h"
#include "fork.h"
#include "job_context.h"
#include "llvm_options.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/LTO/LTO.h"

using namespace llvm;

namespace ltod::ffi {
namespace {

/// A context whose diagnostics neither print nor end the process.
struct QuietContext : LLVMContext {
  QuietContext() {
    setDiscardValueNames(true);
    setDiagnosticHandlerCallBack(
        [](const DiagnosticInfo *, void *Flag) { *static_cast<bool *>(Flag) = true; }, &Complained);
  }
  bool Complained = false;
};

/// The major version in "LLVM17.0.0". Apple's "APPLE_1_1700.0.13" goes by the same hundreds.
unsigned releaseOf(StringRef Producer) {
  bool IsApples = Producer.consume_front("APPLE_1_");
  unsigned Number = 0;
  if ((!IsApples && !Producer.consume_front("LLVM")) || Producer.consumeInteger(10, Number))
    return 0;
  return IsApples ? Number / 100 : Number;
}

void readLinkerOptions(const Module &M, Scan &Result) {
  const NamedMDNode *Options = M.getNamedMetadata("llvm.linker.options");
  if (!Options)
    return;
  for (const MDNode *Option : Options->operands()) {
    LinkerOption Words;
    for (const MDOperand &Word : Option->operands())
      if (auto *Text = dyn_cast_or_null<MDString>(Word))
        Words.words.push_back(toRust(Text->getString()));
    Result.linker_options.push_back(std::move(Words));
  }
}

/// Reads what the file's own symbol table lacks, without loading any function's body.
Error readModule(BitcodeModule &Source, Scan &Result, StringSet<> &OneDefinition) {
  Expected<BitcodeLTOInfo> Info = Source.getLTOInfo();
  if (!Info)
    return Info.takeError();
  Result.thin |= Info->IsThinLTO;

  QuietContext Context;
  // Importing makes LLVM load metadata on demand.
  setSwitch("import-full-type-definitions", false);
  Expected<std::unique_ptr<Module>> Lazy = Source.getLazyModule(Context, true, true);
  if (!Lazy)
    return Lazy.takeError();
  Module &M = **Lazy;
  if (Error Bad = M.materializeMetadata())
    return Bad;
  readLinkerOptions(M, Result);
  Result.tests_types |= any_of(M, [](const Function &F) {
    return is_contained({Intrinsic::type_test, Intrinsic::public_type_test,
                         Intrinsic::type_checked_load, Intrinsic::type_checked_load_relative},
                        F.getIntrinsicID());
  });
  for (const GlobalValue &Value : M.global_values())
    if (Value.hasLinkOnceODRLinkage() || Value.hasWeakODRLinkage())
      OneDefinition.insert(Value.getName());
  for (const GlobalVariable &Variable : M.globals()) {
    StringRef Section = Variable.getSection();
    Result.has_categories |= Section.contains("__objc_catlist") || Section.contains("__swift");
  }

  // The fork's bitcode is read whole now, while another linker can still help. The lazy module
  // would not do, as it only declares its types.
  QuietContext WholeContext;
  std::unique_ptr<Module> Whole;
  if (Result.foreign || M.getModuleFlag("Swift Version"))
    if (Error Bad = Source.parseModule(WholeContext).moveInto(Whole))
      return Bad;
  std::optional<std::string> Misread =
      findMisreading(Whole ? *Whole : M, releaseOf(view(Result.producer)));
  Result.foreign |= Misread.has_value();
  return Misread ? createStringError(*Misread) : Error::success();
}

Error readFile(MemoryBufferRef Buffer, Scan &Result) {
  Expected<std::string> Producer = getBitcodeProducerString(Buffer);
  if (!Producer)
    return Producer.takeError();
  Result.producer = toRust(*Producer);
  bool IsApples = StringRef(*Producer).starts_with("APPLE");
  bool IsNewer = !IsApples && releaseOf(*Producer) > LLVM_VERSION_MAJOR;
  Result.foreign = IsNewer || IsApples;
  // LLVM promises to read older bitcode only; newer may parse and mean something else.
  if (IsNewer)
    return createStringError("the bitcode is from a newer LLVM");

  Expected<std::vector<BitcodeModule>> Modules = getBitcodeModuleList(Buffer);
  if (!Modules)
    return Modules.takeError();
  Result.tests_types = Modules->size() > 1;
  StringSet<> OneDefinition;
  for (BitcodeModule &Source : *Modules)
    if (Error Bad = readModule(Source, Result, OneDefinition))
      return Bad;

  Expected<std::unique_ptr<lto::InputFile>> File = lto::InputFile::create(Buffer);
  if (!File)
    return File.takeError();
  Result.triple = toRust((*File)->getTargetTriple());
  for (const lto::InputFile::Symbol &From : (*File)->symbols()) {
    Symbol To{};
    copy(From.getName().bytes(), std::back_inserter(To.name));
    To.undefined = From.isUndefined();
    To.common = From.isCommon();
    To.common_size = From.isCommon() ? From.getCommonSize() : 0;
    To.weak = From.isWeak();
    To.hidden = From.getVisibility() == GlobalValue::HiddenVisibility;
    To.can_be_hidden = From.canBeOmittedFromSymbolTable();
    To.one_definition_rule = OneDefinition.contains(From.getIRName());
    Result.symbols.push_back(std::move(To));
  }
  return Error::success();
}

bool isClean(BitcodeModule &Source) {
  QuietContext Context;
  std::optional<std::unique_ptr<Module>> M = expectedToOptional(Source.parseModule(Context));
  if (!M || Context.Complained || verifyModule(**M))
    return false;
  return !(*M)->getNamedMetadata("llvm.dbg.cu") ||
         getDebugMetadataVersionFromModule(**M) == DEBUG_METADATA_VERSION;
}

} // namespace

Scan scan(rust::Str Path) {
  skipLoadTimeVerifier();
  NoFiles Closed;
  Scan Result{};
  if (Error Bad = readFile(*openInput(std::string(Path)), Result))
    Result.failure = toRust(toString(std::move(Bad)));
  // The fork numbers its own attributes after upstream's. LLVM has no code for this error.
  Result.foreign |= view(Result.failure).starts_with("Unknown attribute kind");
  return Result;
}

bool verify(rust::Str Path) {
  skipLoadTimeVerifier();
  NoFiles Closed;
  std::unique_ptr<MemoryBuffer> Buffer = openInput(std::string(Path));
  auto Modules = expectedToOptional(getBitcodeModuleList(*Buffer));
  return Modules && all_of(*Modules, isClean);
}

} // namespace ltod::ffi
