// Linux's Swift runtime does not know Mach-O, so it is told where each image's metadata lies.
#include <dlfcn.h>
#include <stdio.h>

#include "loader.h"

// In the order of the runtime's `MetadataSections`. It has two more, which stay empty.
static const char *const kinds[] = {"protos",  "proto",   "types",   "typeref", "reflstr",
                                    "fieldmd", "assocty", "replace", "replac2", "builtin",
                                    "capture", "mpenum",  "acfuncs"};
enum { KINDS = sizeof kinds / sizeof *kinds, LAYOUT_VERSION = 4 };

static struct metadata_sections {
    uintptr_t version;
    const void *base, *unused[2];
    struct {
        const void *start;
        size_t size;
    } ranges[KINDS + 2];
} registered[MAX_IMAGES];

void register_swift_metadata(const struct image *image) {
    void (*add_image)(struct metadata_sections *) = dlsym(RTLD_DEFAULT, "swift_addNewDSOImage");
    if (!add_image) return;
    struct metadata_sections *sections = &registered[image - images];
    sections->version = LAYOUT_VERSION;
    sections->base = image->base;
    for (int i = 0; i < KINDS; i++) {
        char name[sizeof "__swift5_typeref"];
        snprintf(name, sizeof name, "__swift5_%s", kinds[i]);
        const struct section *section = find_section(image, name);
        if (!section) continue;
        sections->ranges[i].start = section_start(image, section);
        sections->ranges[i].size = section->size;
    }
    add_image(sections);
}
