import CLinux
import Glibc

/// What `ulimit` allows this process.
package enum ProcessLimits {
  package static var descriptors: Int { Int(clamping: limit(RLIMIT_NOFILE).rlim_cur) }
  package static var addressSpace: Int { Int(clamping: limit(RLIMIT_AS).rlim_cur) }

  /// Makes the most of the limits. That affects the whole process, so it is for a program and not for a library.
  package static func adapt() {
    var descriptors = limit(RLIMIT_NOFILE)
    descriptors.rlim_cur = descriptors.rlim_max
    setrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &descriptors)
    // Each of malloc's arenas reserves 64 MiB of address space, and it makes one for each thread.
    if addressSpace != .max { linux_limit_malloc_arenas(1) }
    // Otherwise a thread's arena grows by a system call for each page.
    linux_set_malloc_padding(1 << 20)
  }

  /// For good. Past the first an allocation fails, and past either of the others the process is killed.
  package static func lower(data bytes: Int, processorTime seconds: Int, lifetime: Int) {
    alarm(UInt32(lifetime))
    for (resource, most) in [(RLIMIT_DATA, bytes), (RLIMIT_CPU, seconds), (RLIMIT_CORE, 0)] {
      let most = min(limit(resource).rlim_cur, rlim_t(most))
      var lowered = rlimit(rlim_cur: most, rlim_max: most)
      setrlimit(__rlimit_resource_t(resource.rawValue), &lowered)
    }
  }

  private static func limit(_ resource: __rlimit_resource) -> rlimit {
    var limit = rlimit()
    getrlimit(__rlimit_resource_t(resource.rawValue), &limit)
    return limit
  }
}
