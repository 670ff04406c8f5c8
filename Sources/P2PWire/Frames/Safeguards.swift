import P2PSystem

/// How far the user has moved a receiver's guards from their defaults. An end without `Features.safeguards` neither
/// sends nor reads them.
package struct Safeguards: Equatable, Sendable, Field {
  /// A mirror may empty a folder whose source holds no file.
  package var allowsEmpty = false
  /// Files get the source's modes, even where those give more than the file they replace, or than the umask.
  package var setsModes = false
  /// The patterns come from a line that rsync would take too, so every difference in their reading is a failure.
  package var isTypedForRsync = false
  /// What an archive would keep, and the user has not asked for.
  package var leftAlone: NotKept = []

  package init() {}

  init(from reader: inout FieldReader) throws(Fault) {
    (allowsEmpty, setsModes, isTypedForRsync) = try (reader.take(), reader.take(), reader.take())
    leftAlone = try reader.take()
  }

  func write(to writer: inout FieldWriter) { writer.put(allowsEmpty, setsModes, isTypedForRsync, leftAlone) }
}

extension Fault {
  /// For what is safe only if the other end has `Features.safeguards`.
  package static func peerIsTooOld(to act: String, hint: String = "Upgrade it.") -> Fault {
    Fault(.other, "the other end runs a p2pcp that is too old to \(act)", hint: hint)
  }
}
