#include "metadata_walk.h"

#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod {

void separateFile(DICompileUnit &Unit) {
  if (DIFile *File = Unit.getFile(); File && !File->isDistinct())
    Unit.replaceOperandWith(0, MDNode::replaceWithDistinct(File->clone()));
}

bool isDroppedAttachment(unsigned Kind, const LLVMContext &Context) {
  constexpr unsigned FixedKinds = 0
#define LLVM_FIXED_MD_KIND(Id, Name, Value) +1
#include "llvm/IR/FixedMetadataKinds.def"
      ;
  return Kind == LLVMContext::MD_callees || Kind == LLVMContext::MD_associated ||
         (Kind >= FixedKinds && Kind == Context.getMDKindID("srcloc"));
}

void MetadataWalk::add(GlobalObject &Object) {
  SmallVector<std::pair<unsigned, MDNode *>> Attachments;
  Object.getAllMetadata(Attachments);
  for (auto [Kind, Node] : Attachments)
    discover(Node);
  if (auto *F = dyn_cast<Function>(&Object))
    for (Instruction &I : instructions(F))
      add(I);
  drain();
}

void MetadataWalk::add(Metadata *Root) {
  discover(Root);
  drain();
}

void MetadataWalk::add(const DebugLoc &At) {
  if (!SkipsLocations || !At)
    return discover(At.get());
  if (std::exchange(LastScope, At->getRawScope()) != At->getRawScope())
    discover(At->getRawScope());
  discover(At->getRawInlinedAt());
}

void MetadataWalk::add(Instruction &I) {
  add(I.getDebugLoc());
  for (DbgRecord &Record : I.getDbgRecordRange()) {
    add(Record.getDebugLoc());
    if (auto *Label = dyn_cast<DbgLabelRecord>(&Record))
      discover(Label->getLabel());
    else
      discover(cast<DbgVariableRecord>(Record).getRawVariable());
  }

  if (isa<CallBase>(I))
    for (Value *Operand : I.operands())
      if (auto *Wrapped = dyn_cast<MetadataAsValue>(Operand))
        discover(Wrapped->getMetadata());

  if (!I.hasMetadataOtherThanDebugLoc())
    return;
  SmallVector<std::pair<unsigned, MDNode *>, 4> Attachments;
  I.getAllMetadataOtherThanDebugLoc(Attachments);
  for (auto [Kind, Node] : Attachments)
    if (isDroppedAttachment(Kind, I.getContext()))
      I.setMetadata(Kind, nullptr);
    else
      discover(Node);
}

void MetadataWalk::discover(Metadata *Item) {
  if (auto *Node = dyn_cast_or_null<MDNode>(Item); Node && Seen.insert(Node).second)
    Nodes.push_back(Node);
}

void MetadataWalk::drain() {
  for (; Expanded < Nodes.size(); ++Expanded) {
    MDNode *Node = Nodes[Expanded];
    if (auto *Unit = dyn_cast<DICompileUnit>(Node))
      Units.push_back(Unit);
    if (Visit)
      Visit(*Node);
    for (Metadata *Operand : Node->operands())
      discover(Operand);
  }
}

} // namespace ltod
