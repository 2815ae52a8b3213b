// Takes a global's definition off it, and puts it back.
#pragma once

#include "llvm/IR/Attributes.h"
#include "llvm/IR/GlobalValue.h"

namespace llvm {
class Function;
class MDNode;
} // namespace llvm

namespace ltod::shard {

/// A definition, held beside its global, which is a declaration meanwhile. The global stays the
/// same object, so all that refers to it stays valid, and writing a shard copies nothing.
class ParkedDefinition {
public:
  explicit ParkedDefinition(llvm::GlobalValue &Global);

  /// Restores the definition as it was.
  void define();
  /// Restores a variable's contents alone, for folding.
  void showContents();
  /// Turns the global into a declaration that the definition, in another object, satisfies.
  void declare();

  llvm::GlobalValue::LinkageTypes linkage() const { return Linkage; }

private:
  llvm::GlobalValue &Global;
  llvm::GlobalValue::LinkageTypes Linkage;
  llvm::GlobalValue::VisibilityTypes Visibility;
  bool WasDSOLocal, IsFinal;
  llvm::SmallVector<std::pair<unsigned, llvm::MDNode *>, 1> Attachments;

  llvm::Constant *Initializer = nullptr;
  llvm::MaybeAlign Alignment;
  llvm::Align GuaranteedAlignment;

  llvm::Function *Body = nullptr;
  llvm::AttributeList Attributes;
  llvm::Constant *Personality = nullptr, *Prefix = nullptr, *Prologue = nullptr;
};

} // namespace ltod::shard
