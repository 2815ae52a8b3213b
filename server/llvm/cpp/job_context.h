// What every job shares: LLVM's options, its configuration, and where its messages go.
#pragma once

#include "ltod-llvm/src/ffi.rs.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/LTO/Config.h"
#include "llvm/Support/Caching.h"

namespace ltod {

inline llvm::StringRef view(const rust::String &Text) { return {Text.data(), Text.size()}; }
inline rust::String toRust(llvm::StringRef Text) {
  return rust::String::lossy(Text.data(), Text.size());
}
inline rust::Slice<const uint8_t> bytes(llvm::StringRef Data) {
  return {Data.bytes_begin(), Data.size()};
}

/// The name that a value of this IR name has in a Mach-O symbol table.
std::string symbolName(llvm::StringRef IRName);

class JobContext {
public:
  JobContext(const ffi::Options &Opts, const ffi::Sink &Out) : Opts(Opts), Out(Out) {}

  /// Applies the -mllvm options, then configures LTO as ld64.lld does.
  llvm::Expected<llvm::lto::Config> configure();
  llvm::Error recordRemarks(llvm::LLVMContext &Context);
  /// Where code generation writes this job's object.
  llvm::AddStreamFn objectStream();
  /// Hands over the job's object, remarks and timers, or its failure.
  void finish(llvm::Error Result);

  const ffi::Options &Opts;
  const ffi::Sink &Out;

private:
  llvm::SmallString<0> Object;
  std::string Remarks;
  llvm::raw_string_ostream RemarksStream{Remarks};
};

} // namespace ltod
