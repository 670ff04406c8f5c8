import P2PCodec
import P2PSystem
import P2PWire

/// Remembers which source each copy has last come from, and when. Change times cannot tell that a source has given way
/// to an older one, as when a release is rolled back.
///
/// It is a cache of a fixed size, in which a place takes the slot of any other. A slot is four little-endian numbers:
///
///     place:8  source:8  takeover:8  last run:8     (the times in nanoseconds since 1970)
package struct SourceHistory {
  package struct Record: Equatable, Sendable {
    /// When the source took the place of another. What is older than this at the receiver is that one's.
    package let takeover: Timestamp
    /// Nil if this source is new here.
    package let lastRun: Timestamp?
  }

  private let file: any Handle
  private let isDryRun: Bool

  private static let (slots, slotSize): (UInt64, Int) = (1 << 15, 32)

  init(in file: any Handle, isDryRun: Bool) { (self.file, self.isDryRun) = (file, isDryRun) }

  /// The user's own. It is not in the home folder, which a mirror may be filling, and which a service may not have.
  package init?(isDryRun: Bool) {
    let path = BytePath("/var/tmp/p2pcp-\(Accounts.user).sources.1")
    guard let file = try? LinuxHandle.workingFolder.open(path, isDryRun ? .update : .updateOrCreate(mode: 0o600)),
      let status = try? file.status(), status.kind == .file, status.owner == Accounts.user, status.links == 1
    else { return nil }
    self.init(in: file, isDryRun: isDryRun)
  }

  /// Notes a run from `source` to `place`. Nil if none is remembered before it.
  package func noteRun(from source: Checksum, to place: Checksum, at now: Timestamp = .now) -> Record? {
    let offset = place.high % Self.slots * UInt64(Self.slotSize)
    var slot = [UInt64](repeating: 0, count: 4)
    _ = try? slot.withUnsafeMutableBytes { try file.read(into: $0, at: offset) }
    slot = slot.map(UInt64.init(littleEndian:))
    let record: Record? =
      if slot[0] != place.low { nil } else if slot[1] != source.low { Record(takeover: now, lastRun: nil) } else {
        Record(takeover: Timestamp(sinceEpoch: slot[2]), lastRun: Timestamp(sinceEpoch: slot[3]))
      }
    slot = [place.low, source.low, record?.takeover.sinceEpoch ?? 0, now.sinceEpoch].map(\.littleEndian)
    if !isDryRun { try? slot.withUnsafeBytes { try file.write($0, at: offset) } }
    return record
  }
}

extension Timestamp {
  fileprivate init(sinceEpoch nanoseconds: UInt64) {
    self.init(seconds: Int64(nanoseconds / 1_000_000_000), nanoseconds: UInt32(nanoseconds % 1_000_000_000))
  }

  fileprivate var sinceEpoch: UInt64 { UInt64(clamping: seconds) &* 1_000_000_000 &+ UInt64(nanoseconds) }
}
