// Interprets the rebase and bind opcodes of LC_DYLD_INFO_ONLY. Lazy symbols are bound at once.
#include <string.h>

#include "loader.h"

enum { OPCODE = 0xf0, IMMEDIATE = 0x0f, POINTER = sizeof(void *), WEAK_IMPORT = 1 };

enum {
    REBASE_DONE = 0x00,
    REBASE_SET_TYPE = 0x10,
    REBASE_SET_SEGMENT_AND_OFFSET = 0x20,
    REBASE_ADD_ADDRESS = 0x30,
    REBASE_ADD_POINTERS = 0x40,
    REBASE_IMMEDIATE_TIMES = 0x50,
    REBASE_TIMES = 0x60,
    REBASE_THEN_SKIP = 0x70,
    REBASE_TIMES_SKIPPING = 0x80,
};

enum {
    BIND_DONE = 0x00,
    BIND_SET_ORDINAL_IMMEDIATE = 0x10,
    BIND_SET_ORDINAL = 0x20,
    BIND_SET_SPECIAL_ORDINAL = 0x30,
    BIND_SET_SYMBOL = 0x40,
    BIND_SET_TYPE = 0x50,
    BIND_SET_ADDEND = 0x60,
    BIND_SET_SEGMENT_AND_OFFSET = 0x70,
    BIND_ADD_ADDRESS = 0x80,
    BIND_ONCE = 0x90,
    BIND_THEN_SKIP = 0xa0,
    BIND_THEN_SKIP_POINTERS = 0xb0,
    BIND_TIMES_SKIPPING = 0xc0,
};

// Pointers in packed structures are not aligned.
typedef uintptr_t slot [[gnu::aligned(1)]];

static uintptr_t address_in(const struct image *image, int segment, uint64_t offset) {
    return image->segments[segment]->address + image->slide + offset;
}

static void rebase(const struct image *image, struct file_range range) {
    const uint8_t *cursor = image->file + range.offset, *end = cursor + range.size;
    uintptr_t address = 0;
    while (cursor < end) {
        uint8_t byte = *cursor++, immediate = byte & IMMEDIATE;
        uint64_t count = 0, skip = 0;
        switch (byte & OPCODE) {
        case REBASE_DONE: return;
        case REBASE_SET_TYPE: break;
        case REBASE_SET_SEGMENT_AND_OFFSET: address = address_in(image, immediate, read_uleb(&cursor)); break;
        case REBASE_ADD_ADDRESS: address += read_uleb(&cursor); break;
        case REBASE_ADD_POINTERS: address += immediate * POINTER; break;
        case REBASE_IMMEDIATE_TIMES: count = immediate; break;
        case REBASE_TIMES: count = read_uleb(&cursor); break;
        case REBASE_THEN_SKIP: count = 1, skip = read_uleb(&cursor); break;
        case REBASE_TIMES_SKIPPING: count = read_uleb(&cursor), skip = read_uleb(&cursor); break;
        default: fail("unknown rebase opcode %#x", byte);
        }
        for (; count > 0; count--, address += POINTER + skip) *(slot *)address += image->slide;
    }
}

static void bind(const struct image *image, struct file_range range, int ordinal) {
    const uint8_t *cursor = image->file + range.offset, *end = cursor + range.size;
    const char *name = nullptr;
    bool weak_import = false;
    int64_t addend = 0;
    uintptr_t address = 0;
    while (cursor < end) {
        uint8_t byte = *cursor++, immediate = byte & IMMEDIATE;
        uint64_t count = 0, skip = 0;
        switch (byte & OPCODE) {
        case BIND_DONE: addend = 0; break;  // It also separates the lazy entries.
        case BIND_SET_TYPE: break;
        case BIND_SET_ORDINAL_IMMEDIATE: ordinal = immediate; break;
        case BIND_SET_ORDINAL: ordinal = read_uleb(&cursor); break;
        case BIND_SET_SPECIAL_ORDINAL: ordinal = immediate ? (int8_t)(OPCODE | immediate) : 0; break;
        case BIND_SET_SYMBOL:
            name = (const char *)cursor;
            cursor += strlen(name) + 1;
            weak_import = immediate & WEAK_IMPORT;
            break;
        case BIND_SET_ADDEND: addend = read_sleb(&cursor); break;
        case BIND_SET_SEGMENT_AND_OFFSET: address = address_in(image, immediate, read_uleb(&cursor)); break;
        case BIND_ADD_ADDRESS: address += read_uleb(&cursor); break;
        case BIND_ONCE: count = 1; break;
        case BIND_THEN_SKIP: count = 1, skip = read_uleb(&cursor); break;
        case BIND_THEN_SKIP_POINTERS: count = 1, skip = immediate * POINTER; break;
        case BIND_TIMES_SKIPPING: count = read_uleb(&cursor), skip = read_uleb(&cursor); break;
        default: fail("unknown bind opcode %#x", byte);
        }
        for (; count > 0; count--, address += POINTER + skip)
            *(slot *)address = (uintptr_t)resolve(image, ordinal, name, weak_import) + addend;
    }
}

void apply_dyld_info(const struct image *image, const struct dyld_info_command *info) {
    rebase(image, info->rebases);
    bind(image, info->binds, ORDINAL_SELF);
    bind(image, info->lazy_binds, ORDINAL_SELF);
    bind(image, info->weak_binds, ORDINAL_WEAK);
}
