// The compile unit that opens each shard's debug info.
#pragma once

#include "metadata_walk.h"
#include "partition.h"

namespace ltod::shard {

/// Lists the compile units that the walk has met, behind one that is named after the shard: Apple's
/// linker merges the debug-map entries of neighbours whose first units have the same name.
///
/// Linkers and dsymutil pass over an object without a described symbol, so a shard of debug info
/// alone gets an anchor. dsymutil keeps the types that the anchor's own type mentions.
void listCompileUnits(llvm::Module &M, const Shard &Plan, const SharedTypes &Types,
                      MetadataWalk &Walk);

} // namespace ltod::shard
