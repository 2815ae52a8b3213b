// The compile units' lists of globals, enums, retained types, imports and macros.
#pragma once

#include "names.h"
#include "program.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/DebugInfoMetadata.h"

namespace ltod::shard {

/// Each entry of these lists is emitted once: in every shard they would let any edit touch every
/// shard, and in none the debugger would lose them. A variable's entry goes with its storage or
/// its function. The rest goes into shards without code.
class DebugLists {
public:
  struct Entry {
    llvm::DICompileUnit *Unit;
    llvm::DIGlobalVariableExpression *Variable;
  };

  /// What is left of one unit's lists.
  struct Remainder {
    llvm::DICompileUnit *Unit;
    llvm::SmallVector<llvm::Metadata *> Variables;
    llvm::MDTuple *Enums, *RetainedTypes, *Imports, *Macros;
    uint64_t Identity;
    uint64_t Weight;
  };

  explicit DebugLists(const Program &Whole);

  /// Symbols that the debug info needs in one object.
  llvm::ArrayRef<std::pair<SymbolId, SymbolId>> companions() const { return Companions; }
  llvm::ArrayRef<Remainder> remainders() const { return Remainders; }

  /// Empties every unit's lists.
  void clear();
  /// Fills the lists with the entries of these symbols and remainders. Returns the units filled.
  std::vector<llvm::DICompileUnit *> fill(llvm::ArrayRef<SymbolId> Owned,
                                          llvm::ArrayRef<uint32_t> OwnedRemainders) const;
  static void clear(llvm::DICompileUnit &Unit);

private:
  void findStorage();
  void findHosts();
  void place(llvm::DICompileUnit *Unit, Identities &OfUnits);

  const Program &Whole;
  std::vector<llvm::DICompileUnit *> Units;
  llvm::DenseMap<const llvm::DIGlobalVariable *, SymbolId> Storage;
  /// The function that holds the code of each subprogram that has statics.
  llvm::DenseMap<const llvm::DISubprogram *, std::optional<SymbolId>> Hosts;
  llvm::DenseMap<SymbolId, llvm::SmallVector<Entry, 1>> Entries;
  std::vector<std::pair<SymbolId, SymbolId>> Companions;
  std::vector<Remainder> Remainders;
};

} // namespace ltod::shard
