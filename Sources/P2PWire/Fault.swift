/// Why something ended badly, in words that make sense at either end.
package struct Fault: Error, Equatable, Sendable {
  package enum Code: UInt8, Sendable {
    case other = 0
    case invalidArgument, notTrusted, wrongSecret, keyChanged, declined, notFound, lost
    case source, destination, configuration, network, portInUse, limit, protocolViolation, cancelled
    /// The receiver has let go of the transfer or session. Starting it again resumes it.
    case displaced
  }

  package var code: Code
  package var text: String
  package var hint: String?

  package init(_ code: Code, _ text: String, hint: String? = nil) {
    (self.code, self.text, self.hint) = (code, text, hint)
  }

  package static func violation(_ what: String) -> Fault {
    Fault(.protocolViolation, "the protocol was broken: \(what)")
  }
}

/// Every check of what a peer sent goes through here, so that it throws and never traps.
package func demand(_ condition: Bool, else what: @autoclosure () -> String) throws(Fault) {
  guard condition else { throw .violation(what()) }
}
