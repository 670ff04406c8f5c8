// libcurl, which is loaded at first use: it brings thirty other libraries, and loading them takes milliseconds.

// The successors of CURLOPT_PROTOCOLS and CURLOPT_REDIR_PROTOCOLS need libcurl 7.85.
#define CURL_DISABLE_DEPRECATION
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdbool.h>

#define CURL_CALLS(X) \
  X(easy_cleanup) X(easy_init) X(easy_strerror) X(easy_unescape) \
  X(free) X(getdate) X(global_init) X(multi_add_handle) \
  X(multi_cleanup) X(multi_info_read) X(multi_init) X(multi_perform) \
  X(multi_poll) X(multi_remove_handle) X(slist_append) X(slist_free_all) \
  X(url) X(url_cleanup) X(url_get) X(url_set) \
  X(url_strerror) X(easy_setopt) X(easy_getinfo) X(easy_perform)
#define FIELD(name) __typeof__(curl_##name) *name;
#define FIND(name) && (calls->name = dlsym(library, "curl_" #name))
typedef struct {
  CURL_CALLS(FIELD)
} curl_calls;

/// False if the library is not installed.
static inline bool curl_load(curl_calls *calls) {
  void *library = dlopen("libcurl.so.4", RTLD_LAZY);
  return library CURL_CALLS(FIND);
}

// Typed forms of the variadic calls and macros, which Swift cannot import.

static const long curl_global_default = CURL_GLOBAL_DEFAULT;
// CURLOPT_QUICK_EXIT, which a libcurl before 7.87 ignores.
static const CURLoption curl_option_quick_exit = (CURLoption)322;

static inline CURLcode curl_set_number(const curl_calls *calls, CURL *easy, CURLoption option, long value) {
  return calls->easy_setopt(easy, option, value);
}

static inline CURLcode curl_set_text(const curl_calls *calls, CURL *easy, CURLoption option, const char *value) {
  return calls->easy_setopt(easy, option, value);
}

static inline CURLcode curl_set_pointer(const curl_calls *calls, CURL *easy, CURLoption option, void *value) {
  return calls->easy_setopt(easy, option, value);
}

static inline CURLcode curl_set_callback(const curl_calls *calls, CURL *easy, CURLoption option,
                                         curl_write_callback value) {
  return calls->easy_setopt(easy, option, value);
}

static inline CURLcode curl_get_number(const curl_calls *calls, CURL *easy, CURLINFO info, long *value) {
  return calls->easy_getinfo(easy, info, value);
}

static inline CURLcode curl_get_text(const curl_calls *calls, CURL *easy, CURLINFO info, const char **value) {
  return calls->easy_getinfo(easy, info, value);
}

static inline CURLcode curl_get_socket(const curl_calls *calls, CURL *easy, curl_socket_t *value) {
  return calls->easy_getinfo(easy, CURLINFO_ACTIVESOCKET, value);
}

static inline CURLcode curl_get_size(const curl_calls *calls, CURL *easy, CURLINFO info, curl_off_t *value) {
  return calls->easy_getinfo(easy, info, value);
}
