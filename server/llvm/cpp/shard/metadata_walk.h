// Finds all the metadata that a shard will carry.
#pragma once

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DebugInfoMetadata.h"

namespace ltod::shard {

/// Such as "call<(lambda at /src/a.cpp:7:40)>" or "(unnamed struct at /src/a.cpp:3:1)".
inline bool holdsPosition(llvm::StringRef Name) {
  return Name.contains(" at ") && Name.contains('(');
}

/// Every list is in order of discovery, which depends on nothing outside the shard. On its way the
/// walk removes differences that mean nothing to later passes, but would change the shard's key.
class MetadataWalk {
public:
  explicit MetadataWalk(llvm::LLVMContext &Context)
      : SourceOffsetKind(Context.getMDKindID("srcloc")) {}

  void add(llvm::GlobalObject &Object);
  void add(llvm::NamedMDNode &List);
  void add(llvm::Metadata *Root);

  std::vector<llvm::MDNode *> Nodes;
  std::vector<llvm::DICompileUnit *> Units;
  llvm::SetVector<llvm::GlobalValue *> Globals;

private:
  void add(llvm::Instruction &I);
  void discover(llvm::Metadata *Item);
  void discover(llvm::Constant *C);
  void drain();

  llvm::DenseSet<const llvm::MDNode *> Seen;
  size_t Expanded = 0;
  /// Bitcode lists every kind that its context knows, so this one is known from the first shard on.
  const unsigned SourceOffsetKind;
};

} // namespace ltod::shard
