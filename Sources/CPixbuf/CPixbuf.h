// GdkPixbuf, which is loaded only to scale a picture for the page. Its objects are opaque here, so it needs no headers.

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
  void *(*input_stream_new)(int descriptor, int closes);
  void *(*new_from_stream_at_scale)(void *stream, int width, int height, int keeps_ratio, void *cancel, void **error);
  void *(*apply_embedded_orientation)(void *picture);
  int (*get_has_alpha)(void *picture);
  int (*save_to_bufferv)(
    void *picture, void **bytes, size_t *count, const char *type, char **keys, char **values, void **error);
} pixbuf_calls;

/// False if the library is not installed.
static inline bool pixbuf_load(pixbuf_calls *calls) {
  void *library = dlopen("libgdk_pixbuf-2.0.so.0", RTLD_LAZY);
#define LOAD(prefix, name) (calls->name = dlsym(library, #prefix #name))
  return library && LOAD(g_unix_, input_stream_new) && LOAD(gdk_pixbuf_, new_from_stream_at_scale)
    && LOAD(gdk_pixbuf_, apply_embedded_orientation) && LOAD(gdk_pixbuf_, get_has_alpha)
    && LOAD(gdk_pixbuf_, save_to_bufferv);
#undef LOAD
}
