import P2PSystem
import P2PWire
import TestSupport
import Testing

@testable import P2PExchange

struct LifecycleTests {
  private var lifecycle = Lifecycle(timeout: .seconds(10), now: .at(0))

  private func backlog(frames: UInt64 = 0, chunks: UInt64? = nil) -> Lifecycle.Backlog {
    Lifecycle.Backlog(frames: (frames, true), chunks: (chunks ?? 0, chunks != nil), hasEssentials: true)
  }

  @Test mutating func closingEndsAgainstAPeerThatIsHeardAndAcknowledgesNothing() {
    lifecycle.beginClosing(isPlain: true, backlog(), at: .at(0))
    let verdicts = [(4.0, 0), (8, 1), (17, 1), (19, 1)].map { (now: Double, acknowledged: UInt64) in
      lifecycle.noteContact(at: .at(now))
      return lifecycle.check(backlog(frames: acknowledged), at: .at(now))
    }
    #expect(verdicts == [.carryOn, .carryOn, .carryOn, .abandon])
  }

  @Test mutating func connectionsThatDeliverNothingGetSmallerSegmentsAndThenEndTheSession() {
    var (segments, deadlines): ([Int?], [Instant?]) = ([], [])
    for now: Double in [5, 10, 15] {
      lifecycle.noteContact(at: .at(now))
      deadlines.append(lifecycle.connectionLost(backlog(frames: UInt64(now), chunks: 7), at: .at(now)))
      segments.append(lifecycle.largestSegment)
      lifecycle.reconnected(at: .at(now))
    }
    #expect(segments == [nil, 1200, 536] && deadlines == [.at(15), .at(20), nil])
    #expect(lifecycle.isStalled && lifecycle.phase == .closed)
  }

  @Test mutating func lossesBetweenWhichChunksArriveAreNoStall() {
    for count: UInt64 in 0..<20 { lifecycle.noteSetback(backlog(chunks: count), at: .at(5 * Double(count))) }
    #expect(!lifecycle.isStalled && lifecycle.largestSegment == nil)
  }

  @Test func anOfferThatCrossesTheGoodbyeIsNeverHandedOut() throws {
    let exchange = SessionCore()
    exchange.sayGoodbye(nil)
    try exchange.handle(.toReceiver(0, .offer(Proposal(kind: .files, names: []))))
    #expect(exchange.incoming.nextOffer() == nil && exchange.transfers.isEmpty)
  }
}
