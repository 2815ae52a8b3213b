// LLVM's libc++abi as one translation unit. With libunwind it makes the dylib that the loader
// binds C++ programs to, so exceptions follow Apple's ABI and the linker's own unwind tables.
#include "abort_message.cpp"
#include "cxa_aux_runtime.cpp"
#include "cxa_default_handlers.cpp"
#include "cxa_exception.cpp"
#include "cxa_exception_storage.cpp"
#include "cxa_guard.cpp"
#include "cxa_handlers.cpp"
#include "cxa_personality.cpp"
#include "cxa_virtual.cpp"
#include "private_typeinfo.cpp"
#include "stdlib_exception.cpp"
#include "stdlib_typeinfo.cpp"

// libc++abi's own allocation code needs a private header that the installed libc++ lacks.
namespace __cxxabiv1 {
void *__aligned_malloc_with_fallback(size_t size) { return malloc(size); }
void *__calloc_with_fallback(size_t count, size_t size) { return calloc(count, size); }
void __aligned_free_with_fallback(void *block) { free(block); }
void __free_with_fallback(void *block) { free(block); }
}

// Weak, as in libc++, so that a program's own definitions replace them.
[[gnu::weak]] void *operator new(size_t size) { return malloc(size); }
[[gnu::weak]] void *operator new[](size_t size) { return operator new(size); }
[[gnu::weak]] void operator delete(void *block) noexcept { free(block); }
[[gnu::weak]] void operator delete[](void *block) noexcept { operator delete(block); }
[[gnu::weak]] void operator delete(void *block, size_t) noexcept { operator delete(block); }
[[gnu::weak]] void operator delete[](void *block, size_t) noexcept { operator delete(block); }
