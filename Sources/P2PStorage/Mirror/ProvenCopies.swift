import P2PCodec
import P2PSystem
import P2PWire

/// Remembers of which version of a source each copy is, for the files whose time `isFixedByPackers`. Neither a size nor
/// the order of two change times says anything about those.
package final class ProvenCopies: Sendable {
  private let isDryRun: Bool
  /// Opened when it is first needed.
  private let cache = Locked<SlotCache??>(nil)

  package init(isDryRun: Bool) { self.isDryRun = isDryRun }

  package func contains(_ copy: FileStatus, of source: FileInfo) -> Bool {
    Self.key(copy, source).flatMap { slots?[$0] } != nil
  }

  package func add(_ copy: FileStatus, of source: FileInfo) {
    if let key = Self.key(copy, source) { slots?[key] = (0, 0) }
  }

  private var slots: SlotCache? {
    cache.withLock { cache in
      if cache == nil { cache = .some(SlotCache(isDryRun: isDryRun)) }
      return cache ?? nil
    }
  }

  /// A volume that has no change times, such as sshfs or exFAT, gives the modification time in their place.
  private static func key(_ copy: FileStatus, _ source: FileInfo) -> Checksum? {
    guard let version = source.version, source.changed?.nanoseconds ?? 0 != 0, copy.changed.nanoseconds != 0 else {
      return nil
    }
    return Checksum(of: version.bytes + copy.versionKey.bytes)
  }
}
