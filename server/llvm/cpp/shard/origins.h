// Which input each symbol of the merged module came from.
#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <optional>
#include <string>
#include <vector>

namespace llvm {
class GlobalValue;
class Module;
} // namespace llvm

namespace ltod::shard {

/// How likely a symbol is to differ from the last link's. It orders the work, and no more.
enum class Novelty { None, CallsNewInput, InNewInput };

/// Merging renames clashing locals with a counter, which any edit moves. Their source file's name
/// tells them apart for good. This is kept beside the IR, so it cannot sway the optimizer.
class Origins {
public:
  void beginModule(llvm::StringRef SourcePath, bool IsNew);
  void addGlobal(llvm::StringRef Name);
  /// Takes the locals that are new in the merged module for the current input's.
  void addNewLocals(const llvm::Module &Merged);
  /// Call once all is merged, when the locals' names are final.
  void finish(const llvm::Module &Merged);

  /// Also finds the names that passes derive, such as "parse.specialized.1".
  std::optional<uint32_t> moduleOf(llvm::StringRef Name) const;
  Novelty noveltyOf(llvm::StringRef Name, std::optional<uint32_t> Module) const;
  /// Without its folder, which differs between checkouts.
  llvm::StringRef sourceName(uint32_t Module) const { return SourceNames[Module]; }

private:
  template <typename List> void addNewLocalsOf(const List &Values);

  std::vector<std::string> SourceNames;
  std::vector<bool> AreNew;
  llvm::StringSet<> CallersOfNew;
  llvm::DenseMap<const llvm::GlobalValue *, uint32_t> Locals;
  llvm::StringMap<uint32_t> ByName;
};

} // namespace ltod::shard
