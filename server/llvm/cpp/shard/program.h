// The merged module as a graph of symbols with stable identities.
#pragma once

#include "origins.h"
#include "split.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/IR/GlobalValue.h"

namespace ltod::shard {

/// An index into `Program::Symbols`.
using SymbolId = uint32_t;
constexpr uint32_t NoShard = ~0u;

struct Symbol {
  llvm::GlobalValue *Value;
  /// For a local, without the counter that merging may have given it.
  std::string Name;
  /// Unique, and unmoved by edits to other symbols.
  uint64_t Identity = 0;
  std::optional<uint32_t> Origin;
  Novelty Change = Novelty::None;
  /// Instructions, or for data about as much work.
  uint64_t Weight = 0;

  /// What the definition refers to, in order of first use.
  std::vector<SymbolId> Uses;
  /// Those of them that no relocation could reach in another object.
  std::vector<SymbolId> Neighbours;
  std::vector<llvm::StringRef> InlineAssembly;

  /// Exactly one shard must emit it.
  bool NeedsOwner = false;
  /// Each shard that uses it has a copy of its own.
  bool IsCopied = false;
  /// Assembly may refer to it by name.
  bool IsPinned = false;
  bool IsDescribedVariable = false;
  bool InUsed = false, InCompilerUsed = false;

  // Set by partitioning.
  uint32_t Owner = NoShard;
  bool UsedByOtherShards = false;
};

class Program {
public:
  Program(llvm::Module &M, const Origins &From, const Settings &How);

  SymbolId idOf(const llvm::GlobalValue *Value) const { return Ids.at(Value); }
  Symbol &operator[](SymbolId Id) { return Symbols[Id]; }
  const Symbol &operator[](SymbolId Id) const { return Symbols[Id]; }
  auto ids() const { return llvm::seq<SymbolId>(Symbols.size()); }

  llvm::Module &Merged;
  /// Functions, then variables, then aliases, each in module order.
  std::vector<Symbol> Symbols;

private:
  void markUsedLists();
  void findUses(Symbol &User);

  llvm::DenseMap<const llvm::GlobalValue *, SymbolId> Ids;
};

/// Whether this is llvm.used or llvm.compiler.used, which each shard makes anew.
bool isUsedList(const llvm::GlobalValue &Value);

} // namespace ltod::shard
