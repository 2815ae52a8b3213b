// Mirrors server/jobs/src/positions.rs, and says which parts of debug info are positions.
#pragma once

#include "wire.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"

namespace ltod {

struct DebugFile {
  llvm::StringRef Name, Directory;
  std::optional<std::array<uint8_t, 16>> MD5;
  bool IsAUnits = false;
  LTOD_FIELDS(Name, Directory, MD5, IsAUnits)

  static DebugFile of(const llvm::DIFile &Node) {
    DebugFile File{Node.getFilename(), Node.getDirectory(), std::nullopt, Node.isDistinct()};
    if (auto Sum = Node.getChecksum(); Sum && Sum->Kind == llvm::DIFile::CSK_MD5) {
      std::string Raw;
      llvm::tryGetFromHex(Sum->Value, Raw);
      Raw.resize(16);
      llvm::copy(Raw, File.MD5.emplace().begin());
    }
    return File;
  }

  bool operator<(const DebugFile &Other) const {
    return std::tie(Name, Directory, MD5, IsAUnits) <
           std::tie(Other.Name, Other.Directory, Other.MD5, Other.IsAUnits);
  }
};

/// A file's index, and a line in it.
using Line = std::pair<std::optional<uint32_t>, uint32_t>;

struct Positions {
  std::vector<DebugFile> Files;
  std::vector<llvm::StringRef> Strings;
  std::vector<Line> Lines;
  LTOD_FIELDS(Files, Strings, Lines)
};

/// Such as "call<(lambda at /src/a.cpp:7:40)>" or "(unnamed struct at /src/a.cpp:3:1)".
inline bool holdsPosition(llvm::StringRef Name) {
  return Name.contains('(') && Name.contains(" at ");
}

/// The operand, if it is a string that a placeholder stands for. Files hide their own.
inline const llvm::MDString *hiddenString(const llvm::MDNode &Node, unsigned Index) {
  using namespace llvm;
  auto *String = dyn_cast_or_null<MDString>(Node.getOperand(Index));
  if (!String || !isa<DINode>(Node) || isa<DIFile>(Node) || String->getString().empty())
    return nullptr;
  auto *Unit = dyn_cast<DICompileUnit>(&Node);
  auto *Imported = dyn_cast<DIModule>(&Node);
  bool IsPath = (Unit && (String == Unit->getRawFlags() || String == Unit->getRawSysRoot())) ||
                (Imported && String == Imported->getRawIncludePath());
  // A user's string that looks like a placeholder must not be taken for one.
  StringRef Text = String->getString();
  return IsPath || holdsPosition(Text) || Text.starts_with("<ltod:") ? String : nullptr;
}

/// The inliner names an alias scope after the callee, counter and all. That is its last operand.
inline bool isNamedScope(const llvm::MDNode &Node) {
  return llvm::isa<llvm::MDTuple>(Node) && Node.getNumOperands() > 1 &&
         Node.getOperand(0) == &Node &&
         llvm::isa_and_nonnull<llvm::MDString>(Node.operands().back());
}

/// The groups of key instructions are numbered from counters that other functions move. A number
/// means one group only within a function, or within one inlined copy of it.
inline std::pair<const void *, uint64_t> atomGroupOf(const llvm::DILocation &At) {
  const llvm::MDNode *Instance = At.getInlinedAt();
  return {Instance ? Instance : At.getScope()->getSubprogram(), At.getAtomGroup()};
}

} // namespace ltod
