#include <xxhash.h>

// On x86 the vector code is behind a separate entry point, which this header puts in place of the plain one.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

static inline XXH128_hash_t xxhash_128(const void *bytes, size_t count) { return XXH3_128bits(bytes, count); }

static inline void xxhash_128_update(XXH3_state_t *state, const void *bytes, size_t count) {
  XXH3_128bits_update(state, bytes, count);
}
