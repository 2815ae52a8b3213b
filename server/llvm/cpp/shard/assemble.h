// Puts one shard at a time together from the pieces of the merged module, and sends it.
#pragma once

#include "metadata_walk.h"
#include "parked.h"
#include "partition.h"

namespace ltod::shard {

class Assembler {
public:
  /// Takes the merged module apart.
  Assembler(Program &Whole, DebugLists &Lists, SharedTypes &Types, const Settings &How);

  void send(const Shard &Plan, uint32_t Position, Receiver Send);

private:
  void park(SymbolId Id);
  void addModuleState(llvm::Module &M, const Shard &Plan, bool IsFirst) const;
  void addDefinition(llvm::Module &M, SymbolId Id);
  void addImport(llvm::Module &M, SymbolId Id);
  void nameLocals(llvm::Module &M);
  void addUsedLists(llvm::Module &M, bool IsFirst) const;
  void addDebugInfo(llvm::Module &M, const Shard &Plan,
                    llvm::ArrayRef<llvm::DICompileUnit *> Filled, MetadataWalk &Walk);
  void takeBack();

  Program &Whole;
  DebugLists &Lists;
  SharedTypes &Types;
  const Settings &How;
  /// By symbol; null for what was a declaration all along.
  std::vector<std::unique_ptr<ParkedDefinition>> Parked;
  /// The symbols that are in the shard being sent.
  std::vector<SymbolId> Lent;
};

} // namespace ltod::shard
