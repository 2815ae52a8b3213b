// Decides what each shard defines, and what it sees of the others.
#pragma once

#include "debug_lists.h"
#include "program.h"
#include "types.h"

namespace ltod::shard {

struct Shard {
  std::string Name;
  uint64_t Weight = 0;
  /// In module order.
  std::vector<SymbolId> Owned;
  /// Everything else that it refers to, in order of first use.
  std::vector<SymbolId> Imported;
  /// The imported constants whose initializers it sees.
  std::vector<SymbolId> Folded;
  /// Indexes into `DebugLists::remainders`.
  std::vector<uint32_t> Remainders;
  /// The shared types that it defines.
  std::vector<llvm::DICompositeType *> Types;
  bool HasModuleAssembly = false;
};

/// The shards in link order, or none where all code must share one. Sets each symbol's owner.
std::vector<Shard> partition(Program &Whole, const DebugLists &Lists, const SharedTypes &Types,
                             const Settings &How);

} // namespace ltod::shard
