// The structures and classes that are described in full in one shard only.
#pragma once

#include "llvm/IR/DebugInfoMetadata.h"

namespace ltod::shard {

/// A type brings with it the types of all its members, and so most of the program's. Shards with
/// code therefore declare a type by name, as -fno-standalone-debug does, and a debugger finds its
/// definition in a shard of types. A type whose name could mislead stays complete everywhere.
class SharedTypes {
public:
  struct Entry {
    llvm::DICompositeType *Type;
    /// Free of lines and folders.
    llvm::StringRef Name;
    uint64_t Weight;
  };

  explicit SharedTypes(llvm::Module &M);

  /// What the shards of types hold, in order of name.
  llvm::ArrayRef<Entry> entries() const { return Entries; }
  /// A unit in whose language all of them can be described.
  const llvm::DICompileUnit &model() const { return *Model; }

  /// Turns every shared type into a declaration.
  void declareAll();
  /// These two leave alone a type that is not shared.
  void define(llvm::DICompositeType *Type);
  void declare(llvm::DICompositeType *Type);

private:
  struct Definition {
    llvm::SmallVector<llvm::Metadata *, 4> Operands;
    unsigned Line;
  };

  void addNestedEnums(const llvm::Module &M);
  void addEntry(llvm::DICompositeType *Type);

  const llvm::DICompileUnit *Model = nullptr;
  std::vector<Entry> Entries;
  /// Also holds the copies that other source files have.
  llvm::DenseMap<llvm::DICompositeType *, Definition> Definitions;
};

} // namespace ltod::shard
