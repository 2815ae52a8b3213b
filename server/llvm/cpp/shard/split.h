// Cuts the optimized program into shards. docs/sharding.md gives the rules and their reasons.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallString.h"

#include <optional>
#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace ltod::shard {

class Origins;

struct Settings {
  /// Mean instructions in a shard.
  uint32_t Size;
  bool SplitMinsize;
  bool StringsAreMerged;
  bool ForAppleLinker;
  /// Whether passes that can use other shards' constants are still to run.
  bool FoldsConstants;
  bool RealLines;
};

struct SourceFile {
  llvm::StringRef Name, Directory;
  /// The 16 bytes, or none.
  std::string MD5;
};

/// `ltod_jobs::DebugSubstitutions`.
struct Substitutions {
  std::vector<uint32_t> Lines;
  std::vector<llvm::StringRef> Strings;
  std::vector<SourceFile> Files;
};

struct Written {
  uint32_t Position = 0;
  std::string Name;
  uint64_t Cost = 0;
  llvm::SmallString<0> Bitcode;
  Substitutions Real;
  /// IR names, and the inputs that they came from.
  std::vector<std::pair<std::string, std::optional<uint32_t>>> Functions;
};

using OriginLookup = llvm::function_ref<std::optional<uint32_t>(llvm::StringRef Name)>;

/// Writes the shards: first those that no cache is likely to hold, and among equals the largest.
/// Leaves `M` in pieces, fit only to be leaked.
void split(llvm::Module &M, const Origins &From, const Settings &How,
           llvm::function_ref<void(const Written &)> Send);

/// Writes a module as one unit.
Written writeWhole(llvm::Module &M, bool RealLines, OriginLookup OriginOf);

} // namespace ltod::shard
