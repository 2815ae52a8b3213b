// The parts of the Mach-O format that the loader reads.
#pragma once

#include <stdint.h>

enum : uint32_t {
    MH_MAGIC_64 = 0xfeedfacf,

    LC_LOAD_DYLIB = 0x0c,
    LC_SEGMENT_64 = 0x19,
    LC_LOAD_WEAK_DYLIB = 0x80000018,
    LC_RPATH = 0x8000001c,
    LC_REEXPORT_DYLIB = 0x8000001f,
    LC_DYLD_INFO_ONLY = 0x80000022,
    LC_MAIN = 0x80000028,
    LC_DYLD_EXPORTS_TRIE = 0x80000033,
    LC_DYLD_CHAINED_FIXUPS = 0x80000034,

    SECTION_TYPE = 0xff,
    S_MOD_INIT_FUNC_POINTERS = 0x09,
    S_MOD_TERM_FUNC_POINTERS = 0x0a,
    S_THREAD_LOCAL_REGULAR = 0x11,
    S_THREAD_LOCAL_ZEROFILL = 0x12,
    S_THREAD_LOCAL_VARIABLES = 0x13,
    S_INIT_FUNC_OFFSETS = 0x16,
};

// Library ordinals that name no dylib.
enum { ORDINAL_SELF = 0, ORDINAL_MAIN = -1, ORDINAL_FLAT = -2, ORDINAL_WEAK = -3 };

struct header {
    uint32_t magic, cpu_type, cpu_subtype, file_type, command_count, commands_size, flags, reserved;
};

struct command {
    uint32_t kind, size;
};

struct section {
    char name[16], segment_name[16];
    uint64_t address, size;
    uint32_t offset, alignment, relocations, relocation_count, flags, reserved[3];
};

struct segment_command {
    struct command command;
    char name[16];
    uint64_t address, size, file_offset, file_size;
    uint32_t max_protection, protection, section_count, flags;
    struct section sections[];
};

// Dylib and run-path commands both start with the offset of a path.
struct path_command {
    struct command command;
    uint32_t path_offset;
};

struct file_range {
    uint32_t offset, size;
};

struct data_command {
    struct command command;
    struct file_range data;
};

struct dyld_info_command {
    struct command command;
    struct file_range rebases, binds, weak_binds, lazy_binds, exports;
};

struct main_command {
    struct command command;
    uint64_t entry_offset, stack_size;
};

static inline uint64_t read_uleb(const uint8_t **cursor) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*cursor)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) return value;
    }
}

static inline int64_t read_sleb(const uint8_t **cursor) {
    const uint8_t *start = *cursor;
    uint64_t value = read_uleb(cursor);
    long unused_bits = 64 - 7 * (*cursor - start);
    return unused_bits > 0 ? (int64_t)(value << unused_bits) >> unused_bits : (int64_t)value;
}
