#include "assembly.h"

#include "groups.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Mangler.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ModuleSymbolTable.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// What the assembly of a whole program says of one word.
struct Word {
  SmallVector<SymbolId, 1> Mentions;
  bool IsDefined = false;
};

bool isWordCharacter(char C) { return isAlnum(C) || C == '_' || C == '.' || C == '$' || C < 0; }

/// Errs towards seeing too much: a needless join costs only parallelism.
class Vocabulary {
public:
  void read(StringRef Text, SymbolId Holder) {
    StringRef Previous;
    while (!(Text = Text.drop_until(isWordCharacter)).empty()) {
      StringRef Spelling = Text.take_while(isWordCharacter);
      Text = Text.drop_front(Spelling.size());
      StringRef Next = Text.ltrim(" \t\"");
      // "1:" and "${:uid}" are local to their statement.
      bool IsLabel = Next.starts_with(":") && !isDigit(Spelling[0]) && Spelling[0] != '$';
      bool Defines = IsLabel || Next.starts_with("=") || definesItsOperand(Previous);
      mention(Spelling, Holder).IsDefined |= Defines;
      // "$$_table" is an immediate, and "Lloop${:uid}" a label.
      if (StringRef Bare = Spelling.trim('$'); Bare != Spelling)
        mention(Bare, Holder);
      Previous = Spelling;
    }
  }

  Word &mention(StringRef Spelling, SymbolId Holder) {
    Word &Entry = Words[Spelling];
    if (Entry.Mentions.empty() || Entry.Mentions.back() != Holder)
      Entry.Mentions.push_back(Holder);
    return Entry;
  }

  StringMap<Word> Words;

private:
  static bool definesItsOperand(StringRef Directive) {
    return is_contained({".macro", ".set", ".equ", ".equiv", ".lcomm"}, Directive);
  }
};

/// The ways in which assembly could spell a symbol of this IR name.
SmallVector<std::string, 3> spellings(StringRef Name) {
  if (Name.consume_front("\1"))
    return {Name.str()};
  return {("_" + Name).str(), ("L_" + Name).str(), ("l_" + Name).str()};
}

void readModuleAssembly(const Program &Whole, Vocabulary &Said, Groups &Together) {
  StringRef Text = Whole.Merged.getModuleInlineAsm();
  if (Text.trim().empty())
    return;
  Said.read(Text, Together.ModuleAssembly);
  // Only the assembler knows the names that macros put together.
  ModuleSymbolTable::CollectAsmSymbols(Whole.Merged, [&](StringRef Name, uint32_t Flags) {
    Said.mention(Name, Together.ModuleAssembly).IsDefined |=
        !(Flags & object::BasicSymbolRef::SF_Undefined);
  });
  // Its directives may also set the assembler's state for the inline assembly that follows.
  for (SymbolId Id : Whole.ids())
    if (!Whole[Id].InlineAssembly.empty())
      Together.join(Id, Together.ModuleAssembly);
}

} // namespace

void joinAssembly(Program &Whole, Groups &Together) {
  Vocabulary Said;
  readModuleAssembly(Whole, Said, Together);
  for (SymbolId Id : Whole.ids())
    for (StringRef Text : Whole[Id].InlineAssembly)
      Said.read(Text, Id);
  if (Said.Words.empty())
    return;

  auto JoinMentions = [&](const Word &Entry, SymbolId With) {
    for (SymbolId Holder : Entry.Mentions)
      Together.join(Holder, With);
  };
  for (const auto &Entry : Said.Words)
    if (Entry.second.IsDefined)
      JoinMentions(Entry.second, Entry.second.Mentions.front());

  auto Find = [&](StringRef Name) -> const Word * {
    for (const std::string &Spelling : spellings(Name))
      if (auto Found = Said.Words.find(Spelling); Found != Said.Words.end())
        return &Found->second;
    return nullptr;
  };
  DenseMap<SymbolId, SymbolId> DefinerOf;
  for (SymbolId Id : Whole.ids()) {
    Symbol &Each = Whole[Id];
    StringRef Merged = Each.Value->getName();
    const Word *Entry = Find(Merged);
    if (!Each.Value->hasLocalLinkage()) {
      if (Entry && Entry->IsDefined && !Each.NeedsOwner)
        DefinerOf[Id] = Entry->Mentions.front();
      else if (Entry && Each.NeedsOwner && Entry->Mentions.front() == Together.ModuleAssembly)
        Together.join(Id, Together.ModuleAssembly); // It may be aliased or subtracted.
      continue;
    }
    // A local must neither lose a name that assembly means, nor regain one that means another.
    if (!Entry && !Find(Each.Name))
      continue;
    Each.IsPinned = true;
    Each.Name = Merged;
    if (Entry) {
      Each.NeedsOwner |= std::exchange(Each.IsCopied, false);
      JoinMentions(*Entry, Id);
    }
  }

  // The IR declares what assembly defines, which need not be global.
  if (!DefinerOf.empty())
    for (SymbolId Id : Whole.ids())
      for (SymbolId Used : Whole[Id].Uses)
        if (auto Definer = DefinerOf.find(Used); Definer != DefinerOf.end()) {
          Together.join(Id, Definer->second);
          Whole[Id].Neighbours.push_back(Used);
        }
}

} // namespace ltod::shard
