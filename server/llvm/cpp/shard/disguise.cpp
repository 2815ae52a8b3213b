// Shards share their metadata, and LLVM has no cheap way to copy it. So the nodes are edited in
// place, behind the back of the tables that unique them, and put right once the unit is sent.
// Nothing may create a uniqued node in between. Everything that this file assigns is private to
// LLVM.
#include "disguise.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// `ltod_jobs::DebugSubstitutions::FIRST_RANK`.
constexpr uint32_t FirstRank = 1 << 16;

/// Calls `Visit` with each line field of a node, and the file that it counts in. Macros are left
/// out: their section has no fixed-width lines to patch.
template <typename Visitor> void visitLines(MDNode *Node, Visitor Visit) {
  if (auto *Location = dyn_cast<DILocation>(Node)) {
    Visit(Node->SubclassData32, Location->getFile());
  } else if (auto *Type = dyn_cast<DIType>(Node)) {
    Visit(Type->Line, Type->getFile());
  } else if (auto *Variable = dyn_cast<DIVariable>(Node)) {
    Visit(Variable->Line, Variable->getFile());
  } else if (auto *Subprogram = dyn_cast<DISubprogram>(Node)) {
    Visit(Subprogram->Line, Subprogram->getFile());
    Visit(Subprogram->ScopeLine, Subprogram->getFile());
  } else if (isa<DILexicalBlock, DIModule, DICommonBlock>(Node)) {
    Visit(Node->SubclassData32, cast<DIScope>(Node)->getFile());
  } else if (auto *Label = dyn_cast<DILabel>(Node)) {
    Visit(Node->SubclassData32, Label->getFile());
  } else if (auto *Import = dyn_cast<DIImportedEntity>(Node)) {
    Visit(Node->SubclassData32, Import->getFile());
  } else if (auto *Property = dyn_cast<DIObjCProperty>(Node)) {
    Visit(Property->Line, Property->getFile());
  }
}

class Disguise {
public:
  Disguise(LLVMContext &Context, Substitutions &Real) : Context(Context), Real(Real) {}

  ~Disguise() {
    for (auto [Field, Line] : Lines)
      *Field = Line;
    for (auto [Location, Group] : AtomGroups)
      Location->AtomGroup = Group;
    for (auto [File, Checksum] : Checksums)
      File->Checksum = Checksum;
    for (auto [Node, Index, Operand] : reverse(Operands))
      Node->setOperand(Index, Operand);
  }

  /// Removes what tells of the rest of the program.
  void isolate(ArrayRef<MDNode *> Nodes) {
    for (MDNode *Node : Nodes) {
      if (auto *Location = dyn_cast<DILocation>(Node)) {
        if (Location->getAtomGroup())
          AtomGroups.emplace_back(Location, Location->getAtomGroup());
      } else if (auto *Parameter = dyn_cast<DITemplateValueParameter>(Node)) {
        forgetForeignAddress(Parameter);
      } else if (isa<MDTuple>(Node) && Node->getNumOperands() > 1 && Node->getOperand(0) == Node) {
        // The inliner names an alias scope after the callee, counter and all.
        unsigned Last = Node->getNumOperands() - 1;
        if (isa_and_nonnull<MDString>(Node->getOperand(Last)))
          replace(Node, Last, MDString::get(Context, "scope"));
      }
    }
    rankAtomGroups();
  }

  /// Replaces lines by ranks, and whatever may hold a path by a placeholder.
  void hidePositions(ArrayRef<MDNode *> Nodes) {
    rankLines(Nodes);
    for (MDNode *Node : Nodes) {
      if (auto *File = dyn_cast<DIFile>(Node))
        hide(File);
      else if (isa<DINode>(Node))
        hideStrings(Node);
    }
  }

private:
  void replace(MDNode *Node, unsigned Index, Metadata *With) {
    Operands.emplace_back(Node, Index, Node->getOperand(Index).get());
    Node->setOperand(Index, With);
  }

  MDString *placeholder(char Kind, size_t Index) {
    return MDString::get(Context, "<ltod:" + std::string(1, Kind) + utostr(Index) + ">");
  }

  /// Debug info would need a relocation against another shard's local, which may have no alias.
  void forgetForeignAddress(DITemplateValueParameter *Parameter) {
    constexpr unsigned ValueOperand = 2;
    auto *Global = mdconst::dyn_extract_or_null<GlobalValue>(Parameter->getValue());
    if (Global && Global->isDeclarationForLinker() && Global->hasHiddenVisibility())
      replace(Parameter, ValueOperand, nullptr);
  }

