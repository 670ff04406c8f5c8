// Keeps the static program from loading anything of the machine that it runs on, whose libraries suit another glibc.

#include <nss.h>
#include <openssl/crypto.h>
#include <stddef.h>
#include <unistd.h>

void *__wrap_dlopen(const char *name, int flags) { return NULL; }

// Swift's runtime would look for its crash reporter, and abort where there is no /proc.
char *__wrap_swift_copyAuxiliaryExecutablePath(const char *name) { return NULL; }

// It would also read the arguments from there.
void _swift_stdlib_overrideUnsafeArgvArgc(char **words, int count);

__attribute__((constructor)) static void pass_arguments(int count, char **words) {
  _swift_stdlib_overrideUnsafeArgvArgc(words, count);
}

// And libdispatch traps if it cannot read there what its threads are doing, so it is then told of none.
void __real__dispatch_workq_worker_register(void *queue);

void __wrap__dispatch_workq_worker_register(void *queue) {
  if (access("/proc/self/stat", R_OK) == 0) __real__dispatch_workq_worker_register(queue);
}

__attribute__((constructor)) static void use_only_what_is_built_in(void) {
  __nss_configure_lookup("passwd", "files");
  __nss_configure_lookup("group", "files");
  __nss_configure_lookup("hosts", "files dns");
  // The machine's openssl.cnf is for its own OpenSSL, and may name that one's modules.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
}
