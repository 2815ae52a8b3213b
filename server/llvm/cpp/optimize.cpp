// Drives llvm::lto::LTO, and takes each module from it at the point where it can become shards.
#include "apple.h"
#include "disguise.h"
#include "files.h"
#include "internals/lto_state.h"
#include "job_context.h"
#include "llvm_options.h"
#include "metadata_walk.h"
#include "origins.h"
#include "pipeline.h"
#include "x86.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Verifier.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Object/ModuleSymbolTable.h"
#include "llvm/Support/FileSystem.h"

#include <chrono>

using namespace llvm;

namespace ltod::ffi {
namespace {

bool hasMoreInstructionsThan(const Module &M, uint64_t Limit) {
  uint64_t Count = 0;
  return any_of(M, [&](const Function &F) { return (Count += F.getInstructionCount()) > Limit; });
}

Error checkValid(const Module &M) {
  std::string Complaint;
  raw_string_ostream Complaints(Complaint);
  if (verifyModule(M, &Complaints))
    return createStringError("the merged bitcode is not valid: " + Complaint);
  return Error::success();
}

/// LTO parses a module's assembly again. If that fails, as it does on an included file, LTO looks
/// for the assembly's symbols past the end of its list.
Error checkAssembly(const lto::InputFile &File, MemoryBufferRef Bitcode) {
  if (none_of(File.symbols(), [](const auto &Symbol) { return Symbol.getIRName().empty(); }))
    return Error::success();
  auto Parts = getBitcodeModuleList(Bitcode);
  if (!Parts)
    return Parts.takeError();
  std::string Complaint;
  LLVMContext Context;
  Context.setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *Info, void *Text) {
        raw_string_ostream Stream(*static_cast<std::string *>(Text));
        DiagnosticPrinterRawOStream Printer(Stream);
        if (Info->getSeverity() == DS_Error)
          Info->print(Printer);
      },
      &Complaint);
  for (BitcodeModule &Part : *Parts) {
    auto M = Part.getLazyModule(Context, /*ShouldLazyLoadMetadata=*/true, /*IsImporting=*/false);
    if (!M)
      return M.takeError();
    ModuleSymbolTable::CollectAsmSymbols(**M, [](StringRef, uint32_t) {});
  }
  return Complaint.empty() ? Error::success() : createStringError(StringRef(Complaint).trim());
}

class Optimizer {
public:
  Optimizer(const OptimizeJob &Job, const Sink &Out) : Job(Job), Link(Job.options, Out) {}

  void run() {
    Error Result = link();
    Link.finish(joinErrors(std::move(Result), std::move(HookFailure)));
  }

private:
  Error link() {
    Expected<lto::Config> Conf = Link.configure();
    if (!Conf)
      return Conf.takeError();
    Conf->DisableVerify = Job.inputs_verified;
    Conf->CodeGenOnly = Job.codegen_only;
    if (Job.inputs_verified)
      skipLoadTimeVerifier();
    installHooks(*Conf);

    // The process ends with this job, and freeing the merged module would only delay that.
    LTO = new lto::LTO(std::move(*Conf), lto::createInProcessThinBackend(hardware_concurrency(1)));
    if (Error Bad = Link.recordRemarks(merged().getContext()))
      return Bad;
    reserveMetadataMap();
    for (auto [Index, Input] : enumerate(Job.modules))
      if (Error Bad = add(Index, Input))
        return createStringError(view(Input.name) + ": " + toString(std::move(Bad)));
    return LTO->run(Link.objectStream());
  }

  /// Merging notes each node that it has moved, and growing that table touches them all again.
  void reserveMetadataMap() {
    constexpr uint64_t BytesForEachNode = 16, MostNodes = 1 << 20;
    uint64_t Bytes = 0;
    for (const ModuleInput &Input : Job.modules)
      if (uint64_t Size; !sys::fs::file_size(view(Input.path), Size))
        Bytes += Size;
    reserveMovedMetadata(*LTO, std::min(Bytes / BytesForEachNode, MostNodes));
  }

