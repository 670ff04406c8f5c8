import P2PSystem

/// The names that a receiver keeps for itself, in any folder.
extension Name {
  package static let stage = Name(known: ".p2pcp")
  /// With a user's number behind it where another user has the plain name.
  package static let backupFolder = Name(known: ".p2pcp-backups")
  static let unfinishedSnapshots = Name(known: ".p2pcp-unfinished")
  private static let markPrefix = ".p2pcp-mark-"

  /// One that no folder has yet.
  package static func newMark() -> Name { Name(known: markPrefix + Machine.randomBytes(12).hex) }

  package var isReserved: Bool { bytes.first == .dot && description.lowercased().hasPrefix(".p2pcp") }

  var isBackupFolder: Bool { bytes.starts(with: Self.backupFolder.bytes) }

  package var isMark: Bool { bytes.starts(with: Self.markPrefix.utf8) }

  /// What a receiver has made under this name, if it is such a one.
  var ownUse: String? {
    guard bytes.first == .dot else { return nil }
    if isBackupFolder { return "it holds the backups of a receiver" }
    return self == .stage || self == .unfinishedSnapshots || isMark ? "it holds a receiver's unfinished transfers" : nil
  }
}
