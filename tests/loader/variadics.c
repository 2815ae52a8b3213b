// On arm64, Darwin passes every variadic argument on the stack and Linux passes them in
// registers. On x86_64 the two agree.
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "loader.h"

#if defined(__aarch64__)

// Darwin's va_list is a pointer into the stack: Linux's, with no registers left to read.
static va_list from_stack(void *stack) {
    return (va_list){.__stack = stack};
}

static int darwin_vprintf(const char *format, void *stack) {
    return vprintf(format, from_stack(stack));
}

static int darwin_vfprintf(FILE *file, const char *format, void *stack) {
    return vfprintf(file, format, from_stack(stack));
}

static int darwin_vsprintf(char *buffer, const char *format, void *stack) {
    return vsprintf(buffer, format, from_stack(stack));
}

static int darwin_vsnprintf(char *buffer, size_t size, const char *format, void *stack) {
    return vsnprintf(buffer, size, format, from_stack(stack));
}

static int darwin_vsscanf(const char *text, const char *format, void *stack) {
    return vsscanf(text, format, from_stack(stack));
}

static int darwin_vopen(const char *path, int flags, const int *mode) {
    return open(path, flags, *mode);
}

// Passes the caller's stack to the `v` function, in the register after the named arguments.
#define VARIADIC(name, stack_register)                                       \
    [[gnu::naked]] static void darwin_##name(void) {                         \
        __asm__("mov " #stack_register ", sp\n b %0" : : "S"(darwin_v##name)); \
    }

VARIADIC(printf, x1)
VARIADIC(fprintf, x2)
VARIADIC(sprintf, x2)
VARIADIC(snprintf, x3)
VARIADIC(sscanf, x2)
VARIADIC(open, x2)

static const struct named_symbol adapters[] = {
    {"_printf", darwin_printf},     {"_vprintf", darwin_vprintf},
    {"_fprintf", darwin_fprintf},   {"_vfprintf", darwin_vfprintf},
    {"_sprintf", darwin_sprintf},   {"_vsprintf", darwin_vsprintf},
    {"_snprintf", darwin_snprintf}, {"_vsnprintf", darwin_vsnprintf},
    {"_sscanf", darwin_sscanf},     {"__isoc99_sscanf", darwin_sscanf},
    {"_open", darwin_open},         {},
};

#else

static const struct named_symbol adapters[] = {{}};

#endif

void *variadic_adapter(const char *name) {
    return find_named(adapters, name);
}
