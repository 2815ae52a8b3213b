#include "partition.h"

#include "groups.h"
#include "names.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// What any symbol costs, in instructions: its prologue, labels and tables.
constexpr uint64_t SymbolOverhead = 4;
/// A list entry brings an enum or a declaration with it.
constexpr uint64_t ListEntryWeight = 2;
/// Describing a member is less work than compiling an instruction.
constexpr uint64_t MembersPerInstruction = 4;

struct Item {
  uint32_t Id;
  uint64_t Identity;
  uint64_t Weight;
};

/// Cuts before the item with the least identity, again and again, until each run is light enough.
/// Where the cuts fall depends on names alone, so an edit can only split or join the runs around
/// it, and a function heavier than the limit stands alone.
void cut(ArrayRef<Item> Run, uint64_t Limit, function_ref<void(ArrayRef<Item>)> Take) {
  uint64_t Weight = 0;
  for (const Item &Each : Run)
    Weight += Each.Weight;
  if (Run.size() > 1 && Weight > Limit) {
    size_t At = min_element(Run.drop_front(),
                            [](const Item &A, const Item &B) { return A.Identity < B.Identity; }) -
                Run.begin();
    cut(Run.take_front(At), Limit, Take);
    cut(Run.drop_front(At), Limit, Take);
  } else if (!Run.empty()) {
    Take(Run);
  }
}

class Partitioner {
public:
  Partitioner(Program &Whole, const DebugLists &Lists, const SharedTypes &Types,
              const Settings &How)
      : Whole(Whole), Lists(Lists), Types(Types), How(How), Together(Whole, Lists, How),
        Members(Together.OrderedData + 1), ShardOfGroup(Members.size(), NoShard) {
    for (SymbolId Id : Whole.ids())
      if (Whole[Id].NeedsOwner)
        Members[Together.leaderOf(Id)].push_back(Id);
  }

  std::vector<Shard> run() {
    placeGroups("code-", [&](SymbolId Leader) { return isa<Function>(Whole[Leader].Value); });
    if (Shards.size() <= 1)
      return {};
    placeGroups("lists-",
                [&](SymbolId Leader) { return Leader == Together.leaderOf(Together.OrderedData); });
    for (uint32_t Index : seq<uint32_t>(Shards.size()))
      adoptData(Index);
    placeGroups("data-", [](SymbolId) { return true; });

    // Assembly that is tied to nothing can stand anywhere.
    uint32_t Assembly = ShardOfGroup[Together.leaderOf(Together.ModuleAssembly)];
    Shards[Assembly == NoShard ? 0 : Assembly].HasModuleAssembly = true;
    for (uint32_t Index : seq<uint32_t>(Shards.size())) {
      sort(Shards[Index].Owned);
      findImports(Index);
    }
    placeRemainders();
    placeTypes();
    return std::move(Shards);
  }

private:
  /// Runs come out at half the limit on average.
  uint64_t limit() const { return 2 * uint64_t(How.Size); }

  Shard &addShard(StringRef Kind, const Item &First) {
    Shards.emplace_back().Name = Kind.str() + utohexstr(First.Identity, true, 16);
    return Shards.back();
  }

  void placeGroups(StringRef Kind, function_ref<bool(SymbolId)> Wanted) {
    std::vector<Item> Items;
    for (SymbolId Leader : Whole.ids()) {
      if (Members[Leader].empty() || ShardOfGroup[Leader] != NoShard || !Wanted(Leader))
        continue;
      Item &Group = Items.emplace_back(Item{Leader, Whole[Leader].Identity, 0});
      for (SymbolId Member : Members[Leader])
        Group.Weight += Whole[Member].Weight + SymbolOverhead;
    }
    cut(Items, limit(), [&](ArrayRef<Item> Run) {
      addShard(Kind, Run.front());
      for (const Item &Group : Run)
        place(Group.Id, Shards.size() - 1);
    });
  }

  void place(SymbolId Leader, uint32_t Index) {
    ShardOfGroup[Leader] = Index;
    for (SymbolId Member : Members[Leader]) {
      Whole[Member].Owner = Index;
      Shards[Index].Owned.push_back(Member);
      Shards[Index].Weight += Whole[Member].Weight + SymbolOverhead;
    }
  }

