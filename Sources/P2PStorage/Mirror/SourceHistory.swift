import P2PCodec
import P2PSystem
import P2PWire

/// Remembers which source each copy has last come from, and when. Change times cannot tell that a source has given way
/// to an older one, as when a release is rolled back.
///
/// It is a cache of a fixed size, in which a key takes the slot of any other. A slot is three little-endian numbers,
/// with times in nanoseconds since 1970:
///
///     place:8             source:8  takeover:8
///     run:8               start:8   end:8         (when it was last complete)
///     place and source:8  start:8   end:8         (of the first complete run, for one with a new selection)
package struct SourceHistory {
  package struct Run {
    let source: Checksum
    package var place: Checksum
    /// A run says nothing about the files that it has left out.
    let selection: Checksum

    package init(source: Checksum, place: Checksum, selection: Checksum) {
      (self.source, self.place, self.selection) = (source, place, selection)
    }

    fileprivate var key: Checksum { Checksum(of: place.bytes + source.bytes + selection.bytes) }
    fileprivate var firstKey: Checksum { Checksum(of: place.bytes + source.bytes) }
  }

  package struct Record: Equatable, Sendable {
    /// When the source last took the place of another.
    let takeover: Timestamp
    package let lastCompleteRun: Range<Timestamp>?

    /// Whether a copy that was made or compared at this time may be another source's.
    package func mayBeAnothers(since time: Timestamp) -> Bool {
      time < takeover && lastCompleteRun.map { time >= $0.upperBound } != false
    }
  }

  private let file: any Handle
  private let isDryRun: Bool

  private static let (slots, slotSize): (UInt64, Int) = (1 << 15, 24)

  init(in file: any Handle, isDryRun: Bool) { (self.file, self.isDryRun) = (file, isDryRun) }

  /// The user's own. It is not in the home folder, which a mirror may be filling, and which a service may not have.
  package init?(isDryRun: Bool) {
    let path = BytePath("/var/tmp/p2pcp-\(Accounts.user).sources.1")
    guard let file = try? LinuxHandle.workingFolder.open(path, isDryRun ? .update : .updateOrCreate(mode: 0o600)),
      let status = try? file.status(), status.kind == .file, status.owner == Accounts.user, status.links == 1
    else { return nil }
    self.init(in: file, isDryRun: isDryRun)
  }

  package func begin(_ run: Run, at now: Timestamp = .now) -> Record {
    let takeover = self[run.place].map { $0.0 == run.source.low ? $0.1 : now.sinceEpoch } ?? 0
    self[run.place] = (run.source.low, takeover)
    return Record(
      takeover: Timestamp(sinceEpoch: takeover),
      lastCompleteRun: (self[run.key] ?? self[run.firstKey]).map {
        Timestamp(sinceEpoch: min($0, $1))..<Timestamp(sinceEpoch: $1)
      })
  }

  package func complete(_ run: Run, start: Timestamp, end: Timestamp = .now) {
    self[run.key] = (start.sinceEpoch, end.sinceEpoch)
    if self[run.firstKey] == nil { self[run.firstKey] = (start.sinceEpoch, end.sinceEpoch) }
  }

  private subscript(key: Checksum) -> (UInt64, UInt64)? {
    get {
      var slot: [UInt64] = [0, 0, 0]
      _ = try? slot.withUnsafeMutableBytes { try file.read(into: $0, at: Self.offset(of: key)) }
      return slot[0].littleEndian == key.low ? (slot[1].littleEndian, slot[2].littleEndian) : nil
    }
    nonmutating set {
      guard !isDryRun, let (first, second) = newValue else { return }
      try? [key.low, first, second].map(\.littleEndian).withUnsafeBytes { try file.write($0, at: Self.offset(of: key)) }
    }
  }

  private static func offset(of key: Checksum) -> UInt64 { key.high % slots * UInt64(slotSize) }
}

extension Timestamp {
  fileprivate init(sinceEpoch nanoseconds: UInt64) {
    self.init(seconds: Int64(nanoseconds / 1_000_000_000), nanoseconds: UInt32(nanoseconds % 1_000_000_000))
  }

  fileprivate var sinceEpoch: UInt64 { UInt64(clamping: seconds) &* 1_000_000_000 &+ UInt64(nanoseconds) }
}
