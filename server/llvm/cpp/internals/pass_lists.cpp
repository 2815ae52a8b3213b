#include "pass_lists.h"

#include "llvm/Transforms/IPO/Inliner.h"

using namespace llvm;

namespace ltod {
namespace {

auto findPass(ModulePassManager &Among, PassInstrumentationCallbacks &Names, StringRef Prefix) {
  return find_if(Among.Passes, [&](auto &Pass) {
    std::string Text;
    raw_string_ostream Stream(Text);
    Pass->printPipeline(Stream,
                        [&](StringRef Class) { return Names.getPassNameForClassName(Class); });
    return StringRef(Text).starts_with(Prefix);
  });
}

} // namespace

ModulePassManager takeTail(ModulePassManager &All, PassInstrumentationCallbacks &Names) {
  auto Last = findPass(All, Names, "cgscc(argpromotion");
  if (Last == All.Passes.end())
    reportFatalInternalError("this LLVM's LTO pipeline promotes no arguments after inlining");
  ModulePassManager Tail;
  std::move(Last + 1, All.Passes.end(), std::back_inserter(Tail.Passes));
  All.Passes.erase(Last + 1, All.Passes.end());
  return Tail;
}

void dropMandatoryInliner(ModulePassManager &Head, PassInstrumentationCallbacks &Names) {
  // -mllvm -enable-module-inliner leaves no such rounds.
  if (findPass(Head, Names, "module-inline") != Head.Passes.end())
    return;
  auto Found = findPass(Head, Names, "cgscc(inline<only-mandatory>,inline)");
  if (Found == Head.Passes.end() || (*Found)->name() != ModuleInlinerWrapperPass::name())
    reportFatalInternalError("this LLVM's LTO pipeline does not inline in two rounds");
  using Wrapped = detail::PassModel<Module, ModuleInlinerWrapperPass, ModuleAnalysisManager>;
  auto &Rounds = static_cast<Wrapped &>(**Found).Pass.getPM().Passes;
  Rounds.erase(Rounds.begin());
}

} // namespace ltod
