// Edits LLVM's full-LTO pipeline as pass objects, since its printed text loses parameters.
// Each of these ends the worker with an error if the pass that it looks for is not there.
#pragma once

#include "llvm/IR/PassInstrumentation.h"
#include "llvm/IR/PassManager.h"

namespace ltod {

/// Takes the passes that follow the inliner and its clean-up.
llvm::ModulePassManager takeTail(llvm::ModulePassManager &All,
                                 llvm::PassInstrumentationCallbacks &Names);

/// Removes the inliner's round for `always_inline`.
void dropMandatoryInliner(llvm::ModulePassManager &Head, llvm::PassInstrumentationCallbacks &Names);

} // namespace ltod
