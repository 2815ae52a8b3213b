// Bitcode from Apple's compilers, and objects for Apple's linker.
#pragma once

namespace llvm {
class Module;
}

namespace ltod {

/// Rewrites the function attributes that only Apple's fork of LLVM knows.
void translateAppleAttributes(llvm::Module &M);

/// Apple's linker looks a personality routine up among the globals, so a local one, such as Rust's,
/// becomes hidden, under a name that no other object has.
void exposePersonalities(llvm::Module &M);

} // namespace ltod
