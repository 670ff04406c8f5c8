/// Follows the link, chunk by chunk, so that neither it nor the processor is left waiting for the other.
///
/// The socket's queue lies between the two, and the level moves only when that runs empty or full. Where the best
/// level lies between two rungs, the queue swings and both are used in turn.
package struct LevelChooser: Sendable {
  /// What a stream found when it had a chunk ready.
  package enum Queue: Sendable {
    case empty
    case filled
    case full
    /// Full because the receiver cannot keep up. More compression would only give it more to do.
    case refused
  }

  /// Each rung costs up to twice the one below. Nil is no compression.
  private static let ladder: [Int?] = [nil, -5, -1, 1, 3, 5, 6, 7, 9]
  /// The cheapest rung with entropy coding, below which base64 and hex look incompressible.
  private static let probingRung = 3.0
  /// One level per 20 ms, not per chunk: a new connection drains the socket at once, which would look like a CPU limit.
  private static let timePerRung = Duration.milliseconds(20)

  private var position = probingRung

  package init() {}

  package var level: Int? { Self.ladder[Int(position.rounded())] }

  /// Notes one chunk, and how long its stream took over it. Each of the streams has an equal say.
  package mutating func note(_ queue: Queue, for duration: Duration, shrank: Bool, streams: Int) {
    let step = min(duration / Self.timePerRung, 2) / Double(max(streams, 1))
    switch queue {
    case .empty, .refused:
      position = max(position - step, 0)
    case .full where shrank:
      position = min(position + step, Double(Self.ladder.count - 1))
    case .full:
      // Data that does not shrink is cheap at any level, and says nothing about what a higher one would cost.
      position = max(position, min(position + step, Self.probingRung))
    case .filled:
      // Plain chunks fill a queue several times as fast as the next rung's, so this does not wait until it is full.
      if level == nil { position += step }
    }
  }
}
