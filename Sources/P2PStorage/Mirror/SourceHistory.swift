import P2PCodec
import P2PSystem
import P2PWire

/// Remembers which source each copy has last come from, and when. Change times cannot tell that a source has given way
/// to an older one, as when a release is rolled back.
///
/// It keeps these in a `SlotCache`, with times in nanoseconds since 1970:
///
///     place             source  takeover
///     run               start   end         (when it was last complete)
///     place and source  start   end         (of the first complete run, for one with a new selection)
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
    /// When it was last complete with this selection.
    let lastEnd: Timestamp?
    /// The start of that run, or else of the first complete one with any selection.
    package let lastStart: Timestamp?

    /// Whether a copy that was made or compared at this time may be another source's.
    package func mayBeAnothers(since time: Timestamp) -> Bool { time < takeover && time >= lastEnd ?? time }
  }

  private let cache: SlotCache

  package init(in cache: SlotCache) { self.cache = cache }

  package func begin(_ run: Run, at now: Timestamp = .now) -> Record {
    let takeover = cache[run.place].map { $0.0 == run.source.low ? $0.1 : now.sinceEpoch } ?? 0
    cache[run.place] = (run.source.low, takeover)
    let last = cache[run.key]
    return Record(
      takeover: Timestamp(sinceEpoch: takeover), lastEnd: last.map { Timestamp(sinceEpoch: $1) },
      lastStart: (last ?? cache[run.firstKey]).map { Timestamp(sinceEpoch: min($0, $1)) })
  }

  package func complete(_ run: Run, start: Timestamp, end: Timestamp = .now) {
    cache[run.key] = (start.sinceEpoch, end.sinceEpoch)
    if cache[run.firstKey] == nil { cache[run.firstKey] = (start.sinceEpoch, end.sinceEpoch) }
  }
}

extension Timestamp {
  fileprivate init(sinceEpoch nanoseconds: UInt64) {
    self.init(seconds: Int64(nanoseconds / 1_000_000_000), nanoseconds: UInt32(nanoseconds % 1_000_000_000))
  }

  fileprivate var sinceEpoch: UInt64 { UInt64(clamping: seconds) &* 1_000_000_000 &+ UInt64(nanoseconds) }
}
