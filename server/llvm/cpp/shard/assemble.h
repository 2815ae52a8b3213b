// Puts a shard together from its recipe, and readies it for code generation.
#pragma once

#include "../positions.h"
#include "recipe.h"

#include "llvm/IR/Module.h"

namespace ltod::shard {

/// Without `Hidden`, the real lines and paths stay.
llvm::Expected<std::unique_ptr<llvm::Module>>
assemble(const Recipe &Plan, const std::optional<Positions> &Hidden, llvm::LLVMContext &Context);

/// Gives the lists of initializers and the shared locals their own names, and the aliases by which
/// other shards reach them.
void finishNames(llvm::Module &M, const Recipe &Plan);

} // namespace ltod::shard
