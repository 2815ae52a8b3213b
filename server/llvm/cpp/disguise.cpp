#include "disguise.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Bitcode/BitcodeWriter.h"

using namespace llvm;

namespace ltod {
namespace {

/// `ltod_jobs::DebugSubstitutions::FIRST_RANK`.
constexpr uint32_t FirstRank = 1 << 16;

MDString *placeholder(const MDNode &For, char Kind, size_t Index) {
  return MDString::get(For.getContext(), "<ltod:" + std::string(1, Kind) + utostr(Index) + ">");
}

} // namespace

PositionIndex::PositionIndex(const Positions &Known) : Known(Known) {
  for (auto [Index, File] : enumerate(Known.Files))
    Files[File] = Index;
  for (auto [Index, String] : enumerate(Known.Strings))
    Strings[String] = Index;
}

Positions PositionIndex::collect(ArrayRef<MDNode *> Nodes) {
  Positions Found;
  std::map<DebugFile, uint32_t> Files;
  DenseMap<const DIFile *, std::optional<uint32_t>> FileOf;
  SetVector<StringRef> Strings;
  for (MDNode *Node : Nodes) {
    if (auto *File = dyn_cast<DIFile>(Node)) {
      auto [Entry, IsNew] = Files.try_emplace(DebugFile::of(*File), Files.size());
      if (IsNew)
        Found.Files.push_back(Entry->first);
      FileOf[File] = Entry->second;
    }
    for (unsigned Index : seq(Node->getNumOperands()))
      if (const MDString *String = hiddenString(*Node, Index))
        Strings.insert(String->getString());
  }
  Found.Strings.assign(Strings.begin(), Strings.end());

  MetadataEdits Unchanged;
  DenseSet<std::pair<const DIFile *, unsigned>> Seen;
  for (MDNode *Node : Nodes)
    Unchanged.replaceLines(*Node, [&](const DIFile *File, unsigned Number) {
      if (Seen.insert({File, Number}).second)
        Found.Lines.emplace_back(FileOf.lookup(File), Number);
      return Number;
    });
  sort(Found.Lines);
  Found.Lines.erase(unique(Found.Lines), Found.Lines.end());
  return Found;
}

Error PositionIndex::hide(ArrayRef<MDNode *> Nodes, MetadataEdits &Edits) const {
  auto Unknown = [](const Twine &What) {
    return createStringError("the shard's key does not cover " + What);
  };
  DenseMap<const DIFile *, std::optional<uint32_t>> FileOf;
  for (MDNode *Node : Nodes) {
    if (auto *File = dyn_cast<DIFile>(Node)) {
      DebugFile Real = DebugFile::of(*File);
      auto Found = Files.find(Real);
      if (Found == Files.end())
        return Unknown("the file " + Real.Name);
      FileOf[File] = Found->second;
      Edits.setOperand(*File, 0, placeholder(*File, 'f', Found->second));
      Edits.setOperand(*File, 1, placeholder(*File, 'd', Found->second));
      if (Real.MD5)
        Edits.setChecksum(*File, MDString::get(File->getContext(), std::string(32, '0')));
    }
    for (unsigned Index : seq(Node->getNumOperands()))
      if (const MDString *String = hiddenString(*Node, Index)) {
        auto Found = Strings.find(String->getString());
        if (Found == Strings.end())
          return Unknown(String->getString());
        Edits.setOperand(*Node, Index, placeholder(*Node, 's', Found->second));
      }
  }

  bool HasUnknownLine = false;
  for (MDNode *Node : Nodes)
    Edits.replaceLines(*Node, [&](const DIFile *File, unsigned Number) {
      Line Real(FileOf.lookup(File), Number);
      auto Found = lower_bound(Known.Lines, Real);
      HasUnknownLine |= Found == Known.Lines.end() || *Found != Real;
      return FirstRank + unsigned(Found - Known.Lines.begin());
    });
  return HasUnknownLine ? Unknown("one of its lines") : Error::success();
}

void hideCounters(ArrayRef<MDNode *> Nodes, MetadataEdits &Edits) {
  DenseMap<std::pair<const void *, uint64_t>, uint64_t> Groups;
  for (MDNode *Node : Nodes)
    if (auto *At = dyn_cast<DILocation>(Node); At && At->getAtomGroup())
      Edits.setAtomGroup(*At,
                         Groups.try_emplace(atomGroupOf(*At), Groups.size() + 1).first->second);
    else if (isNamedScope(*Node))
      Edits.setOperand(*Node, Node->getNumOperands() - 1,
                       MDString::get(Node->getContext(), "scope"));
}

std::string writeBitcode(const Module &M) {
  SmallString<0> Bitcode;
  BitcodeWriter Writer(Bitcode);
  Writer.writeModule(M);
  Writer.writeStrtab();
  return std::string(Bitcode);
}

} // namespace ltod
