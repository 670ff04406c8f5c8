import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

extension EntryReport {
  /// Reads this end's file, in the version that the report is about. Call it from `onEntry`.
  ///
  /// - Returns: Nil for all but a regular file that has arrived, or has been verified.
  /// - Throws: `PeerError`, if the file has changed since or cannot be read, or is a copy that differs from its source.
  public func sha256() throws -> [UInt8]? {
    guard [.transferred, .unchanged, .differs].contains(status), !entry.isFolder else { return nil }
    var digest: [UInt8]?
    do {
      try entry.subject.read(after: entry.outcome) { file in
        let hash = SHA256()
        try FileScanner(of: file, buffer: Buffer(size: min(size, 256 << 10) + 1), noteProgress: {})
          .readAll(in: 0..<entry.size, hash.update)
        digest = hash.finish().bytes
      }
    } catch { throw PeerError(.source, "\"\(path)\" has changed, or cannot be read") }
    return digest
  }
}
