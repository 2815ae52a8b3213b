// The files of this folder, and no others, are compiled with -fno-access-control. They read and
// write fields that are private to LLVM, so they stop compiling when a class gains or loses one.
#pragma once

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfoMetadata.h"

static_assert(LLVM_VERSION_MAJOR == 22, "compare this folder with the layouts of LLVM's classes");

#define LTOD_LAYOUT(Class, Bytes)                                                                  \
  static_assert(sizeof(llvm::Class) == Bytes, "llvm::" #Class " has changed its fields")

namespace ltod {

/// The operands of a structure that its declaration lacks.
inline bool isDefiningOperand(const llvm::DICompositeType &Type, unsigned Index) {
  constexpr unsigned File = 0, Elements = llvm::DICompositeType::MY_FIRST_OPERAND + 1;
  constexpr unsigned VTableHolder = Elements + 1, TemplateParameters = Elements + 2;
  // With -gsimple-template-names the parameters are part of the name.
  return Index == File || Index == Elements || Index == VTableHolder ||
         (Index == TemplateParameters && Type.getName().contains('<'));
}

inline bool hasLineInHeader(const llvm::MDNode *Node) {
  using namespace llvm;
  return isa<DILocation, DILexicalBlock, DIModule, DICommonBlock, DILabel, DIImportedEntity>(Node);
}

/// Calls `Visit` with each line field of a node, and the file that it counts in. Macros are left
/// out: their section has no fixed-width lines to patch.
template <typename Visitor> void visitLines(llvm::MDNode *Node, Visitor Visit) {
  using namespace llvm;
  if (auto *Location = dyn_cast<DILocation>(Node)) {
    Visit(Node->SubclassData32, Location->getFile());
  } else if (auto *Type = dyn_cast<DIType>(Node)) {
    Visit(Type->Line, Type->getFile());
  } else if (auto *Variable = dyn_cast<DIVariable>(Node)) {
    Visit(Variable->Line, Variable->getFile());
  } else if (auto *Subprogram = dyn_cast<DISubprogram>(Node)) {
    Visit(Subprogram->Line, Subprogram->getFile());
    Visit(Subprogram->ScopeLine, Subprogram->getFile());
  } else if (auto *Common = dyn_cast<DICommonBlock>(Node)) {
    Visit(Node->SubclassData32, Common->getFile());
  } else if (isa<DILexicalBlock, DIModule>(Node)) {
    Visit(Node->SubclassData32, cast<DIScope>(Node)->getFile());
  } else if (auto *Label = dyn_cast<DILabel>(Node)) {
    Visit(Node->SubclassData32, Label->getFile());
  } else if (auto *Import = dyn_cast<DIImportedEntity>(Node)) {
    Visit(Node->SubclassData32, Import->getFile());
  } else if (auto *Property = dyn_cast<DIObjCProperty>(Node)) {
    Visit(Property->Line, Property->getFile());
  }
}

} // namespace ltod
