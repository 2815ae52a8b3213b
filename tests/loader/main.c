// Usage: loader EXECUTABLE [ARGUMENT...]
// LOADER_CXX_RUNTIME names the Mach-O dylib that stands in for libc++abi and libunwind.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "loader.h"

enum { LOADER_FAILED = 126 };

// Initializers and `main` take the same arguments.
typedef int entry_point(int argc, char **argv, char **environment, char **apple);

static int program_argc;
static char **program_argv;

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("loader: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _exit(LOADER_FAILED);
}

static int enter(void *function) {
    char *apple[] = {program_argv[0], nullptr};
    return ((entry_point *)function)(program_argc, program_argv, environ, apple);
}

static void fix_up(struct image *image) {
    if (image->fixed_up) return;
    image->fixed_up = true;
    const struct dyld_info_command *info = find_command(image, LC_DYLD_INFO_ONLY);
    const struct data_command *chains = find_command(image, LC_DYLD_CHAINED_FIXUPS);
    if (info) apply_dyld_info(image, info);
    if (chains) apply_chained_fixups(image, image->file + chains->data.offset);
    prepare_thread_locals(image);
    protect_segments(image);
}

static void run_section(const struct image *image, const struct section *section) {
    void **pointers = section_start(image, section);
    uint32_t *offsets = section_start(image, section);
    switch (section->flags & SECTION_TYPE) {
    case S_MOD_INIT_FUNC_POINTERS:
        for (size_t i = 0; i < section->size / sizeof *pointers; i++) enter(pointers[i]);
        break;
    case S_INIT_FUNC_OFFSETS:
        for (size_t i = 0; i < section->size / sizeof *offsets; i++) enter(image->base + offsets[i]);
        break;
    case S_MOD_TERM_FUNC_POINTERS:
        for (size_t i = 0; i < section->size / sizeof *pointers; i++) atexit(pointers[i]);
        break;
    }
}

static void initialize(struct image *image) {
    if (!image || image->initialized) return;
    image->initialized = true;
    for (int i = 0; i < image->dylib_count; i++) initialize(image->dylibs[i].image);
    register_swift_metadata(image);
    for (int i = 0; i < image->section_count; i++) run_section(image, image->sections[i]);
}

// Loads an image and its dylibs, and readies them to be called.
struct image *open_image(const char *path) {
    struct image *image = load_image(path);
    for (int i = 0; i < image_count; i++) fix_up(&images[i]);
    initialize(cxx_runtime);
    initialize(image);
    return image;
}

int main(int argc, char **argv) {
    if (argc < 2) fail("usage: loader EXECUTABLE [ARGUMENT...]");
    program_argc = argc - 1;
    program_argv = argv + 1;

    // The executable is loaded first, so that its definitions win when weak ones are coalesced.
    load_image(argv[1]);
    const char *runtime = getenv("LOADER_CXX_RUNTIME");
    if (runtime) cxx_runtime = load_image(runtime);

    struct image *executable = open_image(argv[1]);
    const struct main_command *entry = find_command(executable, LC_MAIN);
    if (!entry) fail("%s has no LC_MAIN", argv[1]);
    exit(enter(executable->base + entry->entry_offset));
}
