// zlib, which is loaded only for --web: a ZIP archive needs its CRC-32.

#include <dlfcn.h>
#include <stddef.h>

typedef unsigned long (*zlib_crc32)(unsigned long earlier, const void *bytes, size_t count);

/// Null if the library is not installed.
static inline zlib_crc32 zlib_load_crc32(void) {
  void *library = dlopen("libz.so.1", RTLD_LAZY);
  return library ? (zlib_crc32)dlsym(library, "crc32_z") : NULL;
}
