// LLVM's global switches that the bridge sets itself.
#pragma once

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"

namespace ltod {

inline void setSwitch(llvm::StringRef Name, bool Value) {
  llvm::cl::Option *Switch = llvm::cl::getRegisteredOptions().lookup(Name);
  if (!Switch)
    llvm::reportFatalInternalError("this LLVM has no option -" + Name);
  static_cast<llvm::cl::opt<bool> *>(Switch)->setValue(Value);
}

/// Stops LLVM from verifying each module with debug info as it is loaded.
inline void skipLoadTimeVerifier() { setSwitch("disable-auto-upgrade-debug-info", true); }

} // namespace ltod
