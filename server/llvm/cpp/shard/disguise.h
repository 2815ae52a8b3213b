// Frees a unit of what moves when its code does not.
#pragma once

#include "metadata_walk.h"
#include "split.h"

namespace ltod::shard {

/// Unless `RealLines`, replaces lines and paths and notes the real ones in `About`. `Walk` must
/// have seen all of the module.
void sendDisguised(llvm::Module &M, const MetadataWalk &Walk, bool RealLines, Unit &About,
                   Receiver Send);

} // namespace ltod::shard
