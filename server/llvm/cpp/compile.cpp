// Compiling one shard: the same job gives the same object, here or on a farm.
#include "files.h"
#include "job_context.h"
#include "listing.h"
#include "llvm_options.h"
#include "pipeline.h"
#include "shard/assemble.h"
#include "shard/debug_info.h"
#include "source_module.h"
#include "x86.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/IR/Verifier.h"
#include "llvm/LTO/LTOBackend.h"

using namespace llvm;

namespace ltod::ffi {
namespace {

/// `ltod_jobs::Code`.
struct Code {
  enum { WholeModule, Shard } Kind;
  StringRef File;
  shard::Recipe Plan;
  std::optional<Positions> Hidden;

  void fields(Reader &In) {
    In(Kind);
    Kind == Shard ? In(Plan, Hidden) : In(File);
  }
};

Expected<std::unique_ptr<Module>> load(const Code &Given, LLVMContext &Context) {
  if (Given.Kind == Code::Shard)
    return shard::assemble(Given.Plan, Given.Hidden, Context);
  return parseBitcodeFile({openModuleFile(Given.File)->getBuffer(), "ld-temp.o"}, Context);
}

Error runPasses(const lto::Config &Conf, Stage From, Module &M) {
  if (From == Stage::Head)
    return runHeadAndTail(Conf, M);
  if (From == Stage::Tail)
    return runTail(Conf, M);
  if (From == Stage::ThinBackend)
    return runThinBackend(Conf, M);
  return Error::success();
}

/// On arm64 even an empty __text has a label. ld64.lld gives it an unwind entry at the address of
/// the next object's first function, which may then lose its own.
void fillEmptyText(Module &M) {
  auto IsInText = [](const Function &F) { return !F.isDeclarationForLinker() && !F.hasSection(); };
  if (M.getTargetTriple().isAArch64() && none_of(M, IsInText))
    M.setModuleInlineAsm(".text\n.p2align 2\nbrk #1\n" + M.getModuleInlineAsm());
}

Error compileUnit(JobContext &Job, Stage From, StringRef Encoded) {
  Code Given;
  Reader In(Encoded);
  In(Given);
  if (!In.endedExactly())
    return createStringError("the worker cannot read its job");
  Expected<lto::Config> Conf = Job.configure();
  if (!Conf)
    return Conf.takeError();
  Conf->CodeGenOnly = true;
  Conf->DisableVerify = true;
  lto::LTOLLVMContext Context(*Conf);
  if (Error Bad = Job.recordRemarks(Context))
    return Bad;

  // The load-time verifier would drop broken debug info and go on. Here it is a fault of ours.
  skipLoadTimeVerifier();
  Expected<std::unique_ptr<Module>> M = load(Given, Context);
  if (!M)
    return M.takeError();
  std::string Complaint;
  raw_string_ostream Complaints(Complaint);
  if (verifyModule(**M, &Complaints))
    return createStringError("a shard is not valid IR; LTOD_MODE=exact avoids this: " + Complaint);

  for (const Function &F : **M)
    if (!F.isDeclaration())
      Job.Out.fingerprint(toRust(symbolName(F.getName().split(".ltod.").first)),
                          StructuralHash(F, true));

  // The user's assembly can hold the distance between any two functions.
  bool MayOutline = Job.Opts.outlining != Outlining::Off && (*M)->getModuleInlineAsm().empty();
  if (Error Bad = runPasses(*Conf, From, **M))
    return Bad;
  if (Given.Kind == Code::Shard) {
    shard::finishNames(**M, Given.Plan);
    shard::rescueStatics(**M);
    shard::rescueNestedFunctions(**M);
  }
  fillEmptyText(**M);
  prepareForX86(**M);
  ModuleSummaryIndex NoIndex(/*HaveGVs=*/false);
  std::optional<Listing> Listed;
  if (MayOutline)
    Listed.emplace(**M, Job.Opts.outlining == Outlining::Minsize);
  if (Error Bad = lto::backend(*Conf, Job.objectStream(), 1, **M, NoIndex))
    return Bad;
  if (!Listed)
    return Error::success();
  Expected<std::string> Functions = Listed->encoded();
  if (Functions)
    Job.Out.listing(bytes(*Functions));
  return Functions.takeError();
}

} // namespace

void compile(const Options &Opts, Stage From, rust::Slice<const uint8_t> Code, const Sink &Out) {
  NoFiles Closed;
  JobContext Job(Opts, Out);
  Job.finish(compileUnit(Job, From, {reinterpret_cast<const char *>(Code.data()), Code.size()}));
}

} // namespace ltod::ffi
