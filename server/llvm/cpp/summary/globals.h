// Summarizes a module's functions, variables and aliases.
#pragma once

#include "../source_module.h"
#include "summary.h"

namespace ltod {

/// The module must be whole.
std::vector<GlobalSummary> summarizeGlobals(SourceModule &Source);

} // namespace ltod
