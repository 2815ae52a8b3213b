// libSystem, made of the host's C library and the few functions that only Darwin has.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader.h"

typedef unsigned __int128 uint128_t;

extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *owner);

static uintptr_t stack_guard = 0x5f3c'91d7'22ab'6e00;

static void never_called(void) {
    fail("a stub that dyld replaces was called");
}

static void do_nothing(void) {}

static void fill(char *to, const char *pattern, size_t pattern_size, size_t size) {
    for (size_t i = 0; i < size; i++) to[i] = pattern[i % pattern_size];
}

static void memset_pattern4(void *to, const void *pattern, size_t size) { fill(to, pattern, 4, size); }
static void memset_pattern8(void *to, const void *pattern, size_t size) { fill(to, pattern, 8, size); }
static void memset_pattern16(void *to, const void *pattern, size_t size) { fill(to, pattern, 16, size); }

// A complex number is returned in the registers that Darwin's pair of results uses.
static _Complex double sincos_stret(double x) { return __builtin_complex(sin(x), cos(x)); }
static _Complex float sincosf_stret(float x) { return __builtin_complex(sinf(x), cosf(x)); }

static uint128_t udivti3(uint128_t dividend, uint128_t divisor) {
    uint128_t quotient = 0;
    for (int bit = 127; bit >= 0; bit--) {
        if (dividend >> bit < divisor) continue;
        dividend -= divisor << bit;
        quotient |= (uint128_t)1 << bit;
    }
    return quotient;
}

static uint128_t umodti3(uint128_t dividend, uint128_t divisor) {
    return dividend - udivti3(dividend, divisor) * divisor;
}

static void tlv_atexit(void (*destructor)(void *), void *object) {
    __cxa_thread_atexit_impl(destructor, object, &stack_guard);
}

static void *darwin_dlsym(const struct image *image, const char *name) {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "_%s", name);
    return resolve(image, image ? ORDINAL_SELF : ORDINAL_FLAT, symbol, true);
}

struct unwind_sections {
    const void *header;
    struct span {
        const void *start;
        size_t size;
    } eh_frame, unwind_info;
};

static struct span span_of(const struct image *image, const char *name) {
    const struct section *section = find_section(image, name);
    return section ? (struct span){section_start(image, section), section->size} : (struct span){};
}

static bool dyld_find_unwind_sections(const uint8_t *address, struct unwind_sections *found) {
    for (const struct image *image = images; image < images + image_count; image++) {
        if (address < image->base || address >= image->base + image->size) continue;
        found->header = image->base;
        found->eh_frame = span_of(image, "__eh_frame");
        found->unwind_info = span_of(image, "__unwind_info");
        return true;
    }
    return false;
}

static void *darwin_symbol(const char *name) {
    const struct named_symbol symbols[] = {
        {"___bzero", bzero},
        {"___error", __errno_location},
        {"___exp10", exp10},
        {"___exp10f", exp10f},
        {"___sincos_stret", sincos_stret},
        {"___sincosf_stret", sincosf_stret},
        {"___stack_chk_guard", &stack_guard},
        {"___stderrp", &stderr},
        {"___stdinp", &stdin},
        {"___stdoutp", &stdout},
        {"___udivti3", udivti3},
        {"___umodti3", umodti3},
        {"__dyld_find_unwind_sections", dyld_find_unwind_sections},
        {"__dyld_register_func_for_remove_image", do_nothing},
        {"__tlv_atexit", tlv_atexit},
        {"__tlv_bootstrap", never_called},
        {"_atexit", atexit},
        {"_dlopen", open_image},
        {"_dlsym", darwin_dlsym},
        {"_malloc_size", malloc_usable_size},
        {"_memset_pattern16", memset_pattern16},
        {"_memset_pattern4", memset_pattern4},
        {"_memset_pattern8", memset_pattern8},
        {"dyld_stub_binder", never_called},
        {},
    };
    return find_named(symbols, name);
}

// The host's libc++ supplies what the C++ runtime lacks (streams, strings), on x86_64 only.
static void *host_symbol(const char *name) {
    static void *libcxx;
    void *address = dlsym(RTLD_DEFAULT, name);
    if (address || !cxx_runtime) return address;
    if (!libcxx) libcxx = dlopen("libc++.so.1", RTLD_NOW);
    return libcxx ? dlsym(libcxx, name) : nullptr;
}

void *system_symbol(const char *name) {
    void *address = variadic_adapter(name) ?: darwin_symbol(name);
    if (!address && name[0] == '_') address = host_symbol(name + 1);
    // glibc's headers rename functions with `asm`, and such a name gains no underscore.
    return address ?: host_symbol(name);
}
