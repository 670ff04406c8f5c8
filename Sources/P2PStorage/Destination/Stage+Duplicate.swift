import P2PSystem
import P2PWire

extension Stage {
  /// A finished copy of a file, link or special file, with as much of its owner and attributes as can be kept.
  func duplicate(_ name: Name, _ status: FileStatus, in home: any Handle, noteProgress: () throws -> Void) throws
    -> StagedFile
  {
    var (sync, options) = (SyncOptions(), WalkOptions())
    (sync.archives, options.namesAccounts) = (true, false)
    let archiveMetadata = ExtrasReader(sync, options).map {
      ArchiveMetadata(
        $0.ownership(of: name.path, in: home, status, room: .max),
        ArchivePolicy(allowsOwners: true, allowsAccessLists: true))
    }
    let file = temporaryFile()
    if status.kind == .link {
      try file.createLink(to: home.readLink(name.path), modified: status.modified, archiveMetadata)
    } else if let node = status.node {
      try file.create(node, Attributes(status), archiveMetadata)
    } else {
      let original = try home.open(name.path, .read(following: false))
      try withoutActuallyEscaping(noteProgress) {
        try file.copy(original, size: status.size, buffer: Buffer(size: 1 << 20), noteProgress: $0)
      }
      try file.finish(size: status.size, Attributes(status), archiveMetadata)
    }
    return file
  }
}
