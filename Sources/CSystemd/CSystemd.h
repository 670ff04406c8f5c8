// libsystemd, for the service manager and the session bus. It is loaded at first use, and nothing happens without it.
// Its few calls are declared here, so that a build needs no headers of it.
#include <dlfcn.h>
#include <stddef.h>

static inline void *systemd_find(const char *name) {
  void *library = dlopen("libsystemd.so.0", RTLD_LAZY);
  return library ? dlsym(library, name) : NULL;
}

static inline void systemd_notify(const char *state) {
  int (*notify)(int, const char *) = systemd_find("sd_notify");
  if (notify) notify(0, state);
}

/// Waits for the desktop's answer, or for the bus to give up. `body` is markup.
static inline void systemd_notify_desktop(const char *summary, const char *body) {
  int (*open)(void **) = systemd_find("sd_bus_open_user");
  int (*call)(void *, const char *, const char *, const char *, const char *, void *, void *, const char *, ...) =
      systemd_find("sd_bus_call_method");
  void *(*close)(void *) = systemd_find("sd_bus_flush_close_unref");
  void *bus;
  if (!open || !call || !close || open(&bus) < 0) return;
  const char *service = "org.freedesktop.Notifications";
  call(bus, service, "/org/freedesktop/Notifications", service, "Notify", NULL, NULL, "susssasa{sv}i", "p2pcp", 0,
       "folder-download", summary, body, 0, 1, "category", "s", "transfer.complete", -1);
  close(bus);
}
