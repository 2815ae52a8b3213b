// Which types of the debug info are described in full in one shard only.
//
// A type brings with it the types of all its members, and so most of the program's. Shards with
// code therefore declare a type by name, as -fno-standalone-debug does, and a debugger finds its
// definition in a shard of debug info. A type whose name could mislead stays complete everywhere.
#pragma once

#include "llvm/IR/DebugInfoMetadata.h"

namespace ltod {

enum class Language : uint8_t { Other, C, CPlusPlus };

Language languageOf(const llvm::DICompileUnit &Unit);

uint64_t mix(uint64_t Hash, uint64_t More);
uint64_t mix(uint64_t Hash, llvm::StringRef More);

/// Stands for the name by which a debugger would look for a type, if it has one.
std::optional<uint64_t> qualifiedName(const llvm::DIScope *Scope);

/// That name for a person, without the arguments of templates.
std::string spellName(const llvm::DIScope *Scope);

/// Whether it is the definition of a structure, class or union that has such a name.
bool isNamedRecord(const llvm::DICompositeType &Type);

/// Equal for two types if a debugger could take one for the other. Like it, this knows the records
/// that they mention by name alone.
class Likeness {
public:
  uint64_t of(const llvm::DICompositeType &Type) { return ofOperands(Type); }

private:
  uint64_t ofPart(const llvm::Metadata *Part);
  uint64_t ofOperands(const llvm::MDNode &Node);

  llvm::DenseMap<const llvm::MDNode *, uint64_t> Known;
};

} // namespace ltod
