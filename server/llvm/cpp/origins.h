// Which input each symbol of the merged module came from.
#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"

#include <optional>
#include <string>
#include <vector>

namespace llvm {
class GlobalValue;
class Module;
} // namespace llvm

namespace ltod {

/// Merging renames clashing locals with a counter, which any edit moves. Their source file's name
/// tells them apart for good. This is kept beside the IR, so it cannot sway the optimizer.
class Origins {
public:
  void beginModule(llvm::StringRef SourcePath);
  void addGlobal(llvm::StringRef Name);
  /// Takes the locals that are new in the merged module for the current input's.
  void addNewLocals(const llvm::Module &Merged);
  /// Call once all is merged, when the locals' names are final.
  void finish();

  /// Also finds the names that passes derive, such as "parse.specialized.1".
  std::optional<uint32_t> moduleOf(llvm::StringRef Name) const;
  /// Without their folders, which differ between checkouts.
  const std::vector<std::string> &sourceNames() const { return SourceNames; }

private:
  template <typename List> void addNewLocalsOf(const List &Values);

  std::vector<std::string> SourceNames;
  llvm::DenseMap<const llvm::GlobalValue *, uint32_t> Locals;
  llvm::StringMap<uint32_t> ByName;
};

} // namespace ltod
