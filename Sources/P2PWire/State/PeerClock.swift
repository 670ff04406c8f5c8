import P2PSystem

/// Estimates the peer's clock from the readings that it sends. The estimate lags by the delay of the way here.
///
/// So a frame that bears the estimate as its stamp is, when it arrives, behind the peer's clock by a round trip and by
/// whatever time it has spent in queues. The two clocks need not agree, and drift does not add up.
package struct PeerClock: Sendable {
  private let start: Instant
  /// By how much the peer's last readings were ahead of this clock, and how far behind the stamps beside them were.
  private var leads: [Duration] = []
  private var roundTrips: [Duration] = []

  /// The best of so many counts, since a thread that wakes late only ever adds to a delay.
  private static let samples = 3
  /// How long a best-effort message may have waited, besides the round trip.
  package static let freshness = Duration.milliseconds(500)

  package init(start: Instant) { self.start = start }

  package var roundTrip: Duration? { roundTrips.min() }

  package func frame(at now: Instant) -> Transient { .clock(reading: now - start, stamp: stamp(at: now)) }

  /// Nil until the peer has sent a reading.
  package func stamp(at time: Instant) -> Duration? { leads.max().map { time - start + $0 } }

  package func isFresh(_ stamp: Duration, at now: Instant) -> Bool {
    now - start - stamp <= Self.freshness + (roundTrip ?? .zero)
  }

  package mutating func note(reading: Duration, stamp: Duration?, at now: Instant) {
    leads = leads.suffix(Self.samples - 1) + [reading - (now - start)]
    guard let stamp, now - start > stamp else { return }
    roundTrips = roundTrips.suffix(Self.samples - 1) + [now - start - stamp]
  }
}
