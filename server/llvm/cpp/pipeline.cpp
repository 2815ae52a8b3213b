#include "pipeline.h"

#include "head_shortcuts.h"
#include "internals/pass_lists.h"
#include "shard/imports.h"

#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/ModuleSummaryIndex.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/IPO/LowerTypeTests.h"
#include "llvm/Transforms/IPO/WholeProgramDevirt.h"

using namespace llvm;

namespace ltod {
namespace {

/// A pass builder and its analyses, set up as LTO sets them up.
class Passes {
public:
  Passes(const lto::Config &Conf, Module &M, TargetMachine &Machine)
      : M(M), Library(Machine.getTargetTriple(), Machine.Options.VecLib),
        Instruments(M.getContext(), /*DebugLogging=*/false),
        Builder(&Machine, Conf.PTO, std::nullopt, &Callbacks), Level(levelOf(Conf)) {
    Instruments.registerCallbacks(Callbacks, &Modules);
    Functions.registerPass([this] { return TargetLibraryAnalysis(Library); });
    Builder.registerModuleAnalyses(Modules);
    Builder.registerCGSCCAnalyses(Components);
    Builder.registerFunctionAnalyses(Functions);
    Builder.registerLoopAnalyses(Loops);
    Builder.crossRegisterProxies(Loops, Functions, Components, Modules);
    // Passes know of cold code only if an earlier one asked for this, which may be one that is
    // skipped or that ran in the head.
    Modules.getResult<ProfileSummaryAnalysis>(M);
  }

  /// Below -O2 there is no inliner, and so no tail.
  std::pair<ModulePassManager, ModulePassManager> headAndTail(ModuleSummaryIndex *Index) {
    ModulePassManager Head = Builder.buildLTODefaultPipeline(Level, Index), Tail;
    if (Level.getSpeedupLevel() >= 2)
      Tail = takeTail(Head, Callbacks);
    return {std::move(Head), std::move(Tail)};
  }

  ModulePassManager thinBackend() { return Builder.buildThinLTODefaultPipeline(Level, nullptr); }

  void runAsHead(ModulePassManager Head, bool TailFollows) {
    if (TailFollows)
      Shortcuts.emplace(M, Callbacks);
    if (Shortcuts && !Shortcuts->hasMandatoryInlining())
      dropMandatoryInliner(Head, Callbacks);
    run(std::move(Head));
    if (Shortcuts)
      Shortcuts->headIsOver();
  }

  template <typename Pass> void run(Pass &&Work) {
    ModulePassManager Manager;
    Manager.addPass(std::move(Work));
    Manager.run(M, Modules);
  }

  /// For what is not a pass, and keeps no analysis up to date.
  void change(function_ref<void()> Work) {
    Modules.invalidate(M, PreservedAnalyses::none());
    Work();
  }

private:
  static OptimizationLevel levelOf(const lto::Config &Conf) {
    const OptimizationLevel Levels[] = {OptimizationLevel::O0, OptimizationLevel::O1,
                                        OptimizationLevel::O2, OptimizationLevel::O3};
    return Levels[Conf.OptLevel];
  }

