import P2PCodec
import P2PSystem
import P2PWire

/// Remembers of which version of a source each copy is, for the files whose time `isFixedByPackers`. Neither a size nor
/// the order of two change times says anything about those.
package struct ProvenCopies: Sendable {
  private let cache: SlotCache

  package init(in cache: SlotCache) { self.cache = cache }

  package func contains(_ copy: FileStatus, of source: FileInfo) -> Bool {
    Self.key(copy, source).flatMap { cache[$0] } != nil
  }

  package func add(_ copy: FileStatus, of source: FileInfo) {
    if let key = Self.key(copy, source) { cache[key] = (0, 0) }
  }

  /// A volume that has no change times, such as sshfs or exFAT, gives the modification time in their place.
  private static func key(_ copy: FileStatus, _ source: FileInfo) -> Checksum? {
    guard let version = source.version, source.changed?.nanoseconds ?? 0 != 0, copy.changed.nanoseconds != 0 else {
      return nil
    }
    return Checksum(of: version.bytes + copy.versionKey.bytes)
  }
}