  /// Data goes with its first user, so that most of it stays local.
  void adoptData(uint32_t Index) {
    for (size_t Next = 0; Next < Shards[Index].Owned.size(); ++Next)
      for (SymbolId Used : Whole[Shards[Index].Owned[Next]].Uses)
        if (Whole[Used].NeedsOwner && Whole[Used].Owner == NoShard)
          place(Together.leaderOf(Used), Index);
  }

  void findImports(uint32_t Index) {
    Shard &Into = Shards[Index];
    SetVector<SymbolId> Imported;
    auto ImportUses = [&](SymbolId User) {
      for (SymbolId Used : Whole[User].Uses)
        if (Whole[Used].Owner != Index)
          Imported.insert(Used);
    };
    // Only code folds constants.
    for (SymbolId Id : Into.Owned)
      if (isa<Function>(Whole[Id].Value))
        ImportUses(Id);
    // An object, its vtable and that table's type information are as deep as folding goes.
    constexpr unsigned FoldingDepth = 3;
    size_t Next = 0;
    for (unsigned Depth = 0; How.FoldsConstants && Depth < FoldingDepth; ++Depth)
      for (size_t End = Imported.size(); Next < End; ++Next)
        if (isFoldable(Whole[Imported[Next]])) {
          Into.Folded.push_back(Imported[Next]);
          ImportUses(Imported[Next]);
        }
    for (SymbolId Id : Into.Owned)
      ImportUses(Id);
    for (size_t Each = 0; Each < Imported.size(); ++Each)
      if (Whole[Imported[Each]].IsCopied)
        ImportUses(Imported[Each]);

    // Being in a used list makes a declaration a reference, which one shard must keep.
    if (Index == 0)
      for (SymbolId Id : Whole.ids())
        if (Whole[Id].InUsed && !Whole[Id].NeedsOwner)
          Imported.insert(Id);

    Into.Imported.assign(Imported.begin(), Imported.end());
    for (SymbolId Id : Into.Imported)
      Whole[Id].UsedByOtherShards = true;
  }

  /// Large tables are indexed at run time, and would tie their users to all that they name.
  bool isFoldable(const Symbol &Candidate) const {
    constexpr uint64_t MostBytes = 16 << 10, MostUses = 128;
    auto *Variable = dyn_cast<GlobalVariable>(Candidate.Value);
    return Variable && !Candidate.IsCopied && Variable->isConstant() &&
           Variable->hasDefinitiveInitializer() && !Variable->isWeakForLinker() &&
           Candidate.Neighbours.empty() && Candidate.Uses.size() <= MostUses &&
           Whole.Merged.getDataLayout().getTypeAllocSize(Variable->getValueType()) <= MostBytes;
  }

  void placeRemainders() {
    std::vector<Item> Items;
    for (auto [Index, Left] : enumerate(Lists.remainders()))
      Items.push_back({uint32_t(Index), Left.Identity, Left.Weight * ListEntryWeight});
    cut(Items, limit(), [&](ArrayRef<Item> Run) {
      Shard &Into = addShard("debug-", Run.front());
      for (const Item &Each : Run) {
        Into.Remainders.push_back(Each.Id);
        Into.Weight += Each.Weight / ListEntryWeight;
      }
    });
  }

  void placeTypes() {
    std::vector<Item> Items;
    Identities OfTypes;
    for (auto [Index, Each] : enumerate(Types.entries()))
      Items.push_back({uint32_t(Index), OfTypes.next(Each.Name), Each.Weight});
    cut(Items, limit(), [&](ArrayRef<Item> Run) {
      Shard &Into = addShard("types-", Run.front());
      for (const Item &Each : Run) {
        Into.Types.push_back(Types.entries()[Each.Id].Type);
        Into.Weight += Each.Weight / MembersPerInstruction;
      }
    });
  }

  Program &Whole;
  const DebugLists &Lists;
  const SharedTypes &Types;
  const Settings &How;
  Groups Together;
  /// By leader.
  std::vector<SmallVector<SymbolId, 1>> Members;
  std::vector<uint32_t> ShardOfGroup;
  std::vector<Shard> Shards;
};

} // namespace

std::vector<Shard> partition(Program &Whole, const DebugLists &Lists, const SharedTypes &Types,
                             const Settings &How) {
  return Partitioner(Whole, Lists, Types, How).run();
}

} // namespace ltod::shard
