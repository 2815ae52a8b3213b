#include "split.h"

#include "assemble.h"
#include "disguise.h"
#include "origins.h"

#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {

void split(Module &M, const Origins &From, const Settings &How, Receiver Send) {
  // Its pieces refer to one another in ways that no destructor expects.
  Program &Whole = *new Program(M, From, How);
  DebugLists Lists(Whole);
  SharedTypes &Types = *new SharedTypes(M);
  std::vector<Shard> Shards = partition(Whole, Lists, Types, How);
  if (Shards.empty()) {
    auto OriginOf = [&](StringRef Name) { return From.moduleOf(Name); };
    return sendWhole(M, {0, "whole"}, How.RealLines, OriginOf, Send);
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
    Pieces.send(Shards[Position], Position, Send);
}

void sendWhole(Module &M, Unit About, bool RealLines, OriginLookup OriginOf, Receiver Send) {
  M.setSourceFileName("");
  MetadataWalk Walk(M.getContext());
  for (GlobalObject &Object : M.global_objects())
    Walk.add(Object);
  for (NamedMDNode &List : M.named_metadata())
    Walk.add(List);
  for (const Function &F : M)
    if (!F.isDeclarationForLinker()) {
      About.Cost += F.getInstructionCount();
      About.Functions.emplace_back(F.getName(), OriginOf(F.getName()));
    }
  sendDisguised(M, Walk, RealLines, About, Send);
}

} // namespace ltod::shard
