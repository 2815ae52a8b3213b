// Makes a module's `ltod_jobs::Details`.
#pragma once

#include "../source_module.h"

namespace ltod {

/// What a function's declaration keeps of its attributes. The ranges of its parameters sum up what
/// all callers pass. They help no caller, and would tie each to the others.
llvm::AttributeList declaredAttributes(const llvm::Function &F);

class Describer {
public:
  /// The module must be whole.
  explicit Describer(SourceModule &Source);
  ~Describer();

  uint32_t itemOf(const llvm::MDNode &Node);
  uint32_t itemOfLists(const SourceModule::Unit &Unit);
  /// Describes every global, every type and the items so far. Returns the encoded details.
  std::string finish();

private:
  class Items;
  std::unique_ptr<Items> All;
};

} // namespace ltod
