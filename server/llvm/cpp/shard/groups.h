// The symbols that must share a shard for the program to stay the same.
#pragma once

#include "debug_lists.h"
#include "program.h"

#include "llvm/ADT/IntEqClasses.h"

namespace ltod::shard {

class Groups {
public:
  /// Also pins the symbols that assembly may name.
  Groups(Program &Whole, const DebugLists &Lists, const Settings &How);

  /// The group's first member, which is a function if it has one.
  SymbolId leaderOf(SymbolId Member) const { return Classes.findLeader(Member); }
  /// Has no effect on symbols that no shard owns.
  void join(SymbolId A, SymbolId B);

  /// Stand-ins, numbered after the symbols, for the module's assembly and for the data whose order
  /// is observable.
  const SymbolId ModuleAssembly, OrderedData;

private:
  void joinMinsizeFunctions();

  const Program &Whole;
  llvm::IntEqClasses Classes;
};

} // namespace ltod::shard
