// Finds all the metadata that some code leads to.
#pragma once

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DebugLoc.h"

namespace ltod {

/// Whether a unit shares its file's node with its functions depends on how the path was typed.
void separateFile(llvm::DICompileUnit &Unit);

/// Whether an attachment of this kind means nothing to later passes, and would change a key: a byte
/// offset into the compiler's sources, or a list of functions from all over the program.
bool isDroppedAttachment(unsigned Kind, const llvm::LLVMContext &Context);

/// Every list is in order of discovery.
class MetadataWalk {
public:
  /// `Visit` sees each node before its operands are followed, and may change those.
  explicit MetadataWalk(std::function<void(llvm::MDNode &)> Visit = nullptr)
      : Visit(std::move(Visit)) {}

  /// Removes the dropped attachments on its way.
  void add(llvm::GlobalObject &Object);
  void add(llvm::Metadata *Root);

  /// Passes over the instructions' own locations, which are so many, to what they lead to.
  bool SkipsLocations = false;
  std::vector<llvm::MDNode *> Nodes;
  std::vector<llvm::DICompileUnit *> Units;

private:
  void add(llvm::Instruction &I);
  void add(const llvm::DebugLoc &At);
  void discover(llvm::Metadata *Item);
  void drain();

  std::function<void(llvm::MDNode &)> Visit;
  llvm::DenseSet<const llvm::MDNode *> Seen;
  const llvm::Metadata *LastScope = nullptr;
  size_t Expanded = 0;
};

} // namespace ltod
