#include "describer.h"

#include "../types.h"

#include "llvm/Support/thread.h"

#include <atomic>

using namespace llvm;

namespace ltod {
namespace {

/// Bounds the mentions that wait for their numbers.
constexpr size_t MostItemsAtOnce = 8192;
constexpr size_t FewestItemsForThreads = 64;

struct Item {
  std::array<uint8_t, 32> Shape;
  uint32_t Start, End;
  LTOD_FIELDS(Shape, Start, End)
};

template <typename Work>
std::vector<Described> describeAll(ArrayRef<Work> Batch,
                                   ArrayRef<std::unique_ptr<Description>> Team,
                                   std::optional<unsigned> StackBytes) {
  std::vector<Described> Results(Batch.size());
  std::atomic<size_t> Next = 0;
  auto Share = [&](Description *Text) {
    for (size_t Index; (Index = Next++) < Batch.size();)
      Results[Index] = Batch[Index](*Text);
  };
  std::vector<llvm::thread> Helpers;
  if (Batch.size() >= FewestItemsForThreads)
    for (const auto &Text : Team.drop_front())
      Helpers.emplace_back(StackBytes, Share, Text.get());
  Share(Team.front().get());
  for (llvm::thread &Helper : Helpers)
    Helper.join();
  return Results;
}

} // namespace

struct Describer::Numbered {
  Mention::Kind What;
  uint32_t Number;
  std::optional<uint32_t> InFile = std::nullopt;

  void fields(Writer &Out) const {
    What == Mention::Line ? Out(What, InFile, Number) : Out(What, Number);
  }
};

Describer::Describer(SourceModule &Source) : Source(Source) {
  for (const DICompositeType *Type : Source.types()) {
    uint32_t Definition = itemOf(*Type), Declaration = Definition;
    if (Source.canDeclare(*Type)) {
      Shareable[Type] = Types.size();
      Declaration = add([Type](Description &Text) { return Text.ofNode(*Type, true); });
    }
    Types.emplace_back(Declaration, Definition);
  }
}

uint32_t Describer::add(Work Describe) {
  Queue.push_back(std::move(Describe));
  return Queue.size() - 1;
}

uint32_t Describer::itemOf(const MDNode &Node) {
  auto [Entry, IsNew] = OfNodes.try_emplace(&Node, Queue.size());
  if (IsNew)
    add([&Node](Description &Text) { return Text.ofNode(Node, false); });
  return Entry->second;
}

uint32_t Describer::itemOfLists(const SourceModule::Unit &Unit) {
  return add([&Unit](Description &Text) { return Text.ofLists(Unit); });
}

std::string Describer::finish(ffi::Threads Threads) {
  std::vector<std::pair<uint32_t, uint32_t>> Globals;
  for (const GlobalValue *Global : Source.Globals) {
    auto As = [&](bool Definition) {
      return add([=](Description &Text) { return Text.ofGlobal(*Global, Definition); });
    };
    uint32_t Declaration = As(false);
    Globals.emplace_back(Declaration, Global->isDeclaration() ? Declaration : As(true));
  }
  std::vector<std::unique_ptr<Description>> Team;
  while (Team.size() < Threads.count)
    Team.push_back(Description::create(Source, Shareable));

  std::vector<Item> Done;
  std::vector<Numbered> Mentions;
  while (Done.size() < Queue.size()) {
    auto Batch = ArrayRef(Queue).drop_front(Done.size()).take_front(MostItemsAtOnce);
    for (const Described &Each : describeAll(Batch, Team, Threads.stack_bytes)) {
      uint32_t Start = Mentions.size();
      for (const Mention &Raw : Each.Mentions)
        Mentions.push_back(number(Raw));
      Done.push_back({Each.Shape, Start, uint32_t(Mentions.size())});
    }
  }
  std::string TypeNames;
  for (const DICompositeType *Type : Source.types())
    TypeNames += spellName(Type) + '\0';
  return encode(Done, Mentions, Globals, Types, Found.Files, Found.Strings, TypeNames);
}

Describer::Numbered Describer::number(const Mention &Raw) {
  if (!Raw.Thing)
    return {Raw.What, Raw.Number};
  if (Raw.What == Mention::Line)
    return {Raw.What, Raw.Number, numberOf(Mention::File, *Raw.Thing)};
  if (Raw.What != Mention::Item)
    return {Raw.What, numberOf(Raw.What, *Raw.Thing)};
  size_t Known = Queue.size();
  uint32_t Number = itemOf(*cast<MDNode>(Raw.Thing));
  auto *Type = Number == Known ? dyn_cast<DICompositeType>(Raw.Thing) : nullptr;
  if (Type && Source.canDeclare(*Type))
    reportFatalInternalError("a shareable type is not in its module's summary");
  return {Raw.What, Number};
}

uint32_t Describer::numberOf(Mention::Kind What, const Metadata &Thing) {
  auto [Entry, IsNew] = Numbers[What].try_emplace(&Thing, Numbers[What].size());
  if (IsNew && What == Mention::File)
    Found.Files.push_back(DebugFile::of(cast<DIFile>(Thing)));
  if (IsNew && What == Mention::String)
    Found.Strings.push_back(cast<MDString>(Thing).getString());
  return Entry->second;
}

} // namespace ltod
