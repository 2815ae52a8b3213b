// What a function and its callers can know of each other: how a summary says it, and how a shard is
// told.
#pragma once

#include "../source_module.h"
#include "summary.h"

namespace ltod {

std::vector<CallerAttribute> callerAttributes(const llvm::Function &F);

/// Gives a declaration those of its definition's attributes that do not contradict its own.
void addCallerAttributes(llvm::Function &F, llvm::ArrayRef<CallerAttribute> Attributes);

Parameters summarizeParameters(const llvm::Function &F, const SourceModule &Source);

/// For a definition. A range of one value replaces its parameter.
void narrowParameter(llvm::Argument &Parameter, Range Values);

/// Stops the module's calls from passing the parameters in the mask.
void ignoreParameters(llvm::Function &F, uint64_t Mask);

} // namespace ltod
