import P2PExchange
import P2PSystem
import P2PWire
import Testing

struct StandstillTests {
  /// A sender of bytes that the test supplies.
  private final class Source: Sending {
    let transfer: Transfer
    let queue = Locked(WorkQueue())
    let awaited = BottleneckKind.source

    init(_ transfer: Transfer) { self.transfer = transfer }

    func supply() { queue.withLock { $0.append(Extent(Attempt(entry: 0), 0..<1000)) } }
    func take(bytes: Int) -> [Extent] { queue.withLock { $0.take(bytes: bytes) { _ in true } } }
    func putBack(_ extents: [Extent]) { queue.withLock { $0.putBack(extents) } }
    func handle(_: ReceiverMessage) {}
    func inOrder() -> any Sending { self }
    func read(_ extents: [Extent], into _: UnsafeMutableRawBufferPointer) -> [Extent] { extents }
  }

  @Test func onlyBytesThatNoStreamTakesAreTimed() throws {
    let core = SessionCore()
    let source = try #require(try core.outgoing.offer(Proposal(kind: .files, names: []), Source.init))
    func standstill(afterSeconds count: Int, isRateLimited: Bool = false) -> Duration {
      for _ in 0..<count { core.outgoing.noteTime(.seconds(1), isRateLimited: isRateLimited) }
      return core.outgoing.standstill
    }
    #expect(standstill(afterSeconds: 100) == .zero)
    source.supply()
    #expect(standstill(afterSeconds: 100, isRateLimited: true) == .zero)
    #expect(standstill(afterSeconds: 100) == .seconds(100))

    let job = try #require(core.outgoing.take(bytes: 600, for: 1))
    #expect(job.extents.map(\.range) == [0..<600] && standstill(afterSeconds: 100) == .zero)
    try core.handle(.received([job.serial]))
    #expect(standstill(afterSeconds: 7) == .seconds(7))
  }
}
