import P2PSystem
import P2PWire
import Testing

@testable import P2PExchange

/// What all sessions of a process share.
struct SharingTests {
  @Test func anOverdueLoanHoldsUpNobody() async throws {
    let pool = Pool(overdueAfter: .milliseconds(50)) { 7 }
    #expect(try await offload("borrow") { pool.borrow(oneOf: 1) { one in pool.borrow(oneOf: 1) { $0 + one } } } == 14)
  }

  @Test func onlyThoseOverTheirGuaranteeAnswerForTheTotal() {
    let gauge = MemoryGauge(limit: 100, guaranteed: 10)
    let modest = MemoryGauge.Reading(gauge)
    do {
      let (first, second) = (MemoryGauge.Reading(gauge), MemoryGauge.Reading(gauge))
      #expect(!first.isExcessive(holding: 60))
      #expect(second.isExcessive(holding: 60))
      #expect(!modest.isExcessive(holding: 10))
      withExtendedLifetime((first, second)) {}
    }
    #expect(!modest.isExcessive(holding: 100))
  }

  @Test func aThreadThatIsStuckForAnEndedTransferIsReplacedOnce() async throws {
    let (transfer, chunks) = (Transfer(id: 0, end: .receiver, control: ControlQueue {}), Locked<[UInt64]>([]))
    let timer = ActivityTimer { chunk in chunks.withLock { $0.append(chunk) } }
    timer.assign(to: transfer, chunk: 5)
    timer.begin(.disk)
    try await Task.sleep(for: .milliseconds(1100))
    timer.replaceIfStuck()
    #expect(!timer.isReplaced)
    transfer.fail(Fault(.lost, "stalled"))
    for _ in 0..<2 { timer.replaceIfStuck() }
    #expect(timer.isReplaced && chunks.value == [5])
  }
}
