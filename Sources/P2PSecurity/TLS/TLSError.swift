private import COpenSSL

/// The peer broke the rules of TLS or of p2pcp's use of it, or OpenSSL could not do its work.
package struct TLSError: Error, CustomStringConvertible {
  package let description: String

  init(_ description: String) { self.description = description }

  /// The server speaks TLS, but none of the protocols that were offered.
  package var isForOtherProtocol: Bool { description.hasSuffix("alert no application protocol") }

  /// Adds the reason that OpenSSL has queued on this thread, and leaves the queue empty.
  static func queued(_ what: String) -> TLSError {
    defer { ERR_clear_error() }
    return TLSError(ERR_reason_error_string(ERR_peek_error()).map { "\(what): \(String(cString: $0))" } ?? what)
  }
}
