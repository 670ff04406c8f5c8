/// One attempt at one file, as the receiver sees it. It alone decides when a file may get its name.
///
/// Every thread that touches the file's bytes holds it meanwhile, and nothing follows until the last has let go. So no
/// late write can reach a file that has been published, or the next attempt at it.
package struct FileReceiveState: Sendable {
  package enum Step: Equatable, Sendable {
    case askForCommit
    /// The source grew while it was read. The copy is right only if it has this digest.
    case verify(Digest)
    case publish
    case giveUp(Outcome)
    case startOver(Attempt, FileInfo)
  }

  private enum Phase: Equatable {
    case gathering, awaitingCommit, verifying, over
    case due(Step)
  }

  package let attempt: Attempt
  package let size: UInt64
  private var missing = RangeSet()
  private var holders = 1
  private var phase = Phase.gathering

  /// Far more gaps than lost streams and a damaged manifest can leave.
  private static let mostGaps = 1 << 16

  /// Starts held, by whoever plans the file.
  package init(_ attempt: Attempt, size: UInt64) { (self.attempt, self.size) = (attempt, size) }

  /// Whether work on this attempt can still be of use.
  package var isWanted: Bool {
    switch phase {
    case .over, .due(.giveUp), .due(.startOver): false
    default: true
    }
  }

  package var isOver: Bool { phase == .over }

  package func has(_ range: Range<UInt64>) -> Bool { !missing.ranges.contains { $0.overlaps(range) } }

  package mutating func hold() { holders += 1 }
  package mutating func release() { holders -= 1 }

  /// Only while it is held.
  package mutating func need(_ range: Range<UInt64>) { missing.insert(range) }

  /// Returns how many of the extent's bytes are news. If any are, the caller holds the file, and must write them.
  package mutating func claim(_ extent: Extent) throws(Fault) -> UInt64 {
    guard extent.attempt == attempt, phase == .gathering else { return 0 }
    try demand(extent.range.upperBound <= size, else: "data lies past the end of its file")
    try demand(extent.kind != .sealed || extent.range == 0..<size, else: "a part of a file is sealed")
    try demand(missing.ranges.count < Self.mostGaps, else: "a file arrives in too many pieces")
    let news = missing.remove(extent.range)
    guard news > 0 else { return 0 }
    holders += 1
    if extent.kind == .sealed, news == size { phase = .due(.publish) }
    return news
  }

  package mutating func commit(digest: Digest?) throws(Fault) {
    guard isWanted else { return }
    try demand(phase == .awaitingCommit, else: "a file is committed before it has arrived")
    phase = .due(digest.map(Step.verify) ?? .publish)
  }

  /// The contents are known to be right without a commit: by a digest, or because there are none.
  package mutating func approve() { if isWanted { phase = .due(.publish) } }

  package mutating func giveUp(_ outcome: Outcome) {
    if case .due(.giveUp) = phase { return }
    if !isOver { phase = .due(.giveUp(outcome)) }
  }

  package mutating func revise(_ next: Attempt, _ info: FileInfo) throws(Fault) {
    try demand(next.number > attempt.number && next.number < Limits.attempts, else: "a file is revised too often")
    if case .due(.giveUp) = phase { return }
    if !isOver { phase = .due(.startOver(next, info)) }
  }

  /// What must happen now, if anything. Each step is given once.
  package mutating func nextStep() -> Step? {
    guard holders == 0 else { return nil }
    switch phase {
    case .gathering where missing.isEmpty:
      phase = .awaitingCommit
      return .askForCommit
    case .due(let step):
      if case .verify = step { phase = .verifying } else { phase = .over }
      return step
    default:
      return nil
    }
  }
}
