#include "metadata_walk.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// Whether a unit shares its file's node with its functions depends on how the path was typed.
void separateFile(DICompileUnit &Unit) {
  if (DIFile *File = Unit.getFile(); !File->isDistinct())
    Unit.replaceOperandWith(0, MDNode::replaceWithDistinct(File->clone()));
}

} // namespace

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

void MetadataWalk::add(NamedMDNode &List) {
  for (MDNode *Entry : List.operands())
    add(Entry);
}

void MetadataWalk::add(Metadata *Root) {
  discover(Root);
  drain();
}

void MetadataWalk::add(Instruction &I) {
  discover(I.getDebugLoc().get());
  for (DbgRecord &Record : I.getDbgRecordRange()) {
    discover(Record.getDebugLoc().get());
    if (auto *Label = dyn_cast<DbgLabelRecord>(&Record)) {
      discover(Label->getLabel());
      continue;
    }
    auto &Variable = cast<DbgVariableRecord>(Record);
    discover(Variable.getRawVariable());
    discover(Variable.getRawLocation());
    if (Variable.isDbgAssign())
      discover(Variable.getRawAddress());
  }

  if (isa<CallBase>(I))
    for (Value *Operand : I.operands())
      if (auto *Wrapped = dyn_cast<MetadataAsValue>(Operand))
        discover(Wrapped->getMetadata());

  if (!I.hasMetadataOtherThanDebugLoc())
    return;
  if (isa<CallBase>(I)) {
    // A byte offset into the compiler's sources, and a list of functions from all over the program.
    I.setMetadata(SourceOffsetKind, nullptr);
    I.setMetadata(LLVMContext::MD_callees, nullptr);
  }
  SmallVector<std::pair<unsigned, MDNode *>, 4> Attachments;
  I.getAllMetadataOtherThanDebugLoc(Attachments);
  for (auto [Kind, Node] : Attachments)
    discover(Node);
}

void MetadataWalk::discover(Metadata *Item) {
  if (!Item)
    return;
  if (auto *Node = dyn_cast<MDNode>(Item)) {
    if (Seen.insert(Node).second)
      Nodes.push_back(Node);
  } else if (auto *Wrapped = dyn_cast<ConstantAsMetadata>(Item)) {
    discover(Wrapped->getValue());
  } else if (auto *List = dyn_cast<DIArgList>(Item)) {
    for (ValueAsMetadata *Argument : List->getArgs())
      discover(Argument);
  }
}

void MetadataWalk::discover(Constant *C) {
  if (auto *Global = dyn_cast<GlobalValue>(C))
    Globals.insert(Global);
  else if (!isa<BlockAddress>(C))
    for (Value *Part : C->operands())
      discover(cast<Constant>(Part));
}

void MetadataWalk::drain() {
  for (; Expanded < Nodes.size(); ++Expanded) {
    MDNode *Node = Nodes[Expanded];
    if (auto *Unit = dyn_cast<DICompileUnit>(Node)) {
      separateFile(*Unit);
      Units.push_back(Unit);
    }
    for (Metadata *Operand : Node->operands())
      discover(Operand);
  }
}

} // namespace ltod::shard
