// Frees code of what moves when the code does not, for as long as it takes to write it.
#pragma once

#include "internals/metadata_edits.h"
#include "positions.h"

#include <map>

namespace ltod {

/// The index of each line, file and string that a unit hides.
class PositionIndex {
public:
  explicit PositionIndex(const Positions &Known);

  /// Those that these nodes hold.
  static Positions collect(llvm::ArrayRef<llvm::MDNode *> Nodes);

  /// Replaces lines by ranks, and whatever may hold a path by a placeholder. Fails on one that it
  /// does not know, since the unit's key would not cover it.
  llvm::Error hide(llvm::ArrayRef<llvm::MDNode *> Nodes, MetadataEdits &Edits) const;

private:
  const Positions &Known;
  std::map<DebugFile, uint32_t> Files;
  llvm::StringMap<uint32_t> Strings;
};

/// Removes the counters that the rest of the program moves.
void hideCounters(llvm::ArrayRef<llvm::MDNode *> Nodes, MetadataEdits &Edits);

/// Without a symbol table: only a worker reads this.
std::string writeBitcode(const llvm::Module &M);

} // namespace ltod
