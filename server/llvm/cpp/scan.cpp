// Reading one bitcode file's symbols, and checking it.
#include "llvm_options.h"
#include "session.h"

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

Expected<std::unique_ptr<MemoryBuffer>> open(rust::Str Path) {
  return errorOrToExpected(MemoryBuffer::getFile(std::string(Path), false, false));
}

/// A context whose diagnostics neither print nor end the process.
struct QuietContext : LLVMContext {
  QuietContext() {
    setDiscardValueNames(true);
    setDiagnosticHandlerCallBack(
        [](const DiagnosticInfo *, void *Flag) { *static_cast<bool *>(Flag) = true; }, &Complained);
  }
  bool Complained = false;
};

bool isNewerLLVM(StringRef Producer) {
  unsigned Major = 0;
  return Producer.consume_front("LLVM") && !Producer.consumeInteger(10, Major) &&
         Major > LLVM_VERSION_MAJOR;
}

const Function *findUnknownIntrinsic(const Module &M) {
  for (const Function &F : M)
    if (F.isIntrinsic() && F.getIntrinsicID() == Intrinsic::not_intrinsic)
      return &F;
  return nullptr;
}

/// Finds out now whether another fork's bitcode can be read, while another linker can still help.
Error checkReadable(BitcodeModule &Source, Scan &Result) {
  QuietContext Context;
  Expected<std::unique_ptr<Module>> M = Source.parseModule(Context);
  if (!M)
    return M.takeError();
  const Function *Unknown = findUnknownIntrinsic(**M);
  if (!Unknown)
    return Error::success();
  Result.foreign = true;
  return createStringError("unknown intrinsic " + Unknown->getName());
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
  if (Result.foreign || findUnknownIntrinsic(M))
    return checkReadable(Source, Result);
  return Error::success();
}

Error readFile(MemoryBufferRef Buffer, Scan &Result) {
  Expected<std::string> Producer = getBitcodeProducerString(Buffer);
  if (!Producer)
    return Producer.takeError();
  Result.producer = toRust(*Producer);
  Result.foreign = isNewerLLVM(*Producer) || StringRef(*Producer).starts_with("APPLE");
  // LLVM promises to read older bitcode only; newer may parse and mean something else.
  if (isNewerLLVM(*Producer))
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
    To.name = toRust(From.getName());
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
  Scan Result{};
  Expected<std::unique_ptr<MemoryBuffer>> Buffer = open(Path);
  if (Error Bad = Buffer ? readFile(**Buffer, Result) : Buffer.takeError())
    Result.failure = toRust(toString(std::move(Bad)));
  return Result;
}

bool verify(rust::Str Path) {
  skipLoadTimeVerifier();
  auto Buffer = expectedToOptional(open(Path));
  if (!Buffer)
    return false;
  auto Modules = expectedToOptional(getBitcodeModuleList(**Buffer));
  return Modules && all_of(*Modules, isClean);
}

} // namespace ltod::ffi
