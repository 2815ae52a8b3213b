#include "files.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace ltod {
namespace {

/// Well above the few that a worker holds.
constexpr rlim_t DescriptorsForReading = 64;

[[noreturn]] void giveUp(const Twine &Why) {
  errs() << Why << "\n";
  std::_Exit(1);
}

} // namespace

DescriptorLimit::DescriptorLimit(rlim_t Count) {
  bool IsKnown = getrlimit(RLIMIT_NOFILE, &Before) == 0;
  rlimit Now{std::min(Count, Before.rlim_max), Before.rlim_max};
  if (!IsKnown || setrlimit(RLIMIT_NOFILE, &Now))
    giveUp("cannot limit the open files: " + sys::StrError());
}

DescriptorLimit::~DescriptorLimit() { setrlimit(RLIMIT_NOFILE, &Before); }

std::unique_ptr<MemoryBuffer> openInput(const Twine &Path) {
  DescriptorLimit Raised(DescriptorsForReading);
  auto Buffer = MemoryBuffer::getFile(Path, false, false);
  if (!Buffer)
    giveUp("cannot read " + Path + ": " + Buffer.getError().message());
  return std::move(*Buffer);
}

} // namespace ltod
