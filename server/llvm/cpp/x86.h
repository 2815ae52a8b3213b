// What LLVM's x86-64 back end gets wrong, or cannot write.
#pragma once

namespace llvm {
class Module;
}

namespace ltod {

/// The last step before code generation. It does nothing for other processors.
void prepareForX86(llvm::Module &M);

} // namespace ltod