  /// The groups of key instructions are numbered from counters that other functions move. A number
  /// means one group only within a function, or within one inlined copy of it.
  void rankAtomGroups() {
    DenseMap<std::pair<const MDNode *, uint64_t>, uint64_t> Ranks;
    for (auto [Location, Group] : AtomGroups) {
      const MDNode *Instance = Location->getInlinedAt();
      if (!Instance)
        Instance = Location->getScope()->getSubprogram();
      Location->AtomGroup = Ranks.try_emplace({Instance, Group}, Ranks.size() + 1).first->second;
    }
  }

  /// Ranks keep the order of each file's lines, which is all that passes can tell of them.
  void rankLines(ArrayRef<MDNode *> Nodes) {
    DenseMap<const DIFile *, uint64_t> FileOrder;
    std::vector<uint64_t> Places;
    for (MDNode *Node : Nodes)
      visitLines(Node, [&](unsigned &Line, const DIFile *File) {
        if (Line == 0)
          return;
        Lines.emplace_back(&Line, Line);
        Places.push_back(FileOrder.try_emplace(File, FileOrder.size()).first->second << 32 | Line);
      });

    DenseMap<uint64_t, uint32_t> Ranks;
    std::vector<uint64_t> Sorted;
    for (uint64_t Place : Places)
      if (Ranks.try_emplace(Place).second)
        Sorted.push_back(Place);
    sort(Sorted);
    for (uint64_t Place : Sorted) {
      Ranks[Place] = FirstRank + Real.Lines.size();
      Real.Lines.push_back(uint32_t(Place));
    }
    for (auto [Line, Place] : zip(Lines, Places))
      *Line.first = Ranks.at(Place);
  }

  void hide(DIFile *File) {
    size_t Index = Real.Files.size();
    Real.Files.push_back({File->getFilename(), File->getDirectory(), ""});
    replace(File, 0, placeholder('f', Index));
    replace(File, 1, placeholder('d', Index));
    if (File->Checksum && File->Checksum->Kind == DIFile::CSK_MD5) {
      Real.Files.back().MD5 = fromHex(File->Checksum->Value->getString());
      Checksums.emplace_back(File, *File->Checksum);
      File->Checksum->Value = MDString::get(Context, std::string(32, '0'));
      replace(File, 2, File->Checksum->Value);
    }
  }

  void hideStrings(MDNode *Node) {
    auto *Unit = dyn_cast<DICompileUnit>(Node);
    auto *Imported = dyn_cast<DIModule>(Node);
    for (unsigned Index : seq(Node->getNumOperands())) {
      auto *String = dyn_cast_or_null<MDString>(Node->getOperand(Index));
      if (!String || String->getString().empty())
        continue;
      bool IsPath = (Unit && (String == Unit->getRawFlags() || String == Unit->getRawSysRoot())) ||
                    (Imported && String == Imported->getRawIncludePath());
      // A user's string that looks like a placeholder must not be taken for one.
      StringRef Text = String->getString();
      if (!IsPath && !holdsPosition(Text) && !Text.starts_with("<ltod:"))
        continue;
      auto [Known, IsNew] = Placeholders.try_emplace(String, nullptr);
      if (IsNew) {
        Known->second = placeholder('s', Real.Strings.size());
        Real.Strings.push_back(Text);
      }
      replace(Node, Index, Known->second);
    }
  }

  LLVMContext &Context;
  Substitutions &Real;
  DenseMap<const MDString *, MDString *> Placeholders;
  // What to put back.
  std::vector<std::pair<unsigned *, unsigned>> Lines;
  std::vector<std::pair<DILocation *, uint64_t>> AtomGroups;
  std::vector<std::pair<DIFile *, DIFile::ChecksumInfo<MDString *>>> Checksums;
  std::vector<std::tuple<MDNode *, unsigned, Metadata *>> Operands;
};

} // namespace

void sendDisguised(Module &M, const MetadataWalk &Walk, bool RealLines, Unit &About,
                   Receiver Send) {
  Disguise Edits(M.getContext(), About.Real);
  Edits.isolate(Walk.Nodes);
  if (!RealLines)
    Edits.hidePositions(Walk.Nodes);
  Send(About, M);
}

} // namespace ltod::shard
