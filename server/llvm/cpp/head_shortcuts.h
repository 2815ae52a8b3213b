// Work that the head can leave out, since every link waits for the head.
#pragma once

#include "llvm/ADT/StringMap.h"

namespace llvm {
class Module;
class PassInstrumentationCallbacks;
} // namespace llvm

namespace ltod {

/// Skips two things:
/// - Called-value propagation, whose only product, !callees, no pass for these targets reads.
/// - Instruction combining before the inliner, in functions that the whole-program passes left
///   alone. The compiler has combined those already, and the tail does so again, in parallel.
class HeadShortcuts {
public:
  HeadShortcuts(const llvm::Module &M, llvm::PassInstrumentationCallbacks &Callbacks);

  void headIsOver() { Active = false; }

private:
  /// By name: a function's address could be reused, which would make the output vary.
  llvm::StringMap<uint64_t> Shapes;
  bool Active = true;
};

} // namespace ltod
