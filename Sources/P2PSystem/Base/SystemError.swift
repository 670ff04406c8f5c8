import Glibc

/// A failed system call. Whoever catches it knows the path or address that it was about.
package struct SystemError: Error, Equatable, CustomStringConvertible {
  package let code: Int32

  package init(_ code: Int32) { self.code = code }

  package static let accessDenied = Self(EACCES)
  package static let addressInUse = Self(EADDRINUSE)
  package static let addressUnavailable = Self(EADDRNOTAVAIL)
  package static let badDescriptor = Self(EBADF)
  package static let brokenPipe = Self(EPIPE)
  package static let connectionRefused = Self(ECONNREFUSED)
  package static let connectionReset = Self(ECONNRESET)
  package static let exists = Self(EEXIST)
  package static let fileTooLarge = Self(EFBIG)
  package static let inputOutput = Self(EIO)
  package static let invalidArgument = Self(EINVAL)
  package static let linkLoop = Self(ELOOP)
  package static let nameTooLong = Self(ENAMETOOLONG)
  package static let noAttribute = Self(ENODATA)
  package static let noRoute = Self(ENETUNREACH)
  package static let noSpace = Self(ENOSPC)
  package static let notAFolder = Self(ENOTDIR)
  package static let notAProgram = Self(ENOEXEC)
  package static let notConnected = Self(ENOTCONN)
  package static let notFound = Self(ENOENT)
  package static let notImplemented = Self(ENOSYS)
  package static let notPermitted = Self(EPERM)
  package static let notSupported = Self(EOPNOTSUPP)
  package static let otherVolume = Self(EXDEV)
  package static let overQuota = Self(EDQUOT)
  package static let readOnlyVolume = Self(EROFS)
  package static let staleHandle = Self(ESTALE)
  package static let timedOut = Self(ETIMEDOUT)
  package static let tooManyLinks = Self(EMLINK)
  package static let tooManyOpenFiles = Self(EMFILE)
  package static let unsupportedAddressFamily = Self(EAFNOSUPPORT)

  /// The process or the machine has run out of something, which is no fault of the file or address in hand.
  package var isShortage: Bool { [EMFILE, ENFILE, ENOMEM].contains(code) }

  package var description: String {
    String(cString: strerror(code)) + (code == EMFILE ? " (the limit, ulimit -n, is too low)" : "")
  }
}

/// Runs a call that reports failure as -1 and `errno`, again if a signal interrupted it.
@discardableResult @inline(__always)
package func systemCall<Result: FixedWidthInteger>(_ call: () -> Result) throws(SystemError) -> Result {
  try systemCall(unless: -1, call)!  // No errno is negative.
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
