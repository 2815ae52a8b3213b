// Lists the functions that outlining across shards may rewrite, while their code is generated.
#pragma once

#include "wire.h"

#include "llvm/Support/Error.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

namespace ltod {

/// `ltod_jobs::JumpTable`.
struct JumpTable {
  uint32_t Mention, Dispatch;
  uint8_t EntrySize;
  uint32_t Entries;
  LTOD_FIELDS(Mention, Dispatch, EntrySize, Entries)
};

/// `ltod_jobs::ListedFunction`.
struct ListedFunction {
  std::string Symbol, ExceptionTable, Facts;
  std::vector<JumpTable> JumpTables;
  LTOD_FIELDS(Symbol, ExceptionTable, Facts, JumpTables)
};

/// While it lives, it takes the place of LLVM's outliner in the code generator.
class Listing {
public:
  Listing(const llvm::Module &M, bool OnlyMinsize);

  llvm::Expected<std::string> encoded() const;

private:
  class Pass;

  bool OnlyMinsize, IsAwaited, HasRun = false;
  std::vector<ListedFunction> Functions;
  llvm::RegisterTargetPassConfigCallback Hook;
};

} // namespace ltod
