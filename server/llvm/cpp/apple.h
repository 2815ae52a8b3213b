// Bitcode from Apple's compilers.
#pragma once

namespace llvm {
class Module;
}

namespace ltod {

/// Rewrites the function attributes that only Apple's fork of LLVM knows.
void translateAppleAttributes(llvm::Module &M);

} // namespace ltod
