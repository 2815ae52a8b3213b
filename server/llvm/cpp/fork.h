// Bitcode from Apple's fork of LLVM that this LLVM would read as something else.
#pragma once

#include <optional>
#include <string>

namespace llvm {
class Module;
}

namespace ltod {

/// What the module has that must not be compiled here. `Release` is its producer's major version.
/// Only the functions that are loaded count.
std::optional<std::string> findMisreading(const llvm::Module &M, unsigned Release);

} // namespace ltod
