// Writes a unit's bitcode, free of what moves when its code does not.
#pragma once

#include "metadata_walk.h"
#include "split.h"

namespace ltod::shard {

/// Fills in the unit's bitcode and, unless `RealLines`, what was replaced in it. `Walk` must have
/// seen all of the module.
void serialize(llvm::Module &M, const MetadataWalk &Walk, bool RealLines, Written &Unit);

} // namespace ltod::shard
