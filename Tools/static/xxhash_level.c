// XXH3 for one level of the processor's vector instructions. It is compiled once for each.

#define XXH_INLINE_ALL
#include <xxhash.h>

#define JOINED(name, level) name##_##level
#define NAMED(name, level) JOINED(name, level)

XXH128_hash_t NAMED(hash, LEVEL)(const void *bytes, size_t count) { return XXH3_128bits(bytes, count); }

XXH_errorcode NAMED(update, LEVEL)(XXH3_state_t *state, const void *bytes, size_t count) {
  return XXH3_128bits_update(state, bytes, count);
}
