// A job reads the files that its key stands for, and no others, whether or not it is in a sandbox.
#pragma once

#include "llvm/Support/MemoryBuffer.h"

#include <sys/resource.h>

namespace ltod {

/// Sets how many descriptors the process may have, for as long as it lives.
class DescriptorLimit {
public:
  explicit DescriptorLimit(rlim_t Count);
  DescriptorLimit(const DescriptorLimit &) = delete;
  ~DescriptorLimit();

private:
  rlimit Before;
};

/// Every job runs under one. The assembler opens whatever `.incbin` or `.include` names. LLVM has
/// no switch for that, and macros can hide those words from any search, so no `open` may succeed.
struct NoFiles : DescriptorLimit {
  NoFiles() : DescriptorLimit(0) {}
};

/// Maps one of the job's own files, or ends the process. An error would be taken for a verdict on
/// its contents.
std::unique_ptr<llvm::MemoryBuffer> openInput(const llvm::Twine &Path);

/// The same for a file of `ltod_jobs::MODULE_FOLDER`.
inline std::unique_ptr<llvm::MemoryBuffer> openModuleFile(llvm::StringRef File) {
  return openInput("modules/" + File);
}

} // namespace ltod
