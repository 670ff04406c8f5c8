import P2PSystem
import P2PWire

/// Follows the link: more compression while the streams wait for it, less while it waits for them.
package struct LevelChooser: Sendable {
  /// Each rung costs up to twice the one below. Nil is no compression.
  private static let ladder: [Int?] = [nil, -5, -1, 1, 3, 5, 6, 7, 9]
  package static let highestLevel = 9
  /// The cheapest rung with entropy coding, below which base64 and hex look incompressible.
  private static let probingRung = 3

  private var rung = probingRung
  private var load = Load()
  private var chunks = 0
  private var anyShrank = false
  private var start: Seconds?

  package init() {}

  package var level: Int? { Self.ladder[rung] }

  /// Notes one chunk and how its stream spent the time since its last. `workers` can compress at once.
  package mutating func note(_ time: Load, shrank: Bool, workers: Int, receiverIsBusy: Bool, now: Seconds) {
    load += time
    chunks += 1
    anyShrank = anyShrank || shrank
    let elapsed = now - (start ?? now - time.total)
    start = now - elapsed
    guard elapsed > 0.03, chunks > workers else { return }

    let waiting = load.share(.link, .rateLimit)
    let working = (load[.processor] + load[.disk]) / (elapsed * Double(workers))
    if receiverIsBusy || waiting < 0.1 {
      rung = max(rung - (waiting < 0.02 && rung <= Self.probingRung ? 2 : 1), 0)
    } else if !anyShrank, rung >= Self.probingRung {
      // Data that does not shrink is cheap at any level, and says nothing about what a higher one would cost.
    } else if working < 0.55 {
      rung = min(rung + 1, Self.ladder.count - 1)
    }
    (load, chunks, anyShrank, start) = (Load(), 0, false, now)
  }
}
