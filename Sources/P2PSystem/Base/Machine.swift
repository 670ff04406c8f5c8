import CLinux
import Glibc

/// What this machine and this process can tell.
package enum Machine {
  package static var cores: Int { max(1, Int(linux_usable_cores())) }

  /// The host name without its domain.
  package static var name: String { String(decoding: hostName.prefix { $0 != .dot }, as: UTF8.self) }

  package static var hostName: [UInt8] {
    var name = [UInt8](repeating: 0, count: 256)
    gethostname(&name, name.count - 1)
    return Array(name.prefix { $0 != 0 })
  }

  /// Whether this program is one file that can load no library.
  package static var isStatic: Bool { linux_is_static() }

  /// What to do about a library that cannot be loaded.
  package static func remedy(_ ordinary: String) -> String {
    isStatic ? "This is the static p2pcp, and that needs the full program." : ordinary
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

  package static func sleep(_ duration: Duration) {
    guard duration > .zero else { return }
    var time = timespec(duration)
    nanosleep(&time, nil)
  }
}

extension timespec {
  init(_ duration: Duration) {
    let (seconds, attoseconds) = max(duration, .zero).components
    self.init(tv_sec: Int(seconds), tv_nsec: Int(attoseconds / 1_000_000_000))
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
