// Thread-local variables. Code reaches one by calling the first word of its descriptor.
#include <stdlib.h>
#include <string.h>

#include "loader.h"

struct descriptor {
    void *accessor;
    struct image *image;  // dyld keeps a pthread key here.
    size_t offset;
};

// Calls `thread_local_address`, preserving every register: see thread_accessor.S.
extern void thread_local_accessor(void);

void *thread_local_address(const struct descriptor *variable) {
    auto template = &variable->image->thread_template;
    void *block = pthread_getspecific(template->key);
    if (!block) {
        size_t size = template->end - template->start;
        if (posix_memalign(&block, template->alignment, size)) fail("out of memory");
        pthread_setspecific(template->key, memcpy(block, template->start, size));
    }
    return (uint8_t *)block + variable->offset;
}

static void add_to_template(struct image *image, const struct section *section) {
    auto template = &image->thread_template;
    const uint8_t *start = section_start(image, section);
    if (!template->start) {
        template->start = start;
        template->alignment = alignof(max_align_t);
        pthread_key_create(&template->key, free);
    }
    template->end = start + section->size;
    size_t alignment = (size_t)1 << section->alignment;
    if (alignment > template->alignment) template->alignment = alignment;
}

static void claim_descriptors(struct image *image, const struct section *section) {
    struct descriptor *descriptors = section_start(image, section);
    for (size_t i = 0; i < section->size / sizeof *descriptors; i++) {
        descriptors[i].accessor = thread_local_accessor;
        descriptors[i].image = image;
    }
}

void prepare_thread_locals(struct image *image) {
    for (int i = 0; i < image->section_count; i++) {
        const struct section *section = image->sections[i];
        switch (section->flags & SECTION_TYPE) {
        case S_THREAD_LOCAL_REGULAR:
        case S_THREAD_LOCAL_ZEROFILL: add_to_template(image, section); break;
        case S_THREAD_LOCAL_VARIABLES: claim_descriptors(image, section); break;
        }
    }
}
