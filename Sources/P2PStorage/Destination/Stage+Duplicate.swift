import P2PSystem
import P2PWire

extension Stage {
  /// A finished copy of a file, link or special file, with as much of its owner and attributes as can be kept.
  func duplicate(_ name: Name, _ status: FileStatus, in home: any Handle, noteProgress: () throws -> Void) throws
    -> StagedFile
  {
    var (mirroring, options) = (Mirroring(), WalkOptions())
    (mirroring.archives, options.namesAccounts) = (true, false)
    let imprint = ExtrasReader(mirroring, options).map {
      Imprint(
        $0.ownership(of: name.path, in: home, status, room: .max),
        ArchivePolicy(allowsOwners: true, allowsAccessLists: true))
    }
    let file = temporaryFile()
    if status.kind == .link {
      try file.createLink(to: home.readLink(name.path), modified: status.modified, imprint)
    } else if let node = status.node {
      try file.create(node, Attributes(status), imprint)
    } else {
      let original = try home.open(name.path, .read(following: false))
      try withoutActuallyEscaping(noteProgress) {
        try file.copy(original, size: status.size, buffer: Buffer(size: 1 << 20), noteProgress: $0)
      }
      try file.finish(size: status.size, Attributes(status), imprint)
    }
    return file
  }
}
