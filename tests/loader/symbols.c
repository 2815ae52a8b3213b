// Finds the definition that an import means, by dyld's rules.
#include <string.h>

#include "loader.h"

enum { EXPORT_KIND = 3, EXPORT_ABSOLUTE = 2, EXPORT_WEAK = 4, EXPORT_REEXPORT = 8 };

struct image *cxx_runtime;

// Returns the export's flags and what follows them, or null.
static const uint8_t *walk_trie(const uint8_t *trie, const uint8_t *node, const char *name) {
    uint64_t terminal_size = read_uleb(&node);
    if (!*name) return terminal_size ? node : nullptr;
    node += terminal_size;
    for (int edges = *node++; edges > 0; edges--) {
        const char *label = (const char *)node;
        size_t length = strlen(label);
        node += length + 1;
        uint64_t child = read_uleb(&node);
        if (!strncmp(label, name, length)) return walk_trie(trie, trie + child, name + length);
    }
    return nullptr;
}

static void *find_in_reexports(const struct image *image, const char *name, bool *is_weak) {
    for (int i = 0; i < image->dylib_count; i++) {
        if (!image->dylibs[i].reexported) continue;
        void *address = find_export(image->dylibs[i].image, name, is_weak);
        if (address) return address;
    }
    return nullptr;
}

void *find_export(const struct image *image, const char *name, bool *is_weak) {
    if (!image) return nullptr;
    const uint8_t *entry = image->exports ? walk_trie(image->exports, image->exports, name) : nullptr;
    if (!entry) return find_in_reexports(image, name, is_weak);
    uint64_t flags = read_uleb(&entry), value = read_uleb(&entry);
    if (is_weak) *is_weak = flags & EXPORT_WEAK;
    if (flags & EXPORT_REEXPORT) return resolve(image, value, *entry ? (const char *)entry : name, false);
    return (flags & EXPORT_KIND) == EXPORT_ABSOLUTE ? (void *)value : image->base + value;
}

// The first strong definition in load order, else the first weak one.
static void *find_in_any_image(const char *name) {
    void *first_weak = nullptr;
    for (int i = 0; i < image_count; i++) {
        bool is_weak;
        void *address = find_export(&images[i], name, &is_weak);
        if (address && !is_weak) return address;
        if (!first_weak) first_weak = address;
    }
    return first_weak;
}

static void *find_in_system(const char *name) {
    return find_export(cxx_runtime, name, nullptr) ?: system_symbol(name);
}

static void *find(const struct image *image, int ordinal, const char *name) {
    if (ordinal == ORDINAL_SELF) return find_export(image, name, nullptr);
    if (ordinal == ORDINAL_MAIN) return find_export(&images[0], name, nullptr);
    if (ordinal == ORDINAL_FLAT || ordinal == ORDINAL_WEAK)
        return find_in_any_image(name) ?: system_symbol(name);
    if (ordinal < 0 || ordinal > image->dylib_count) fail("%s has the ordinal %d", name, ordinal);
    const struct image *dylib = image->dylibs[ordinal - 1].image;
    return dylib ? find_export(dylib, name, nullptr) : find_in_system(name);
}

void *resolve(const struct image *image, int ordinal, const char *name, bool may_be_absent) {
    void *address = find(image, ordinal, name);
    if (!address && !may_be_absent) fail("symbol not found: %s, needed by %s", name, image->path);
    return address;
}

void *find_named(const struct named_symbol *table, const char *name) {
    while (table->name && strcmp(table->name, name)) table++;
    return table->address;
}
