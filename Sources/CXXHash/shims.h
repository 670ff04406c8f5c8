#include <xxhash.h>

// On x86 the vector code is behind a separate entry point, which this header puts in place of the plain one.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

static inline XXH128_hash_t xxhash_128(const void *bytes, size_t count) { return XXH3_128bits(bytes, count); }
