#include "metadata_edits.h"

#include "layouts.h"

using namespace llvm;

namespace ltod {

MetadataEdits::~MetadataEdits() {
  for (auto [Field, Line] : reverse(Lines))
    *Field = Line;
  for (auto [Location, Group] : AtomGroups)
    Location->AtomGroup = Group;
  for (auto [File, Value] : Checksums)
    File->Checksum->Value = Value;
  for (DICompositeType *Type : Declared)
    Type->Flags &= ~DINode::FlagFwdDecl;
  for (auto [Node, Index, Operand] : reverse(Operands))
    Node->setOperand(Index, Operand);
}

void MetadataEdits::setOperand(MDNode &Node, unsigned Index, Metadata *With) {
  Operands.emplace_back(&Node, Index, Node.getOperand(Index).get());
  Node.setOperand(Index, With);
}

void MetadataEdits::declare(DICompositeType &Type) {
  for (unsigned Index : seq(Type.getNumOperands()))
    if (isDefiningOperand(Type, Index))
      setOperand(Type, Index, nullptr);
  Lines.emplace_back(&Type.Line, std::exchange(Type.Line, 0));
  Type.Flags |= DINode::FlagFwdDecl;
  Declared.push_back(&Type);
}

void MetadataEdits::setAtomGroup(DILocation &At, uint64_t Group) {
  AtomGroups.emplace_back(&At, At.getAtomGroup());
  At.AtomGroup = Group;
}

void MetadataEdits::setChecksum(DIFile &File, MDString *Value) {
  constexpr unsigned ChecksumOperand = 2;
  Checksums.emplace_back(&File, std::exchange(File.Checksum->Value, Value));
  setOperand(File, ChecksumOperand, Value);
}

void MetadataEdits::replaceLines(MDNode &Node,
                                 function_ref<unsigned(const DIFile *, unsigned)> With) {
  visitLines(&Node, [&](unsigned &Line, const DIFile *File) {
    if (Line)
      Lines.emplace_back(&Line, std::exchange(Line, With(File, Line)));
  });
}

} // namespace ltod
