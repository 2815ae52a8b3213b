// Work that the head can leave out, since every link waits for the head.
#pragma once

#include "llvm/ADT/StringMap.h"

namespace llvm {
class Function;
class Module;
class PassInstrumentationCallbacks;
} // namespace llvm

namespace ltod {

/// Skips what would change nothing, or nothing that matters:
/// - Called-value propagation, whose only product, !callees, no pass for these targets reads.
/// - Instruction combining before the inliner, in functions that the whole-program passes left
///   alone. The compiler has combined those already, and the tail does so again, in parallel.
/// - Promotion of indirect calls without a profile, and of stack slots in a function that has none.
class HeadShortcuts {
public:
  HeadShortcuts(const llvm::Module &M, llvm::PassInstrumentationCallbacks &Callbacks);

  /// Without such a call, the round of inlining that is for them alone can go.
  bool hasMandatoryInlining() const { return CallsAlwaysInline; }
  void headIsOver() { Active = false; }

private:
  bool shouldRun(llvm::StringRef Pass, const llvm::Function *F) const;

  const bool HasProfile;
  bool CallsAlwaysInline = false;
  /// By name: a function's address could be reused, which would make the output vary.
  llvm::StringMap<uint64_t> Shapes;
  bool Active = true;
};

} // namespace ltod
