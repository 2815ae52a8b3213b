// Recognizes a unit that was written before, at a fraction of the cost of writing it.
#pragma once

#include <array>
#include <cstdint>

namespace llvm {
class Module;
}

namespace ltod {

/// Modules with one hash have the same bitcode. The reverse usually holds too.
std::array<uint8_t, 32> hashIR(const llvm::Module &M);

} // namespace ltod
