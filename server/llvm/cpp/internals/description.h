// Hashes one item of a module: a global, a compile unit, a type or a subprogram.
#pragma once

#include "../source_module.h"

namespace ltod {

/// What a function's declaration keeps of its attributes. The ranges of its parameters sum up what
/// all callers pass. They help no caller, and would tie each to the others.
llvm::AttributeList declaredAttributes(const llvm::Function &F);

/// Something outside an item, which its hash leaves out.
struct Mention {
  enum Kind { Item, Global, Type, Distinct, File, String, Line } What;
  /// Of a global, a type or a line.
  uint32_t Number;
  /// Any other thing, or a line's file.
  const llvm::Metadata *Thing = nullptr;
};

struct Described {
  std::array<uint8_t, 32> Shape;
  std::vector<Mention> Mentions;
};

using TypeNumbers = llvm::DenseMap<const llvm::MDNode *, uint32_t>;

/// It changes nothing that another reads, so each thread can have one for the same whole module.
class Description {
public:
  static std::unique_ptr<Description> create(SourceModule &Source, const TypeNumbers &Shareable);
  virtual ~Description() = default;

  virtual Described ofGlobal(const llvm::GlobalValue &Global, bool AsDefinition) = 0;
  virtual Described ofNode(const llvm::MDNode &Node, bool AsDeclaration) = 0;
  virtual Described ofLists(const SourceModule::Unit &Unit) = 0;
};

} // namespace ltod
