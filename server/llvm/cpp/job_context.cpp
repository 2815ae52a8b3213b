#include "job_context.h"

#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Timer.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace ltod {
namespace {

void registerOptions() { static codegen::RegisterCodeGenFlags CodeGenFlags; }

Error parseLLVMOptions(const rust::Vec<rust::String> &Args) {
  registerOptions();
  // Options are global, and every job of one worker has the same. LLVM may keep pointers to them.
  static std::vector<std::string> Parsed;
  if (Args.empty() || !Parsed.empty())
    return Error::success();

  for (const rust::String &Arg : Args)
    Parsed.emplace_back(Arg);
  std::vector<const char *> Line{"-mllvm"};
  for (const std::string &Arg : Parsed)
    Line.push_back(Arg.c_str());
  std::string Complaint;
  raw_string_ostream Errors(Complaint);
  if (cl::ParseCommandLineOptions(Line.size(), Line.data(), "", &Errors))
    return Error::success();
  Parsed.clear();
  return createStringError(StringRef(Complaint).split('\n').first);
}

ffi::Severity severityOf(const DiagnosticInfo &Info) {
  switch (Info.getSeverity()) {
  case DS_Error:
    return ffi::Severity::Error;
  case DS_Warning:
    return ffi::Severity::Warning;
  default:
    return ffi::Severity::Remark;
  }
}

} // namespace

bool ffi::has_option(rust::Str Name) {
  registerOptions();
  return cl::getRegisteredOptions().contains({Name.data(), Name.size()});
}

std::string symbolName(StringRef IRName) {
  return IRName.consume_front("\1") ? IRName.str() : ("_" + IRName).str();
}

Expected<lto::Config> JobContext::configure() {
  if (Error Bad = parseLLVMOptions(Opts.llvm_args))
    return Bad;
  std::optional<CodeGenOptLevel> CodegenLevel = CodeGenOpt::getLevel(Opts.codegen_level);
  if (!CodegenLevel || Opts.opt_level > 3)
    return createStringError("an optimization level must be from 0 to 3");

  lto::Config Conf;
  Conf.Options = codegen::InitTargetOptionsFromCodeGenFlags(Triple());
  Conf.Options.EmitAddrsig = Opts.address_significance;
  Conf.CodeModel = codegen::getExplicitCodeModel();
  Conf.CPU = codegen::getMCPU();
  Conf.MAttrs = codegen::getMAttrs();
  Conf.OptLevel = Opts.opt_level;
  Conf.PTO.SLPVectorization = Opts.slp_vectorizer;
  Conf.CGOptLevel = *CodegenLevel;
  Conf.DiagHandler = [&Out = Out](const DiagnosticInfo &Info) {
    std::string Message;
    raw_string_ostream Stream(Message);
    DiagnosticPrinterRawOStream Printer(Stream);
    Info.print(Printer);
    Out.diagnostic(severityOf(Info), toRust(StringRef(Message).rtrim()));
  };
  // "native" would make the output depend on the machine that compiles it.
  if (Conf.CPU == "native")
    return createStringError("-mcpu=native names the server's processor; name the target's");
  return Conf;
}

Error JobContext::recordRemarks(LLVMContext &Context) {
  if (!Opts.remarks)
    return Error::success();
  return setupLLVMOptimizationRemarks(Context, RemarksStream, view(Opts.remarks_filter), "yaml",
                                      Opts.remarks_with_hotness, Opts.remarks_hotness_threshold);
}

AddStreamFn JobContext::objectStream() {
  return [this](unsigned, const Twine &) {
    return std::make_unique<CachedFileStream>(std::make_unique<raw_svector_ostream>(Object));
  };
}

void JobContext::finish(Error Result) {
  if (Result)
    Out.diagnostic(ffi::Severity::Error, toRust(toString(std::move(Result))));
  else if (!Object.empty())
    Out.object(bytes(Object));
  Out.remarks(toRust(Remarks));
  TimerGroup::printAll(errs());
  TimerGroup::clearAll();
  outs().flush();
}

} // namespace ltod
