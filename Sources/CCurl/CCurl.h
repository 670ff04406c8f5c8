// Typed forms of libcurl's variadic calls and macros, which Swift cannot import.

// The successors of CURLOPT_PROTOCOLS and CURLOPT_REDIR_PROTOCOLS need libcurl 7.85.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

static const long curl_global_default = CURL_GLOBAL_DEFAULT;
// CURLOPT_QUICK_EXIT, which a libcurl before 7.87 ignores.
static const CURLoption curl_option_quick_exit = (CURLoption)322;

static inline CURLcode curl_set_number(CURL *easy, CURLoption option, long value) {
  return curl_easy_setopt(easy, option, value);
}

static inline CURLcode curl_set_text(CURL *easy, CURLoption option, const char *value) {
  return curl_easy_setopt(easy, option, value);
}

static inline CURLcode curl_set_pointer(CURL *easy, CURLoption option, void *value) {
  return curl_easy_setopt(easy, option, value);
}

static inline CURLcode curl_set_callback(CURL *easy, CURLoption option, curl_write_callback value) {
  return curl_easy_setopt(easy, option, value);
}

static inline CURLcode curl_get_number(CURL *easy, CURLINFO info, long *value) {
  return curl_easy_getinfo(easy, info, value);
}

static inline CURLcode curl_get_text(CURL *easy, CURLINFO info, const char **value) {
  return curl_easy_getinfo(easy, info, value);
}

static inline CURLcode curl_get_size(CURL *easy, CURLINFO info, curl_off_t *value) {
  return curl_easy_getinfo(easy, info, value);
}
