// LLVM has no cheap way to copy metadata. So nodes are edited in place, behind the back of the
// tables that unique them, and put right once the module is written.
#pragma once

#include "llvm/IR/DebugInfoMetadata.h"

namespace ltod {

/// Undoes its edits when it ends. Until then, nothing may create a uniqued node.
class MetadataEdits {
public:
  ~MetadataEdits();

  void setOperand(llvm::MDNode &Node, unsigned Index, llvm::Metadata *With);
  /// The size stays, as passes need it to describe the pieces of a variable.
  void declare(llvm::DICompositeType &Type);
  void setAtomGroup(llvm::DILocation &At, uint64_t Group);
  void setChecksum(llvm::DIFile &File, llvm::MDString *Value);
  /// Line 0 stays.
  void replaceLines(llvm::MDNode &Node,
                    llvm::function_ref<unsigned(const llvm::DIFile *, unsigned)> With);

private:
  std::vector<std::tuple<llvm::MDNode *, unsigned, llvm::Metadata *>> Operands;
  std::vector<std::pair<unsigned *, unsigned>> Lines;
  std::vector<std::pair<llvm::DILocation *, uint64_t>> AtomGroups;
  std::vector<std::pair<llvm::DIFile *, llvm::MDString *>> Checksums;
  std::vector<llvm::DICompositeType *> Declared;
};

} // namespace ltod
