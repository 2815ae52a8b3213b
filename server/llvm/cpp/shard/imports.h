// The bodies that a shard has only for its inliner.
#pragma once

#include "llvm/IR/Module.h"

namespace ltod::shard {

class Imports {
public:
  /// The inliner rewards turning an indirect call into a direct one by what the target leaves of a
  /// budget, and a declaration leaves it all. So the program's functions whose address the shard
  /// takes get a stand-in for a body, which cannot be inlined.
  explicit Imports(llvm::Module &M);

  /// Once the inliner has had them, imported functions would only cost time.
  void drop();

private:
  llvm::Module &M;
  /// By name, with the attributes that each had.
  llvm::StringMap<llvm::AttributeList> StandIns;
};

} // namespace ltod::shard