  Module &M;
  TargetLibraryInfoImpl Library;
  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager Components;
  ModuleAnalysisManager Modules;
  std::optional<HeadShortcuts> Shortcuts;
  PassInstrumentationCallbacks Callbacks;
  StandardInstrumentations Instruments;
  PassBuilder Builder;
  OptimizationLevel Level;
};

Error withPasses(const lto::Config &Conf, Module &M, function_ref<void(Passes &)> Work) {
  const Triple &Target = M.getTargetTriple();
  std::string Complaint;
  const llvm::Target *Backend = TargetRegistry::lookupTarget(Target, Complaint);
  if (!Backend)
    return createStringError(Complaint);

  SubtargetFeatures Features;
  Features.getDefaultSubtargetFeatures(Target);
  for (const std::string &Feature : Conf.MAttrs)
    Features.AddFeature(Feature);
  std::unique_ptr<TargetMachine> Machine(Backend->createTargetMachine(
      Target, Conf.CPU, Features.getString(), Conf.Options, Conf.RelocModel,
      Conf.CodeModel ? Conf.CodeModel : M.getCodeModel(), Conf.CGOptLevel));
  Passes Ready(Conf, M, *Machine);
  Work(Ready);
  return Error::success();
}

bool usesIntrinsic(const Module &M, Intrinsic::ID Wanted) {
  return any_of(M,
                [&](const Function &F) { return F.getIntrinsicID() == Wanted && !F.use_empty(); });
}

/// Control-flow integrity lays out every vtable and jump table at once, late in the pipeline.
/// Type tests that only feed assumptions, as devirtualization's do, need no such thing.
bool checksTypesAtRunTime(const Module &M) {
  if (usesIntrinsic(M, Intrinsic::icall_branch_funnel) || M.getNamedMetadata("cfi.functions"))
    return true;
  const Function *TypeTest = Intrinsic::getDeclarationIfExists(&M, Intrinsic::type_test);
  return TypeTest && any_of(TypeTest->users(), [](const User *Test) {
           return !all_of(Test->users(), IsaPred<AssumeInst>);
         });
}

bool canReturn(const Function &F) {
  return any_of(F, [](const BasicBlock &Block) {
    return isa<ReturnInst>(Block.getTerminator()) && none_of(Block, [](const Instruction &I) {
             auto *Call = dyn_cast<CallInst>(&I);
             return Call && Call->doesNotReturn();
           });
  });
}

/// The tail infers attributes again, but no further than its shard. Inlining makes most of them no
/// better; this one it does, and error paths shrink by it.
void inferNoReturn(Module &M) {
  for (Function &F : M)
    if (F.hasExactDefinition() && !F.hasFnAttribute(Attribute::Naked) && !F.hasOptNone() &&
        !F.isPresplitCoroutine() && !F.doesNotReturn() && !canReturn(F))
      F.setDoesNotReturn();
}

} // namespace

Expected<bool> runHead(const lto::Config &Conf, Module &M, ModuleSummaryIndex &Index,
                       bool HasThinModules) {
  bool TailRemains = false;
  Error Result = withPasses(Conf, M, [&](Passes &Ready) {
    auto [Head, Tail] = Ready.headAndTail(&Index);
    Ready.runAsHead(std::move(Head), /*TailFollows=*/!Tail.isEmpty());
    // With split LTO units, the tail tells the ThinLTO modules how their type tests resolve.
    bool ThinModulesWait = HasThinModules && Index.enableSplitLTOUnit();
    TailRemains = !Tail.isEmpty() && !ThinModulesWait && !checksTypesAtRunTime(M);
    if (!TailRemains)
      return Ready.run(std::move(Tail));
    inferNoReturn(M);
    // A shard lacks most vtables, so it would take any type test that it lowered for false.
    if (usesIntrinsic(M, Intrinsic::type_test))
      Ready.run(LowerTypeTestsPass(nullptr, nullptr, lowertypetests::DropTestKind::Assume));
  });
  if (Result)
    return Result;
  return TailRemains;
}

Error runHeadAndTail(const lto::Config &Conf, Module &M) {
  shard::Imports Borrowed(M);
  return withPasses(Conf, M, [&](Passes &Ready) {
    auto [Head, Tail] = Ready.headAndTail(nullptr);
    Ready.runAsHead(std::move(Head), /*TailFollows=*/true);
    Ready.change([&] { Borrowed.drop(); });
    Ready.run(GlobalDCEPass());
    Ready.run(std::move(Tail));
  });
}

Error runTail(const lto::Config &Conf, Module &M) {
  return withPasses(Conf, M, [](Passes &Ready) { Ready.run(Ready.headAndTail(nullptr).second); });
}

Error applyThinIndex(const lto::Config &Conf, Module &M, const ModuleSummaryIndex &Index) {
  return withPasses(Conf, M, [&](Passes &Ready) {
    Ready.run(WholeProgramDevirtPass(nullptr, &Index));
    Ready.run(LowerTypeTestsPass(nullptr, &Index));
  });
}

Error runThinBackend(const lto::Config &Conf, Module &M) {
  return withPasses(Conf, M, [](Passes &Ready) { Ready.run(Ready.thinBackend()); });
}

} // namespace ltod
