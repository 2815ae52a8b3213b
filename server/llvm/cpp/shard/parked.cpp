#include "parked.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace ltod::shard {
namespace {

/// Call sites are described only for callees that have a description. A debugger finds the real
/// one by name, so this one has no type or line that an edit could change.
DISubprogram *declarationOf(const DISubprogram &Definition) {
  LLVMContext &Context = Definition.getContext();
  auto *NoType = DISubroutineType::get(Context, DINode::FlagZero, 0, MDTuple::get(Context, {}));
  StringRef Linkage = Definition.getLinkageName();
  // Template arguments may hold a lambda's position.
  StringRef Name = Linkage.empty() ? Definition.getName() : Linkage;
  return DISubprogram::get(Context, nullptr, Name, Linkage, nullptr, 0, NoType, 0, nullptr, 0, 0,
                           DINode::FlagArtificial, DISubprogram::SPFlagOptimized, nullptr);
}

} // namespace

ParkedDefinition::ParkedDefinition(GlobalValue &Global)
    : Global(Global), Linkage(Global.getLinkage()), Visibility(Global.getVisibility()),
      WasDSOLocal(Global.isDSOLocal()), IsFinal(Global.isStrongDefinitionForLinker()) {
  if (auto *F = dyn_cast<Function>(&Global)) {
    F->getAllMetadata(Attachments);
    Body = Function::Create(F->getFunctionType(), GlobalValue::PrivateLinkage);
    Attributes = F->getAttributes();
    Personality = F->hasPersonalityFn() ? F->getPersonalityFn() : nullptr;
    Prefix = F->hasPrefixData() ? F->getPrefixData() : nullptr;
    Prologue = F->hasPrologueData() ? F->getPrologueData() : nullptr;
  } else if (auto *Variable = dyn_cast<GlobalVariable>(&Global)) {
    Variable->getAllMetadata(Attachments);
    Initializer = Variable->getInitializer();
    Alignment = Variable->getAlign();
    GuaranteedAlignment = Variable->getPointerAlignment(Variable->getDataLayout());
  }
}

void ParkedDefinition::define() {
  Global.setVisibility(GlobalValue::DefaultVisibility);
  Global.setLinkage(Linkage);
  Global.setVisibility(Visibility);
  Global.setDSOLocal(WasDSOLocal);
  if (auto *F = dyn_cast<Function>(&Global)) {
    F->splice(F->end(), Body);
    F->setAttributes(Attributes);
    F->setPersonalityFn(Personality);
    F->setPrefixData(Prefix);
    F->setPrologueData(Prologue);
  } else if (auto *Variable = dyn_cast<GlobalVariable>(&Global)) {
    Variable->setInitializer(Initializer);
    Variable->setAlignment(Alignment);
  }
  if (auto *Object = dyn_cast<GlobalObject>(&Global)) {
    Object->clearMetadata();
    for (auto [Kind, Node] : Attachments)
      Object->addMetadata(Kind, *Node);
  }
}

void ParkedDefinition::showContents() {
  cast<GlobalVariable>(Global).setInitializer(Initializer);
  Global.setLinkage(GlobalValue::AvailableExternallyLinkage);
}

void ParkedDefinition::declare() {
  if (auto *F = dyn_cast<Function>(&Global)) {
    const DISubprogram *Description = F->getSubprogram();
    Body->splice(Body->end(), F);
    F->setPersonalityFn(nullptr);
    F->setPrefixData(nullptr);
    F->setPrologueData(nullptr);
    // These sum up what all callers pass. They help no caller, and would tie each to the others.
    for (Argument &Parameter : F->args())
      Parameter.removeAttr(Attribute::Range);
    F->clearMetadata();
    if (Description)
      F->setSubprogram(declarationOf(*Description));
  } else if (auto *Variable = dyn_cast<GlobalVariable>(&Global)) {
    Variable->setInitializer(nullptr);
    Variable->setAlignment(GuaranteedAlignment);
    Variable->clearMetadata();
  } else {
    return; // Aliases are used in their own shard only.
  }
  Global.setLinkage(GlobalValue::ExternalLinkage);
  Global.setVisibility(GlobalValue::isLocalLinkage(Linkage) ? GlobalValue::HiddenVisibility
                                                            : Visibility);
  // Other shards address it as directly as its own does.
  Global.setDSOLocal(WasDSOLocal || IsFinal);
}

} // namespace ltod::shard
