// What llvm::lto::LTO keeps to itself.
#pragma once

#include "llvm/LTO/LTO.h"

namespace ltod {

const llvm::lto::Config &configOf(llvm::lto::LTO &Link);
llvm::Module &mergedModuleOf(llvm::lto::LTO &Link);
llvm::ModuleSummaryIndex &combinedIndexOf(llvm::lto::LTO &Link);
bool hasThinModules(llvm::lto::LTO &Link);
void reserveMovedMetadata(llvm::lto::LTO &Link, size_t Nodes);

} // namespace ltod
