// Makes a module's `ltod_jobs::Details`.
#pragma once

#include "../internals/description.h"
#include "../positions.h"
#include "ltod-llvm/src/ffi.rs.h"

namespace ltod {

/// The result is the same on any number of threads: they only hash, and one then gives the numbers.
class Describer {
public:
  /// The module must be whole.
  explicit Describer(SourceModule &Source);

  uint32_t itemOf(const llvm::MDNode &Node);
  uint32_t itemOfLists(const SourceModule::Unit &Unit);
  /// Describes every global, every type and the items so far. Returns the encoded details.
  std::string finish(ffi::Threads Threads);

private:
  using Work = std::function<Described(Description &)>;
  struct Numbered;

  uint32_t add(Work Describe);
  Numbered number(const Mention &Raw);
  /// Numbers the things of one kind in order of first mention.
  uint32_t numberOf(Mention::Kind What, const llvm::Metadata &Thing);

  SourceModule &Source;
  std::vector<Work> Queue;
  llvm::DenseMap<const llvm::MDNode *, uint32_t> OfNodes;
  TypeNumbers Shareable;
  llvm::DenseMap<const llvm::Metadata *, uint32_t> Numbers[Mention::Line];
  std::vector<std::pair<uint32_t, uint32_t>> Types;
  Positions Found;
};

} // namespace ltod
