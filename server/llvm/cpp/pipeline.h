// LLVM's own LTO pipelines, with the full one cut in two.
#pragma once

#include "llvm/LTO/Config.h"

namespace llvm {
class ModuleSummaryIndex;
}

namespace ltod {

/// Runs the passes that need the whole program. Returns whether the tail is still to be run;
/// where that needs the whole program too, it has been run here.
llvm::Expected<bool> runHead(const llvm::lto::Config &Conf, llvm::Module &M,
                             llvm::ModuleSummaryIndex &Index, bool HasThinModules);

/// Runs all of the full-LTO pipeline, on a planned shard.
llvm::Error runHeadAndTail(const llvm::lto::Config &Conf, llvm::Module &M);

/// Runs the rest of the full-LTO pipeline, on a shard.
llvm::Error runTail(const llvm::lto::Config &Conf, llvm::Module &M);

/// Runs the passes of a ThinLTO backend that read the combined index.
llvm::Error applyThinIndex(const llvm::lto::Config &Conf, llvm::Module &M,
                           const llvm::ModuleSummaryIndex &Index);

/// Runs the rest of a ThinLTO backend's pipeline.
llvm::Error runThinBackend(const llvm::lto::Config &Conf, llvm::Module &M);

} // namespace ltod