  Error add(uint32_t Index, const ModuleInput &Input) {
    StringRef Contents = openInput(view(Input.path)).release()->getBuffer();
    // ThinLTO tells modules apart by name, and an archive may hold two members of one name.
    std::string Name(Input.name);
    while (ModuleIndex.contains(Name))
      Name += "'";
    StringRef Identifier = ModuleIndex.try_emplace(Name, Index).first->first();
    auto File = lto::InputFile::create(MemoryBufferRef(Contents, Identifier));
    if (!File)
      return File.takeError();
    if ((*File)->symbols().size() != Input.resolutions.size())
      return createStringError("its symbols differ from those that were resolved");
    if (Error Bad = checkAssembly(**File, MemoryBufferRef(Contents, Identifier)))
      return Bad;

    std::vector<lto::SymbolResolution> Resolutions;
    Origins.beginModule((*File)->getSourceFileName());
    for (auto [Symbol, From] : zip((*File)->symbols(), Input.resolutions)) {
      lto::SymbolResolution &To = Resolutions.emplace_back();
      To.Prevailing = From.prevailing;
      To.FinalDefinitionInLinkageUnit = From.final_in_image;
      To.VisibleToRegularObj = From.visible_to_native;
      To.ExportDynamic = From.exported;
      if (From.prevailing)
        Origins.addGlobal(Symbol.getIRName());
    }
    if (Error Bad = LTO->add(std::move(*File), Resolutions))
      return Bad;
    Origins.addNewLocals(merged());
    return Error::success();
  }

  /// A hook that returns false stops LTO's own work on that module.
  void installHooks(lto::Config &Conf) {
    auto Hook = [this](Expected<bool> (Optimizer::*Step)(unsigned, Module &)) {
      return [this, Step](unsigned Task, const Module &M) {
        Expected<bool> Continue = (this->*Step)(Task, const_cast<Module &>(M));
        if (Continue)
          return *Continue;
        HookFailure = joinErrors(std::move(HookFailure), Continue.takeError());
        return false;
      };
    };
    Conf.PreOptModuleHook = Hook(&Optimizer::loaded);
    Conf.PostInternalizeModuleHook = Hook(&Optimizer::internalized);
    Conf.PostImportModuleHook = Hook(&Optimizer::imported);
    Conf.PostOptModuleHook = Hook(&Optimizer::optimized);
    Conf.PreCodeGenModuleHook = Hook(&Optimizer::readyForCodegen);
  }

  Expected<bool> loaded(unsigned Task, Module &M) {
    saveTemporary(Task, M, "0.preopt");
    if (Task == 0) {
      translateAppleAttributes(M);
      Origins.finish();
    }
    return true;
  }

  Expected<bool> internalized(unsigned Task, Module &M) {
    saveTemporary(Task, M, "2.internalize");
    if (Task != 0)
      return true;
    endPhase("merge");
    if (!Job.hand_back_above || !hasMoreInstructionsThan(M, Job.hand_back_above))
      return true;
    if (Error Bad = Job.inputs_verified ? Error::success() : checkValid(M))
      return Bad;

    Expected<bool> TailRemains = runHead(config(), M, index(), hasThinModules(*LTO));
    if (!TailRemains)
      return TailRemains.takeError();
    Stage Remaining = *TailRemains ? Stage::Tail : Stage::CodegenOnly;
    saveTemporary(Task, M, "4.opt");
    sendMerged(M, Remaining);
    endPhase("head");
    return false;
  }

  Expected<bool> imported(unsigned Task, Module &M) {
    saveTemporary(Task, M, "3.import");
    translateAppleAttributes(M);
    if (Error Bad = applyThinIndex(config(), M, index()))
      return Bad;
    if (Error Bad = sendThin(Task, M, Stage::ThinBackend))
      return Bad;
    return false;
  }

