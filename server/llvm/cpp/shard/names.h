// Names and identities that an edit elsewhere in the program does not change.
#pragma once

#include "program.h"

namespace ltod::shard {

/// Sets each symbol's name, identity and origin.
void nameSymbols(Program &Whole, const Origins &From);

/// The hidden global name by which other shards reach a local. The emitter strips it.
std::string sharedName(const Symbol &Local);

/// Gives each of a series of names an identity. Those of namesakes lie as far apart as any others,
/// or a cut would fall before each of them.
class Identities {
public:
  uint64_t next(llvm::StringRef Name);

private:
  llvm::StringMap<uint32_t> Namesakes;
};

} // namespace ltod::shard
