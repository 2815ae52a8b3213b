// Compiling one unit: the same bytes give the same object, here or on a farm.
#include "pipeline.h"
#include "session.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/IR/Verifier.h"
#include "llvm/LTO/LTOBackend.h"

using namespace llvm;

namespace ltod::ffi {
namespace {

Error runPasses(const lto::Config &Conf, Stage From, Module &M) {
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

Error compileUnit(Session &Job, Stage From, MemoryBufferRef Bitcode) {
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
  Expected<std::unique_ptr<Module>> M = parseBitcodeFile(Bitcode, Context);
  if (!M)
    return M.takeError();
  std::string Complaint;
  raw_string_ostream Complaints(Complaint);
  if (verifyModule(**M, &Complaints))
    return createStringError("a shard is not valid IR; LTOD_MODE=exact avoids this: " + Complaint);

  for (const Function &F : **M)
    if (!F.isDeclarationForLinker())
      Job.Out.fingerprint(toRust(symbolName(F.getName())), StructuralHash(F, true));

  if (Error Bad = runPasses(*Conf, From, **M))
    return Bad;
  fillEmptyText(**M);
  ModuleSummaryIndex NoIndex(/*HaveGVs=*/false);
  return lto::backend(*Conf, Job.objectStream(), 1, **M, NoIndex);
}

} // namespace

void compile(const Options &Opts, Stage From, rust::Slice<const uint8_t> Bitcode, const Sink &Out) {
  StringRef Contents(reinterpret_cast<const char *>(Bitcode.data()), Bitcode.size());
  Session Job(Opts, Out);
  Job.finish(compileUnit(Job, From, MemoryBufferRef(Contents, "ld-temp.o")));
}

} // namespace ltod::ffi
