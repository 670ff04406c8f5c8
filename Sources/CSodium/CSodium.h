// libsodium, and the one processor feature that it reports on x86 only.
#pragma once

#include <sodium.h>
#include <stdbool.h>

#if defined(__aarch64__)
#include <sys/auxv.h>
static inline bool processor_has_aes(void) { return getauxval(AT_HWCAP) & HWCAP_AES; }
#else
static inline bool processor_has_aes(void) { return sodium_runtime_has_aesni(); }
#endif
