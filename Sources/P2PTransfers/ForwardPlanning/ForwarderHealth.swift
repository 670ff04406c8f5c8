import P2PSystem

/// A receiver's number among those of one `ForwardPlanner`.
package typealias MemberID = Int

/// What a receiver is trusted with. Trouble lowers that, and time restores it: most trouble passes, and a receiver that
/// stayed out for good would cost the sender a whole copy of a long transfer.
struct ForwarderHealth: Sendable {
  enum Role {
    case forwarder
    /// Takes pieces, and passes none on.
    case leaf
    /// Too slow for the others to wait for. It is served as if it were the only peer.
    case aside
  }

  private(set) var role = Role.forwarder
  /// Its session is silent. That needs no pardon: it is over when the session is heard again.
  var isAway = false
  var hasLeft = false
  private var hasAltered = false
  /// The neighbours that have failed it, and those that it has failed.
  private var unusable: Set<MemberID> = []
  private var accusers: Set<MemberID> = []
  private var pardon = Instant.never
  private var penalty = Duration.seconds(10)
  /// While it is aside: the start of the time over which its speed is measured.
  private var trial: (start: Instant, bytesMoved: UInt64)?
  private var trialTime = Duration.seconds(1)

  /// After so many neighbours the fault is more likely its own. This also bounds what a liar can do to others.
  private static let mostUnusable = 4
  private static let longestPenalty = Duration.seconds(600)

  var takesPieces: Bool { role != .aside && !isAway && !hasLeft }
  var forwards: Bool { role == .forwarder && takesPieces && !hasAltered }
  var isCutOff: Bool { unusable.count >= Self.mostUnusable }

  func canFetch(from source: MemberID) -> Bool { unusable.isEmpty || !isCutOff && !unusable.contains(source) }

  mutating func makeLeaf(at now: Instant) { (role, pardon) = (.leaf, now + penalty) }
  mutating func setAside() { role = .aside }

  mutating func avoid(_ source: MemberID, at now: Instant) {
    unusable.insert(source)
    pardon = min(pardon, now + penalty)
  }

  /// One complaint may be the fault of whoever makes it.
  mutating func noteComplaint(by taker: MemberID, at now: Instant) {
    accusers.insert(taker)
    pardon = min(pardon, now + penalty)
    if accusers.count > 1, role == .forwarder { makeLeaf(at: now) }
  }

  /// Returns true the first time.
  mutating func noteAlteration() -> Bool { hasAltered.turnOn() }

  /// A member that is aside returns once it is fast enough on its own, and any other is pardoned when its time is up.
  /// Either doubles the next wait, so that lasting trouble costs ever less.
  mutating func reconsider(bytesMoved: UInt64, speedNeeded: Double, at now: Instant) {
    if role == .aside {
      let (start, bytesBefore) = trial ?? (now, bytesMoved)
      guard now - start >= trialTime else { return trial = (start, bytesBefore) }
      trial = nil
      guard Double(bytesMoved) - Double(bytesBefore) > speedNeeded * ((now - start) / .seconds(1)) else { return }
      trialTime = min(trialTime * 2, Self.longestPenalty)
      makeLeaf(at: now)
    } else if now >= pardon {
      (role, unusable, accusers, pardon) = (.forwarder, [], [], .never)
      penalty = min(penalty * 2, Self.longestPenalty)
    }
  }
}
