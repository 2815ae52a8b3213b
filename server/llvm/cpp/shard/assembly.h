// Assembly refers by name, to things that the IR does not show.
#pragma once

namespace ltod::shard {

class Groups;
class Program;

/// Keeps each piece of assembly with the locals that it may name, and with all that may name the
/// labels and macros that it defines. Pins those locals' names.
void joinAssembly(Program &Whole, Groups &Together);

} // namespace ltod::shard
