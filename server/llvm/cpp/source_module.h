// The modules that a worker summarizes and takes code from. It keeps the latest at hand.
#pragma once

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ltod {

/// Each has a context of its own. In a shared one LLVM would merge the declarations of methods, so
/// that a module would depend on those that were loaded before it.
class SourceModule {
public:
  /// A compile unit, and the lists that were taken off it.
  struct Unit {
    llvm::DICompileUnit *Node;
    llvm::MDTuple *Variables, *Enums, *RetainedTypes, *Imports, *Macros;
  };

  /// Valid until the next call. With `Whole`, every function is loaded.
  static llvm::Expected<SourceModule &> open(llvm::StringRef File, bool Whole);
  /// Frees the module that was opened last.
  static void closeLatest();

  llvm::Module &module() { return *IR; }
  /// None for LLVM's own.
  std::optional<uint32_t> indexOf(const llvm::GlobalValue *Global) const;
  /// Every named structure, class and union, and then the nested enums. The module must be whole.
  llvm::ArrayRef<llvm::DICompositeType *> types();
  /// Whether a declaration may stand for this type, as far as this module can tell.
  bool canDeclare(const llvm::DICompositeType &Type) const;

  std::vector<llvm::GlobalValue *> Globals;
  std::vector<Unit> Units;
  /// LLVM had something to say while loading it.
  bool HasComplaints = false;

private:
  llvm::Error load(bool Whole);
  llvm::Error loadFunctions();

  std::string File;
  std::unique_ptr<llvm::MemoryBuffer> Buffer;
  llvm::LLVMContext Context;
  std::unique_ptr<llvm::Module> IR;
  llvm::DenseMap<const llvm::GlobalValue *, uint32_t> Indexes;
  std::optional<std::vector<llvm::DICompositeType *>> Types;
  bool IsAllCFamily = true, HasCFamily = false;
};

} // namespace ltod
