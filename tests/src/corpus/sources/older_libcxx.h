// The libc++ that the loader finds may be older than the headers, and lack this function.
// They then define it inline.
#include <__config>
#undef _LIBCPP_AVAILABILITY_HAS_HASH_MEMORY
#define _LIBCPP_AVAILABILITY_HAS_HASH_MEMORY 0
