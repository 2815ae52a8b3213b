// Maps Mach-O files and the dylibs that they name.
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader.h"

// dyld slides by whole pages, and Apple's largest page is this.
enum { PAGE = 0x4000 };

struct image images[MAX_IMAGES];
int image_count;

static const struct command *next_command(const struct image *image, const struct command *last) {
    const struct header *header = (const void *)image->file;
    const uint8_t *first = (const void *)(header + 1);
    const uint8_t *next = last ? (const uint8_t *)last + last->size : first;
    return next < first + header->commands_size ? (const void *)next : nullptr;
}

#define FOR_EACH_COMMAND(image, c) \
    for (const struct command *c = next_command(image, nullptr); c; c = next_command(image, c))

const void *find_command(const struct image *image, uint32_t kind) {
    FOR_EACH_COMMAND(image, command) {
        if (command->kind == kind) return command;
    }
    return nullptr;
}

const struct section *find_section(const struct image *image, const char *name) {
    for (int i = 0; i < image->section_count; i++) {
        const struct section *section = image->sections[i];
        if (!strncmp(section->name, name, sizeof section->name)) return section;
    }
    return nullptr;
}

void *section_start(const struct image *image, const struct section *section) {
    return (void *)(section->address + image->slide);
}

static const uint8_t *map_file(const char *path) {
    struct stat status;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &status)) fail("cannot open %s: %m", path);
    const struct header *header = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (header == MAP_FAILED || header->magic != MH_MAGIC_64) fail("%s is not Mach-O", path);
    close(file);
    return (const uint8_t *)header;
}

static void read_segments(struct image *image) {
    FOR_EACH_COMMAND(image, command) {
        if (command->kind != LC_SEGMENT_64) continue;
        const struct segment_command *segment = (const void *)command;
        if (image->segment_count == MAX_SEGMENTS ||
            image->section_count + segment->section_count > MAX_SECTIONS)
            fail("%s has too many segments or sections", image->path);
        image->segments[image->segment_count++] = segment;
        for (uint32_t i = 0; i < segment->section_count; i++)
            image->sections[image->section_count++] = &segment->sections[i];
    }
}

static bool is_page_zero(const struct segment_command *segment) {
    return !strcmp(segment->name, "__PAGEZERO");
}

static void map_segments(struct image *image) {
    uint64_t start = image->segments[is_page_zero(image->segments[0]) ? 1 : 0]->address;
    const struct segment_command *last = image->segments[image->segment_count - 1];
    image->size = last->address + last->size - start;
    uint8_t *space = mmap(nullptr, image->size + 2 * PAGE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED) fail("cannot map %s: %m", image->path);
    image->base = __builtin_align_up(space, PAGE);
    image->slide = (intptr_t)image->base - start;
    for (int i = 0; i < image->segment_count; i++) {
        const struct segment_command *segment = image->segments[i];
        memcpy((void *)(segment->address + image->slide), image->file + segment->file_offset,
               segment->file_size);
    }
}

// Mach's protection bits have the values of POSIX's.
void protect_segments(const struct image *image) {
    for (int i = 0; i < image->segment_count; i++) {
        const struct segment_command *segment = image->segments[i];
        if (is_page_zero(segment)) continue;
        if (mprotect((void *)(segment->address + image->slide), segment->size, segment->protection))
            fail("cannot protect %.16s: %m", segment->name);
    }
}

static const char *after_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) ? nullptr : text + strlen(prefix);
}

static const char *path_in(const struct command *command) {
    return (const char *)command + ((const struct path_command *)command)->path_offset;
}

static char *join(const char *start, const char *rest) {
    char *joined;
    if (asprintf(&joined, "%s%s", start, rest) < 0) fail("out of memory");
    return joined;
}

static const char *expand_path(const struct image *image, const char *path) {
    const char *rest;
    if ((rest = after_prefix(path, "@loader_path"))) return join(dirname(strdup(image->path)), rest);
    if ((rest = after_prefix(path, "@executable_path")))
        return join(dirname(strdup(images[0].path)), rest);
    if (!(rest = after_prefix(path, "@rpath"))) return path;
    FOR_EACH_COMMAND(&images[0], command) {
        if (command->kind != LC_RPATH) continue;
        const char *candidate = join(expand_path(&images[0], path_in(command)), rest);
        if (!access(candidate, R_OK)) return candidate;
    }
    fail("%s is on no run path", path);
}

static void load_dylibs(struct image *image) {
    FOR_EACH_COMMAND(image, command) {
        bool reexported = command->kind == LC_REEXPORT_DYLIB;
        if (!reexported && command->kind != LC_LOAD_DYLIB && command->kind != LC_LOAD_WEAK_DYLIB)
            continue;
        if (image->dylib_count == MAX_DYLIBS) fail("%s has too many dylibs", image->path);
        const char *path = path_in(command);
        bool is_system = after_prefix(path, "/usr/lib/") || after_prefix(path, "/System/");
        struct image *dylib = is_system ? nullptr : load_image(expand_path(image, path));
        image->dylibs[image->dylib_count++] = (struct dylib){dylib, reexported};
    }
}

static const uint8_t *find_export_trie(const struct image *image) {
    const struct dyld_info_command *info = find_command(image, LC_DYLD_INFO_ONLY);
    const struct data_command *trie = find_command(image, LC_DYLD_EXPORTS_TRIE);
    struct file_range range = trie ? trie->data : info ? info->exports : (struct file_range){};
    return range.size ? image->file + range.offset : nullptr;
}

struct image *load_image(const char *path) {
    char *real_path = realpath(path, nullptr);
    if (!real_path) fail("cannot find %s: %m", path);
    for (int i = 0; i < image_count; i++)
        if (!strcmp(images[i].path, real_path)) return &images[i];
    if (image_count == MAX_IMAGES) fail("too many images");

    struct image *image = &images[image_count++];
    image->path = real_path;
    image->file = map_file(real_path);
    image->exports = find_export_trie(image);
    read_segments(image);
    map_segments(image);
    load_dylibs(image);
    return image;
}
