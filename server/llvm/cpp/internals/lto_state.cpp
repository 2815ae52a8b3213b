#include "lto_state.h"

#include "llvm/Linker/IRMover.h"

using namespace llvm;

namespace ltod {

const lto::Config &configOf(lto::LTO &Link) { return Link.Conf; }
Module &mergedModuleOf(lto::LTO &Link) { return *Link.RegularLTO.CombinedModule; }
ModuleSummaryIndex &combinedIndexOf(lto::LTO &Link) { return Link.ThinLTO.CombinedIndex; }
bool hasThinModules(lto::LTO &Link) { return !Link.ThinLTO.ModuleMap.empty(); }

void reserveMovedMetadata(lto::LTO &Link, size_t Nodes) {
  Link.RegularLTO.Mover->SharedMDs.reserve(Nodes);
}

} // namespace ltod
