// Walks the pointer chains of LC_DYLD_CHAINED_FIXUPS.
#include "loader.h"

enum { IMPORT_PLAIN = 1, IMPORT_ADDEND_32 = 2, IMPORT_ADDEND_64 = 3 };
enum { TARGET_IS_ADDRESS = 2, TARGET_IS_OFFSET = 6 };
enum { PAGE_HAS_NO_CHAIN = 0xffff, CHAIN_STRIDE = 4 };

struct fixups_header {
    uint32_t version, starts, imports, names, import_count, import_format, name_format;
};

struct image_starts {
    uint32_t segment_count, segments[];
};

struct segment_starts {
    uint32_t size;
    uint16_t page_size, pointer_format;
    uint64_t segment_offset;
    uint32_t max_valid_pointer;
    uint16_t page_count, pages[];
};

struct narrow_import {
    uint32_t ordinal : 8, weak : 1, name : 23;
    int32_t addend;  // Absent from IMPORT_PLAIN.
};

struct wide_import {
    uint64_t ordinal : 16, weak : 1, : 15, name : 32;
    int64_t addend;
};

union [[gnu::packed]] chained_pointer {
    struct {
        uint64_t target : 36, top_byte : 8, : 7, next : 12, is_bind : 1;
    };
    struct {
        uint64_t import : 24, addend : 8;
    };
    uintptr_t value;
};

static uintptr_t import_address(const struct image *image, const uint8_t *fixups, uint32_t index) {
    const struct fixups_header *header = (const void *)fixups;
    const uint8_t *imports = fixups + header->imports;
    const char *names = (const char *)fixups + header->names;
    if (header->import_format == IMPORT_ADDEND_64) {
        const struct wide_import *import = (const struct wide_import *)imports + index;
        void *symbol = resolve(image, (int16_t)import->ordinal, names + import->name, import->weak);
        return (uintptr_t)symbol + import->addend;
    }
    bool has_addend = header->import_format == IMPORT_ADDEND_32;
    const struct narrow_import *import = (const void *)(imports + index * (has_addend ? 8 : 4));
    void *symbol = resolve(image, (int8_t)import->ordinal, names + import->name, import->weak);
    return (uintptr_t)symbol + (has_addend ? import->addend : 0);
}

static void walk_chain(const struct image *image, const uint8_t *fixups, uint8_t *at, uintptr_t bias) {
    for (;;) {
        union chained_pointer *slot = (void *)at, pointer = *slot;
        slot->value = pointer.is_bind
                          ? import_address(image, fixups, pointer.import) + pointer.addend
                          : (pointer.target + bias) | (uintptr_t)pointer.top_byte << 56;
        if (!pointer.next) return;
        at += pointer.next * CHAIN_STRIDE;
    }
}

static uintptr_t rebase_bias(const struct image *image, uint16_t pointer_format) {
    if (pointer_format == TARGET_IS_ADDRESS) return image->slide;
    if (pointer_format == TARGET_IS_OFFSET) return (uintptr_t)image->base;
    fail("unknown chained pointer format %d", pointer_format);
}

void apply_chained_fixups(const struct image *image, const uint8_t *fixups) {
    const uint8_t *starts_bytes = fixups + ((const struct fixups_header *)fixups)->starts;
    const struct image_starts *starts = (const void *)starts_bytes;
    for (uint32_t i = 0; i < starts->segment_count; i++) {
        if (!starts->segments[i]) continue;
        const struct segment_starts *segment = (const void *)(starts_bytes + starts->segments[i]);
        uintptr_t bias = rebase_bias(image, segment->pointer_format);
        for (size_t page = 0; page < segment->page_count; page++) {
            if (segment->pages[page] == PAGE_HAS_NO_CHAIN) continue;
            uint8_t *start = image->base + segment->segment_offset + page * segment->page_size;
            walk_chain(image, fixups, start + segment->pages[page], bias);
        }
    }
}
