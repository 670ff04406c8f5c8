import P2PSystem
import P2PWire
import TestSupport
import Testing

@testable import P2PExchange

struct BestEffortChannelTests {
  private let channel = BestEffortChannel {}
  private var clock = PeerClock(start: .at(0))

  init() { clock.note(reading: .seconds(50), stamp: nil, at: .at(0)) }

  @Test func theRoundTripLeavesOutTheTimeThatThePeerHasWaited() {
    var (near, far) = (PeerClock(start: .at(0)), PeerClock(start: .at(-77)))
    func pass(_ frame: Transient, to clock: inout PeerClock, at time: Instant) {
      if case .clock(let reading, let stamp) = frame { clock.note(reading: reading, stamp: stamp, at: time) }
    }
    pass(near.frame(at: .at(1)), to: &far, at: .at(1.25))
    pass(far.frame(at: .at(2)), to: &near, at: .at(2.125))
    #expect(near.roundTrip == .milliseconds(375) && far.roundTrip == nil)
    let stamp = far.stamp(at: .at(3)) ?? .zero
    #expect(near.isFresh(stamp, at: .at(3.5)) && !near.isFresh(stamp, at: .at(3.75)))
  }

  @Test func aMessageThatHasWaitedForANewConnectionIsDropped() {
    let (channel, start) = (BestEffortChannel {}, Instant.now)
    let now = start + .seconds(2)
    var clock = PeerClock(start: now)
    clock.note(reading: .zero, stamp: nil, at: now)
    channel.send([1], at: start)
    channel.send([2], at: now)
    #expect(channel.takeDue(at: now, by: clock) == [.message(stamp: .zero, [2])])
  }

  @Test func aValueIsRepeatedUntilTheLatestIsTaken() {
    #expect(channel.send([1], key: [7]) && channel.takeDue(at: .at(0), by: clock).count == 1)
    #expect(channel.send([2], key: [7]) && channel.send([3], key: [7]))
    channel.noteTaken(serial: 1, key: [7])
    #expect(channel.takeDue(at: .at(0), by: clock) == [.value(stamp: .seconds(50), serial: 3, key: [7], [3])])
    #expect(channel.takeDue(at: .at(0.05), by: clock) == [] && channel.takeDue(at: .at(1), by: clock).count == 1)
    channel.noteTaken(serial: 3, key: [7])
    #expect(channel.nextRepeat == .never)
  }

  @Test func anOlderValueNeverFollowsANewerOne() {
    for serial: UInt8 in [2, 5, 4] { #expect(channel.deliver([serial], key: [7], serial: UInt64(serial))) }
    #expect(channel.next()?.bytes == [5])
    #expect(channel.deliver([5], key: [7], serial: 5) && channel.next() == nil)
  }

  @Test func everyStoreIsBounded() {
    for number in UInt8(0)..<100 {
      channel.send([UInt8](repeating: number, count: 60_000), at: .at(0))
      channel.deliver([UInt8](repeating: number, count: 60_000), at: .at(0))
    }
    #expect(channel.takeDue(at: .at(0), by: clock).count == 4 && channel.next()?.bytes.first == 96)
    let keys = (0..<2000).map { Array("\($0)".utf8) }
    #expect(keys.count { channel.send([], key: $0) } == Limits.waitingValues)
    #expect(keys.count { channel.deliver([UInt8](repeating: 0, count: 65_536), key: $0, serial: 1) } == 16)
  }
}
