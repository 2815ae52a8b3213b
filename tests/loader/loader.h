// A stand-in for dyld, with which the tests run Mach-O programs on Linux. See docs/testing.md.
#pragma once

#include <pthread.h>
#include <stddef.h>

#include "macho.h"

enum { MAX_IMAGES = 16, MAX_SEGMENTS = 16, MAX_SECTIONS = 255, MAX_DYLIBS = 32 };

// A loaded executable, dylib or bundle.
struct image {
    char *path;
    const uint8_t *file;
    uint8_t *base;   // Where the header is mapped.
    size_t size;
    intptr_t slide;  // Mapped address minus linked address.

    const struct segment_command *segments[MAX_SEGMENTS];
    int segment_count;
    const struct section *sections[MAX_SECTIONS];
    int section_count;
    struct dylib {
        struct image *image;  // Null for a system library.
        bool reexported;
    } dylibs[MAX_DYLIBS];
    int dylib_count;

    const uint8_t *exports;
    bool fixed_up, initialized;

    struct {
        pthread_key_t key;
        const uint8_t *start, *end;
        size_t alignment;
    } thread_template;
};

// main.c
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char *format, ...);
struct image *open_image(const char *path);

// image.c: images[0] is the executable.
extern struct image images[MAX_IMAGES];
extern int image_count;
struct image *load_image(const char *path);
const void *find_command(const struct image *image, uint32_t kind);
const struct section *find_section(const struct image *image, const char *name);
void *section_start(const struct image *image, const struct section *section);
void protect_segments(const struct image *image);

// symbols.c
extern struct image *cxx_runtime;
void *find_export(const struct image *image, const char *name, bool *is_weak);
void *resolve(const struct image *image, int ordinal, const char *name, bool may_be_absent);

// dyld_info.c, chained_fixups.c
void apply_dyld_info(const struct image *image, const struct dyld_info_command *info);
void apply_chained_fixups(const struct image *image, const uint8_t *fixups);

// swift.c
void register_swift_metadata(const struct image *image);

// threads.c
void prepare_thread_locals(struct image *image);

// system.c, variadics.c: what libSystem would export under `name`, or null.
void *system_symbol(const char *name);
void *variadic_adapter(const char *name);

struct named_symbol {
    const char *name;
    void *address;
};

// Searches a table that ends with an empty entry.
void *find_named(const struct named_symbol *table, const char *name);
