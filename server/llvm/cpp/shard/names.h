// Names and identities that an edit elsewhere in the program does not change.
#pragma once

#include "program.h"

namespace ltod::shard {

/// Sets each symbol's name, identity and origin.
void nameSymbols(Program &Whole, const Origins &From);

/// The hidden global name by which other shards reach a local. The emitter strips it.
std::string sharedName(const Symbol &Local);

} // namespace ltod::shard
