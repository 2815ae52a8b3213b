// Cuts the optimized program into shards. docs/sharding.md gives the rules and their reasons.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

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

struct Unit {
  uint32_t Position;
  std::string Name;
  uint64_t Cost = 0;
  Substitutions Real = {};
  /// IR names, and the inputs that they came from.
  std::vector<std::pair<std::string, std::optional<uint32_t>>> Functions = {};
};

using OriginLookup = llvm::function_ref<std::optional<uint32_t>(llvm::StringRef Name)>;

/// The module is whole, and as it is to be compiled, only during the call.
using Receiver = llvm::function_ref<void(const Unit &, const llvm::Module &)>;

/// Sends the shards: first those that no cache is likely to hold, and among equals the largest.
/// Leaves `M` in pieces, fit only to be leaked.
void split(llvm::Module &M, const Origins &From, const Settings &How, Receiver Send);

/// Sends a module as one unit, whose name and position are those of `About`.
void sendWhole(llvm::Module &M, Unit About, bool RealLines, OriginLookup OriginOf, Receiver Send);

} // namespace ltod::shard
