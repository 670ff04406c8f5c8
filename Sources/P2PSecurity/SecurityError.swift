/// A problem with an identity, a key file, the list of peers or pairing. It never quotes key material.
package struct SecurityError: Error, Equatable, CustomStringConvertible {
  package let message: String
  package let hint: String?
  /// The home is out of reach, rather than damaged: whoever has a key file can go on without it.
  package let isUnwritable: Bool

  init(_ message: String, hint: String? = nil, isUnwritable: Bool = false) {
    (self.message, self.hint, self.isUnwritable) = (message, hint, isUnwritable)
  }

  static func unusableHome(_ message: String) -> SecurityError {
    SecurityError(message, hint: "Set P2PCP_HOME to a folder that you can write to.", isUnwritable: true)
  }

  static func newer(_ subject: String) -> SecurityError {
    SecurityError("\(subject) was written by a newer version of p2pcp", hint: "Upgrade p2pcp to use it.")
  }

  package var description: String { message }
}
