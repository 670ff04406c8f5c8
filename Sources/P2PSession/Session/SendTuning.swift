import P2PCodec
import P2PExchange
import P2PSystem
import P2PWire

/// What a session's sending streams share: the user's settings, and what is chosen in place of those left open.
final class SendTuning: Sendable {
  private struct State {
    var chooser = LevelChooser()
    var streams: Int
    var receiverIsBusy = false
    var hasLeftTunnel = false
    var streamsOverdue = Instant.never
  }

  private let chosen: Locked<(settings: SessionSettings, rateLimiter: RateLimiter?)>
  private let state: Locked<State>

  /// From here on a path is long: a loss or a slow start costs many round trips, which more streams divide.
  static let longPath = Duration.milliseconds(5)

  init(_ settings: SessionSettings, roundTrip: Duration) {
    let rateLimiter = settings.bytesPerSecond.map(RateLimiter.init)
    chosen = Locked((settings, rateLimiter))
    state = Locked(State(streams: Self.streams(for: settings, roundTrip: roundTrip)))
  }

  private static func streams(for settings: SessionSettings, roundTrip: Duration) -> Int {
    // A stream is a thread that reads, compresses and encrypts, so a short path wants one for each core.
    let automatic = roundTrip > longPath ? 8 : min(max(MemoryBudget.shared.cores, 2), 8)
    return settings.transport.streams ?? (settings.bytesPerSecond == nil ? automatic : min(automatic, 4))
  }

  var isInTunnel: Bool { if case .tunnel = settings.transport { true } else { false } }

  /// For a session that has moved from loopback to a real link.
  func leaveTunnel(roundTrip: Duration) {
    state.withLock { $0.hasLeftTunnel = true }
    guard isInTunnel else { return }
    chosen.withLock { $0.settings.transport = .direct(streams: $0.settings.shortcuts?.streams) }
    let streams = Self.streams(for: settings, roundTrip: roundTrip)
    state.withLock { $0.streams = streams }
  }

  var rateLimiter: RateLimiter? { chosen.withLock(\.rateLimiter) }
  private var settings: SessionSettings { chosen.withLock(\.settings) }

  /// A reader decides what this end has left open, and may lower the rate.
  func adopt(_ wishes: TuningWishes) {
    let isOutdated = wishes.streams == 0 && state.withLock(\.hasLeftTunnel)
    let settings = chosen.withLock { chosen in
      if case .direct(streams: nil) = chosen.settings.transport, !isOutdated {
        chosen.settings.transport = .init(streams: wishes.streams)
      }
      chosen.settings.chunkSize = chosen.settings.chunkSize ?? wishes.chunkSize
      if case .automatic = chosen.settings.compression, let level = wishes.level {
        chosen.settings.compression = .fixed(level: level == 0 ? nil : level)
      }
      if let rate = wishes.bytesPerSecond, rate < chosen.settings.bytesPerSecond ?? .max {
        (chosen.settings.bytesPerSecond, chosen.rateLimiter) = (rate, RateLimiter(bytesPerSecond: rate))
      }
      return chosen.settings
    }
    state.withLock {
      $0.streams = settings.transport.streams ?? min($0.streams, settings.bytesPerSecond == nil ? .max : 4)
    }
  }

  var streams: Int { state.withLock(\.streams) }

  var fixedChunkSize: Int? { settings.chunkSize ?? (settings.isInteractive ? Limits.chunkSizes.lowerBound : nil) }

  /// Enough to keep the link fed while the streams make their next chunks. More would leave a slow one a long tail.
  var unsentLimit: Int { settings.isInteractive ? 16 << 10 : max((2 << 20) / max(streams, 2), 64 << 10) }

  /// How much may be under way on the control connection, where messages and heartbeats queue behind it.
  var inlineWindow: Int {
    isInTunnel || state.withLock(\.streamsOverdue) < .now ? Limits.inlineWindow : Limits.inlineChunk
  }

  /// Beside a punched connection, streams come only with the relay's help, and may never.
  func noteControl(_ way: Way) { state.withLock { $0.streamsOverdue = way == .punched ? .now + .seconds(2) : .never } }

  var choosesLevel: Bool { if case .automatic = settings.compression { true } else { false } }

  var level: Int? {
    switch settings.compression {
    case .fixed(let level): level
    case .automatic: state.withLock(\.chooser.level)
    }
  }

  func note(_ queue: LevelChooser.Queue, for duration: Duration, shrank: Bool) {
    state.withLock { state in
      // On a long path the peer's window also fills merely because it has yet to grow.
      let queue = queue == .refused && !state.receiverIsBusy ? .full : queue
      state.chooser.note(queue, for: duration, shrank: shrank, streams: state.streams)
    }
  }

  /// Takes the last interval's measurements of both ends, and of each sending stream's path.
  func note(sender: Load, receiver: Load, paths: [Socket.PathStatus]) {
    let (sent, resent) = paths.reduce((0, 0)) { ($0.0 + $1.segmentsSent, $0.1 + $1.segmentsResent) }
    let isLossy = sent > 2000 && resent * 200 > sent && paths.allSatisfy { $0.leastRoundTrip > Self.longPath }
    state.withLock { state in
      state.receiverIsBusy = receiver.share(.disk, .processor) > 0.6
      if case .direct(streams: nil) = settings.transport, isLossy, sender.share(.link) > 0.5 { state.streams = 16 }
    }
  }
}
