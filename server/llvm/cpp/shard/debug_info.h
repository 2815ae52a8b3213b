// The debug info that a shard has of its own.
#pragma once

#include "recipe.h"

#include "llvm/IR/Module.h"

namespace ltod::shard {

/// Call sites are described only for callees that have a description. A debugger finds the real
/// one by name, so this one has no type or line that an edit could change.
void describeByName(llvm::Function &Declaration);

/// A number that is never written loses its storage once every shard has folded it.
void describeByValue(llvm::GlobalVariable &NeverWritten);

/// Lists the pieces' compile units, behind one that is named after the shard: Apple's linker merges
/// the debug-map entries of neighbours whose first units have the same name.
///
/// Linkers and dsymutil pass over an object without a described symbol, so a shard of debug info
/// alone gets an anchor. dsymutil keeps the types that the anchor's own type mentions.
void listCompileUnits(llvm::Module &M, const Recipe &Plan,
                      llvm::ArrayRef<std::unique_ptr<llvm::Module>> Pieces);

/// dsymutil drops a function's static unless that function has code in the same object. Such a
/// static moves to its unit's scope.
void rescueStatics(llvm::Module &M);

/// dsymutil would drop a function that is described within one that has no code in this shard.
void rescueNestedFunctions(llvm::Module &M);

} // namespace ltod::shard
