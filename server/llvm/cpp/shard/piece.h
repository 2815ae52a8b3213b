// Copies what one shard needs of one module.
#pragma once

#include "../disguise.h"
#include "recipe.h"

namespace ltod::shard {

/// In a piece, each global but LLVM's own is named after its slot. One that another piece
/// provides is a placeholder.
constexpr llvm::StringLiteral SlotPrefix = "slot.", PlaceholderPrefix = "elsewhere.";
/// The list of the types that a piece defines for all shards.
constexpr llvm::StringLiteral DefinedTypes = "ltod.types";

/// Returns bitcode, since each module has a context of its own. That also removes every trace of
/// the rest of the module. Without `Hidden`, the real lines and paths stay.
llvm::Expected<std::string> cutPiece(const Recipe &Plan, uint32_t SourceIndex,
                                     const PositionIndex *Hidden);

} // namespace ltod::shard
