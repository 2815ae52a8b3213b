#include "origins.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace ltod {

void Origins::beginModule(StringRef SourcePath) {
  SourceNames.push_back(sys::path::filename(SourcePath).str());
}

void Origins::addGlobal(StringRef Name) { ByName[Name] = SourceNames.size() - 1; }

/// Merging appends, and never moves or deletes an earlier input's locals.
template <typename List> void Origins::addNewLocalsOf(const List &Values) {
  for (const GlobalValue &Value : reverse(Values))
    if (Value.hasLocalLinkage() && !Locals.try_emplace(&Value, SourceNames.size() - 1).second)
      return;
}

void Origins::addNewLocals(const Module &Merged) {
  addNewLocalsOf(Merged.functions());
  addNewLocalsOf(Merged.globals());
}

void Origins::finish() {
  for (auto [Value, Module] : Locals)
    if (Value->hasName())
      ByName[Value->getName()] = Module;
  Locals.clear();
}

std::optional<uint32_t> Origins::moduleOf(StringRef Name) const {
  while (!Name.empty()) {
    if (auto Found = ByName.find(Name); Found != ByName.end())
      return Found->second;
    size_t Dot = Name.rfind('.');
    Name = Name.take_front(Dot == StringRef::npos ? 0 : Dot);
  }
  return std::nullopt;
}

} // namespace ltod
