// Mirrors server/jobs/src/summary.rs, which explains each field.
#pragma once

#include "../wire.h"

#include "llvm/IR/GlobalValue.h"

namespace ltod {

namespace trait {
enum : uint32_t {
  Defined = 1,
  Hidden = 1 << 1,
  DSOLocal = 1 << 2,
  UnnamedAddress = 1 << 3,
  Used = 1 << 4,
  CompilerUsed = 1 << 5,
  Described = 1 << 6,
  Constant = 1 << 7,
  NoReturn = 1 << 8,
  NoUnwind = 1 << 9,
  RuntimeCall = 1 << 10,
  LibraryName = 1 << 11,
  Personality = 1 << 12,
  Inlinable = 1 << 13,
  AlwaysInline = 1 << 14,
  InlineHint = 1 << 15,
  OptimizedForSize = 1 << 16,
  Minsize = 1 << 17,
  Hot = 1 << 18,
  UnwindsItself = 1 << 19,
  OnlyRead = 1 << 20,
  PlainData = 1 << 21,
  InSection = 1 << 22,
  MergeableString = 1 << 23,
  ObjCLiteral = 1 << 24,
  Annotation = 1 << 25,
  PlainAlias = 1 << 26,
  OffsetAlias = 1 << 27,
};
} // namespace trait

namespace manner {
enum : uint8_t {
  Address = 1,
  Near = 1 << 1,
  ConstantArgument = 1 << 2,
  MayUnwind = 1 << 3,
  PrecedesReturn = 1 << 4,
  Cold = 1 << 5,
};
} // namespace manner

using Linkage = llvm::GlobalValue::LinkageTypes;
static_assert(Linkage::LinkOnceAnyLinkage == 2 && Linkage::WeakODRLinkage == 5 &&
                  Linkage::InternalLinkage == 7 && Linkage::CommonLinkage == 10,
              "`ltod_jobs::Linkage` has LLVM's order");

struct GlobalUse {
  uint32_t Global;
  uint8_t Manner;
  uint32_t Calls;
  LTOD_FIELDS(Global, Manner, Calls)
};

struct CallerAttribute {
  uint32_t Index, Kind;
  std::pair<uint64_t, uint64_t> Values;
  LTOD_FIELDS(Index, Kind, Values)
};

using Range = std::pair<int64_t, int64_t>;

struct Passed {
  uint8_t To;
  /// Or else a parameter of the caller's.
  std::optional<Range> Values;
  std::pair<uint32_t, uint8_t> Parameter = {};

  void fields(Writer &Out) const { Values ? Out(To, 0u, *Values) : Out(To, 1u, Parameter); }
};

struct Parameters {
  uint64_t Plain = 0, Unused = 0, Varied = 0;
  std::vector<Passed> Known;
  LTOD_FIELDS(Plain, Unused, Varied, Known)
};

struct GlobalSummary {
  llvm::StringRef Name;
  enum { Function, Variable, Alias } Kind;
  Linkage Links;
  uint32_t Traits = 0;
  std::vector<GlobalUse> Uses;
  uint32_t Weight = 0, Size = 0, Alignment = 0;
  uint64_t Fingerprint = 0;
  std::vector<CallerAttribute> Attributes;
  std::string Assembly;
  Parameters Takes;
  LTOD_FIELDS(Name, Kind, Links, Traits, Uses, Weight, Size, Alignment, Fingerprint, Attributes,
              Assembly, Takes)
};

struct Initializer {
  bool IsDestructor;
  uint32_t Priority, Function;
  std::optional<uint32_t> Guard;
  LTOD_FIELDS(IsDestructor, Priority, Function, Guard)
};

struct Dialect {
  uint8_t Rank = 0;
  uint32_t Language = 0, NameTable = 0;
  LTOD_FIELDS(Rank, Language, NameTable)
};

struct DebugVariable {
  uint32_t Position, Item;
  std::optional<uint32_t> Storage, Host;
  LTOD_FIELDS(Position, Item, Storage, Host)
};

struct DebugUnit {
  uint64_t Name;
  Dialect Speaks;
  uint32_t Item, ListsItem, ListEntries;
  std::vector<DebugVariable> Variables;
  LTOD_FIELDS(Name, Speaks, Item, ListsItem, ListEntries, Variables)
};

struct DebugType {
  uint64_t Name, Identifier, Likeness;
  bool IsShareable;
  uint32_t Members;
  LTOD_FIELDS(Name, Identifier, Likeness, IsShareable, Members)
};

struct Summary {
  std::optional<std::string> NeedsMerging;
  llvm::StringRef SourceName;
  std::string Settings, NamedMetadata;
  llvm::StringRef Assembly;
  std::vector<std::pair<std::string, bool>> AssemblySymbols;
  std::vector<GlobalSummary> Globals;
  std::vector<Initializer> Initializers;
  uint32_t InitializersAt = 0;
  std::vector<std::pair<uint32_t, uint32_t>> Companions;
  std::vector<DebugUnit> Units;
  std::vector<DebugType> Types;
  LTOD_FIELDS(NeedsMerging, SourceName, Settings, NamedMetadata, Assembly, AssemblySymbols, Globals,
              Initializers, InitializersAt, Companions, Units, Types)
};

} // namespace ltod
