// Summarizes a module's functions, variables and aliases.
#pragma once

#include "../source_module.h"
#include "summary.h"

namespace ltod {

/// The module must be whole.
std::vector<GlobalSummary> summarizeGlobals(SourceModule &Source);

/// Gives a declaration those of its definition's attributes that do not contradict its own.
void addCallerAttributes(llvm::Function &F, llvm::ArrayRef<CallerAttribute> Attributes);

} // namespace ltod