  Expected<bool> optimized(unsigned Task, Module &M) {
    saveTemporary(Task, M, "4.opt");
    endPhase("head");
    return true;
  }

  /// ThinLTO modules get here only when no pass is to run.
  Expected<bool> readyForCodegen(unsigned Task, Module &M) {
    saveTemporary(Task, M, "5.precodegen");
    if (Task == 0) {
      if (Job.for_apple_linker)
        exposePersonalities(M);
      prepareForX86(M);
      return true;
    }
    translateAppleAttributes(M);
    if (Error Bad = sendThin(Task, M, Stage::CodegenOnly))
      return Bad;
    return false;
  }

  /// As an `ltod_jobs::ThinShard`.
  Error sendThin(uint32_t Task, Module &M, Stage Remaining) {
    M.setSourceFileName("");
    MetadataWalk Walk([](MDNode &Node) {
      if (auto *Unit = dyn_cast<DICompileUnit>(&Node))
        separateFile(*Unit);
    });
    for (GlobalObject &Object : M.global_objects())
      Walk.add(Object);
    for (NamedMDNode &List : M.named_metadata())
      for (MDNode *Entry : List.operands())
        Walk.add(Entry);
    uint64_t Cost = 0;
    for (const Function &F : M)
      if (!F.isDeclarationForLinker())
        Cost += F.getInstructionCount();

    MetadataEdits Edits;
    hideCounters(Walk.Nodes, Edits);
    Positions Hidden = Job.real_lines ? Positions() : PositionIndex::collect(Walk.Nodes);
    if (Error Bad =
            Job.real_lines ? Error::success() : PositionIndex(Hidden).hide(Walk.Nodes, Edits))
      return Bad;
    uint32_t Index = ModuleIndex.lookup(M.getModuleIdentifier());
    Link.Out.thin(bytes(encode(Task, Index, Remaining, Cost, Hidden, writeBitcode(M))));
    return Error::success();
  }

  /// As an `ltod_jobs::MergedModule`.
  void sendMerged(const Module &M, Stage Remaining) {
    std::vector<std::pair<StringRef, uint32_t>> From;
    for (const GlobalValue &Global : M.global_values())
      if (auto Index = Global.isDeclaration() ? std::nullopt : Origins.moduleOf(Global.getName()))
        From.emplace_back(Global.getName(), *Index);
    Link.Out.merged(bytes(encode(Remaining, Origins.sourceNames(), From, writeBitcode(M))));
  }

  void saveTemporary(unsigned Task, const Module &M, StringRef Step) {
    if (!Job.save_temps)
      return;
    SmallString<0> Bitcode;
    raw_svector_ostream Stream(Bitcode);
    WriteBitcodeToFile(M, Stream);
    Link.Out.temporary(("." + Twine(Task) + "." + Step + ".bc").str(), bytes(Bitcode));
  }

  void endPhase(const char *Name) {
    auto Now = std::chrono::steady_clock::now();
    Link.Out.phase(Name, std::chrono::duration<double, std::milli>(Now - PhaseStart).count());
    PhaseStart = Now;
  }

  const lto::Config &config() const { return configOf(*LTO); }
  Module &merged() const { return mergedModuleOf(*LTO); }
  ModuleSummaryIndex &index() const { return combinedIndexOf(*LTO); }

  const OptimizeJob &Job;
  JobContext Link;
  lto::LTO *LTO = nullptr;
  StringMap<uint32_t> ModuleIndex;
  ltod::Origins Origins;
  Error HookFailure = Error::success();
  std::chrono::steady_clock::time_point PhaseStart = std::chrono::steady_clock::now();
};

} // namespace

void optimize(const OptimizeJob &Job, const Sink &Out) {
  NoFiles Closed;
  Optimizer(Job, Out).run();
}

} // namespace ltod::ffi
