#include "split.h"

#include "assemble.h"
#include "origins.h"
#include "serialize.h"

#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {

void split(Module &M, const Origins &From, const Settings &How,
           function_ref<void(const Written &)> Send) {
  // Its pieces refer to one another in ways that no destructor expects.
  Program &Whole = *new Program(M, From, How);
  DebugLists Lists(Whole);
  SharedTypes &Types = *new SharedTypes(M);
  std::vector<Shard> Shards = partition(Whole, Lists, Types, How);
  if (Shards.empty()) {
    Written Unit =
        writeWhole(M, How.RealLines, [&](StringRef Name) { return From.moduleOf(Name); });
    Unit.Name = "whole";
    return Send(Unit);
  }

  Assembler &Pieces = *new Assembler(Whole, Lists, Types, How);
  std::vector<uint32_t> Order(Shards.size());
  std::iota(Order.begin(), Order.end(), 0);
  std::vector<std::pair<Novelty, uint64_t>> Urgency;
  for (const Shard &Each : Shards) {
    Novelty Most = Novelty::None;
    for (SymbolId Id : Each.Owned)
      Most = std::max(Most, Whole[Id].Change);
    Urgency.emplace_back(Most, Each.Weight);
  }
  stable_sort(Order, [&](uint32_t A, uint32_t B) { return Urgency[A] > Urgency[B]; });
  for (uint32_t Position : Order)
    Send(Pieces.write(Shards[Position], Position));
}

Written writeWhole(Module &M, bool RealLines, OriginLookup OriginOf) {
  Written Unit;
  M.setSourceFileName("");
  MetadataWalk Walk(M.getContext());
  for (GlobalObject &Object : M.global_objects())
    Walk.add(Object);
  for (NamedMDNode &List : M.named_metadata())
    Walk.add(List);
  for (const Function &F : M)
    if (!F.isDeclarationForLinker()) {
      Unit.Cost += F.getInstructionCount();
      Unit.Functions.emplace_back(F.getName(), OriginOf(F.getName()));
    }
  serialize(M, Walk, RealLines, Unit);
  return Unit;
}

} // namespace ltod::shard
