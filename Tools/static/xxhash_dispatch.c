// The two calls that choose the widest vector instructions. Debian has them only in the shared libxxhash.

#include <xxhash.h>

__typeof__(XXH3_128bits) hash_avx2, hash_avx512f;
__typeof__(XXH3_128bits_update) update_avx2, update_avx512f;

#define WIDEST(name, plain) \
  (__builtin_cpu_supports("avx512f") ? name##_avx512f : __builtin_cpu_supports("avx2") ? name##_avx2 : plain)

XXH128_hash_t XXH3_128bits_dispatch(const void *bytes, size_t count) {
  return WIDEST(hash, XXH3_128bits)(bytes, count);
}

XXH_errorcode XXH3_128bits_update_dispatch(XXH3_state_t *state, const void *bytes, size_t count) {
  return WIDEST(update, XXH3_128bits_update)(state, bytes, count);
}
