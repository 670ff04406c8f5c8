import P2PSystem

/// One version of a file that a receiver has replaced or deleted.
package struct Backup {
  /// The original's, under the receiver's folder.
  package let path: [Name]
  /// When the transfer began that replaced it.
  package let time: Timestamp
  /// Where it is, under the receiver's folder unless the receiver has chosen a folder for its backups.
  package let location: BytePath
  let name: Name
  let folder: any Handle
  let status: FileStatus
  /// Grows with each version of one path.
  let order: (seconds: Int64, number: Int)
  let wasDisplacedByRestore: Bool

  package var size: UInt64 { status.kind == .file ? status.size : 0 }
}
