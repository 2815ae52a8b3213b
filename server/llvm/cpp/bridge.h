// The entry points that src/ffi.rs declares.
#pragma once

#include "rust/cxx.h"

namespace ltod::ffi {

struct OptimizeJob;
struct Options;
struct Scan;
struct Sink;
struct Threads;
enum class Stage : uint8_t;

Scan scan(rust::Str Path);
bool verify(rust::Str Path);
bool has_option(rust::Str Name);
void summarize(rust::Str File, Threads Team, const Sink &Out);
void optimize(const OptimizeJob &Job, const Sink &Out);
void compile(const Options &Opts, Stage From, rust::Slice<const uint8_t> Code, const Sink &Out);

} // namespace ltod::ffi
