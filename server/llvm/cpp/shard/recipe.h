// Mirrors server/jobs/src/shard.rs, which explains each field.
#pragma once

#include "../summary/summary.h"

namespace ltod::shard {

struct Renaming {
  llvm::StringRef Name;
  Linkage Links;
  std::optional<llvm::StringRef> Alias;
  LTOD_FIELDS(Name, Links, Alias)
};

struct Slot {
  llvm::StringRef Name;
  Linkage Links;
  uint32_t Traits, Alignment;
  std::vector<CallerAttribute> Attributes;
  uint64_t Ignored;
  std::vector<std::pair<uint8_t, Range>> Ranges;
  std::optional<Renaming> Afterwards;
  LTOD_FIELDS(Name, Links, Traits, Alignment, Attributes, Ignored, Ranges, Afterwards)

  bool has(uint32_t Trait) const { return Traits & Trait; }
  bool isEmitted() const {
    return has(trait::Defined) && Links != Linkage::AvailableExternallyLinkage;
  }
};

using Pairs = std::vector<std::pair<uint32_t, uint32_t>>;

struct Source {
  llvm::StringRef File;
  Pairs Bindings;
  std::vector<uint32_t> Types;
  std::vector<uint64_t> CompleteTypes;
  std::vector<uint32_t> Lists;
  Pairs Variables;
  LTOD_FIELDS(File, Bindings, Types, CompleteTypes, Lists, Variables)
};

struct Recipe {
  llvm::StringRef Name;
  std::vector<llvm::StringRef> Settings, NamedMetadata;
  llvm::StringRef Assembly;
  std::vector<Slot> Slots;
  std::vector<Initializer> Initializers;
  std::optional<uint32_t> InitializersBefore;
  bool IsWhole;
  std::optional<Dialect> Speaks;
  bool ForAppleLinker;
  std::vector<Source> Sources;
  Pairs Origins;
  LTOD_FIELDS(Name, Settings, NamedMetadata, Assembly, Slots, Initializers, InitializersBefore,
              IsWhole, Speaks, ForAppleLinker, Sources, Origins)
};

} // namespace ltod::shard
