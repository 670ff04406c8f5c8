import CLinux
import Glibc

/// A length of time, or a moment on the `Machine.now` clock.
package typealias Seconds = Double

/// What this machine and this process can tell.
package enum Machine {
  /// Stands still while the machine sleeps, so a closed laptop runs into no deadline.
  package static var now: Seconds { read(CLOCK_MONOTONIC) }
  /// Since 1970, on the clock that stamps files.
  package static var wallTime: Seconds { read(CLOCK_REALTIME) }

  package static var cores: Int { max(1, Int(linux_usable_cores())) }

  /// The host name without its domain.
  package static var name: String {
    var name = [UInt8](repeating: 0, count: 256)
    gethostname(&name, name.count - 1)
    return String(decoding: name.prefix { $0 != 0 && $0 != .dot }, as: UTF8.self)
  }

  /// `$HOME`, else the account's home folder.
  package static var home: BytePath? { environment("HOME") ?? accountHome }

  package static var accountHome: BytePath? {
    var account = passwd()
    var found: UnsafeMutablePointer<passwd>?
    return withUnsafeTemporaryAllocation(of: CChar.self, capacity: 16_384) { text in
      getpwuid_r(geteuid(), &account, text.baseAddress!, text.count, &found)
      return found == nil ? nil : BytePath(cString: account.pw_dir)
    }
  }

  /// An environment variable, or nil if it is unset or empty.
  package static func environment(_ name: String) -> BytePath? {
    getenv(name).flatMap { $0.pointee == 0 ? nil : BytePath(cString: $0) }
  }

  package static func randomBytes(_ count: Int) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: count)
    precondition(linux_random(&bytes, count) == count, "the kernel gives no random bytes")
    return bytes
  }

  package static func sleep(_ duration: Seconds) {
    guard duration > 0 else { return }
    var time = timespec(duration)
    nanosleep(&time, nil)
  }

  private static func read(_ clock: clockid_t) -> Seconds {
    var time = timespec()
    clock_gettime(clock, &time)
    return Seconds(time.tv_sec) + Seconds(time.tv_nsec) / 1e9
  }
}

extension timespec {
  init(_ seconds: Seconds) {
    let bounded = min(max(seconds, 0), 1e15)
    self.init(tv_sec: Int(bounded), tv_nsec: Int((bounded - bounded.rounded(.down)) * 1e9))
  }
}

extension BytePath {
  package init(cString: UnsafePointer<CChar>) {
    self.init(UnsafeRawBufferPointer(start: cString, count: strlen(cString)))
  }

  /// The absolute path, with every link followed.
  package func resolved() throws(SystemError) -> BytePath {
    guard let resolved = withCString({ realpath($0, nil) }) else { throw SystemError(errno) }
    defer { free(resolved) }
    return BytePath(cString: resolved)
  }
}
