// Drives llvm::lto::LTO, and takes each module from it at the point where it can become units.
#include "apple.h"
#include "ir_hash.h"
#include "pipeline.h"
#include "session.h"
#include "shard/origins.h"
#include "shard/split.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Verifier.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Linker/IRMover.h"
#include "llvm/Support/FileSystem.h"

#include <chrono>

using namespace llvm;

namespace ltod::ffi {
namespace {

/// ThinLTO units follow the shards in link order.
constexpr uint32_t FirstThinPosition = 1u << 30;

Text toText(StringRef From) {
  Text To;
  To.bytes.reserve(From.size());
  for (uint8_t Byte : From.bytes())
    To.bytes.push_back(Byte);
  return To;
}

Unit toUnit(const shard::Unit &From, const Module &Code, Stage Remaining) {
  Unit To{};
  To.ir_hash = hashIR(Code);
  To.position = From.Position;
  To.name = From.Name;
  To.stage = Remaining;
  To.cost = From.Cost;
  To.lines.reserve(From.Real.Lines.size());
  for (uint32_t Line : From.Real.Lines)
    To.lines.push_back(Line);
  for (StringRef String : From.Real.Strings)
    To.strings.push_back(toText(String));
  for (const shard::SourceFile &File : From.Real.Files)
    To.files.push_back({toText(File.Name), toText(File.Directory), toText(File.MD5).bytes});
  for (auto &[Name, Origin] : From.Functions)
    To.functions.push_back({toRust(symbolName(Name)), Origin ? int64_t(*Origin) : -1});
  return To;
}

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
    // Private to LLVM.
    LTO->RegularLTO.Mover->SharedMDs.reserve(std::min(Bytes / BytesForEachNode, MostNodes));
  }

  Error add(uint32_t Index, const ModuleInput &Input) {
    auto Buffer = errorOrToExpected(MemoryBuffer::getFile(view(Input.path), false, false));
    if (!Buffer)
      return Buffer.takeError();
    StringRef Contents = Buffer->release()->getBuffer();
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

    std::vector<lto::SymbolResolution> Resolutions;
    Origins.beginModule((*File)->getSourceFileName(), Input.is_new);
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
      Origins.finish(M);
    }
    return true;
  }

  Expected<bool> internalized(unsigned Task, Module &M) {
    saveTemporary(Task, M, "2.internalize");
    if (Task != 0)
      return true;
    endPhase("merge");
    if (!Job.shard_size || !hasMoreInstructionsThan(M, Job.shard_size))
      return true;
    if (Error Bad = Job.inputs_verified ? Error::success() : checkValid(M))
      return Bad;

    Expected<bool> TailRemains = runHead(config(), M, index(), hasThinModules());
    if (!TailRemains)
      return TailRemains.takeError();
    Stage Remaining = *TailRemains ? Stage::Tail : Stage::CodegenOnly;
    saveTemporary(Task, M, "4.opt");
    endPhase("head");

    forgetTypeNames();
    shard::Settings Settings{Job.shard_size,
                             Job.split_minsize,
                             Job.strings_are_merged,
                             Job.for_apple_linker,
                             /*FoldsConstants=*/Remaining == Stage::Tail,
                             Job.real_lines};
    shard::split(M, Origins, Settings, [&](const shard::Unit &About, const Module &Code) {
      send(About, Code, Remaining);
    });
    endPhase("split");
    return false;
  }

  Expected<bool> imported(unsigned Task, Module &M) {
    saveTemporary(Task, M, "3.import");
    translateAppleAttributes(M);
    if (Error Bad = applyThinIndex(config(), M, index()))
      return Bad;
    sendThin(Task, M, Stage::ThinBackend);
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
      return true;
    }
    translateAppleAttributes(M);
    sendThin(Task, M, Stage::CodegenOnly);
    return false;
  }

  void sendThin(unsigned Task, Module &M, Stage Remaining) {
    uint32_t Index = ModuleIndex.lookup(M.getModuleIdentifier());
    shard::sendWhole(
        M, {FirstThinPosition + Task, "thin-" + utostr(Task)}, Job.real_lines,
        [&](StringRef) { return Index; },
        [&](const shard::Unit &About, const Module &Code) { send(About, Code, Remaining); });
  }

  void send(const shard::Unit &About, const Module &Code, Stage Remaining) {
    if (!Link.Out.offer(toUnit(About, Code, Remaining)))
      return;
    // No symbol table: only a compile worker reads this.
    SmallString<0> Bitcode;
    BitcodeWriter Writer(Bitcode);
    Writer.writeModule(Code);
    Writer.writeStrtab();
    Link.Out.bitcode(bytes(Bitcode));
  }

  /// Merging numbers the types that share a name, so any edit would rename them.
  void forgetTypeNames() {
    auto &Types = LTO->RegularLTO.Mover->IdentifiedStructTypes; // Private to LLVM.
    for (StructType *Type : Types.NonOpaqueStructTypes)
      Type->setName("");
    for (StructType *Type : Types.OpaqueStructTypes)
      Type->setName("");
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

  // Private to LLVM.
  const lto::Config &config() const { return LTO->Conf; }
  Module &merged() const { return *LTO->RegularLTO.CombinedModule; }
  ModuleSummaryIndex &index() const { return LTO->ThinLTO.CombinedIndex; }
  bool hasThinModules() const { return !LTO->ThinLTO.ModuleMap.empty(); }

  const OptimizeJob &Job;
  Session Link;
  lto::LTO *LTO = nullptr;
  StringMap<uint32_t> ModuleIndex;
  shard::Origins Origins;
  Error HookFailure = Error::success();
  std::chrono::steady_clock::time_point PhaseStart = std::chrono::steady_clock::now();
};

} // namespace

void optimize(const OptimizeJob &Job, const Sink &Out) { Optimizer(Job, Out).run(); }

} // namespace ltod::ffi
