import Glibc

/// A failed system call. Whoever catches it knows the path or address that it was about.
package struct SystemError: Error, Equatable, CustomStringConvertible {
  package let code: Int32

  package init(_ code: Int32) { self.code = code }

  /// The process or the machine has run out of something, which is no fault of the file or address in hand.
  package var isShortage: Bool { [EMFILE, ENFILE, ENOMEM].contains(code) }

  package var description: String {
    String(cString: strerror(code)) + (code == EMFILE ? " (the limit, ulimit -n, is too low)" : "")
  }
}

/// Runs a call that reports failure as -1 and `errno`, again if a signal interrupted it.
@discardableResult @inline(__always)
package func systemCall<Result: FixedWidthInteger>(_ call: () -> Result) throws(SystemError) -> Result {
  while true {
    let result = call()
    if result != -1 { return result }
    if errno != EINTR { throw SystemError(errno) }
  }
}

/// As `systemCall`, but the one `expected` error is an answer: nil.
@discardableResult @inline(__always)
package func systemCall<Result: FixedWidthInteger>(
  unless expected: Int32, _ call: () -> Result
) throws(SystemError) -> Result? {
  while true {
    let result = call()
    if result != -1 { return result }
    if errno == expected { return nil }
    if errno != EINTR { throw SystemError(errno) }
  }
}
