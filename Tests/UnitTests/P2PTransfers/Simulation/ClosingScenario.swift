import P2PSystem
import P2PWire

@testable import P2PExchange

/// One end sends messages and says goodbye, over control connections that break. Both must end, with none lost.
final class ClosingScenario {
  private let scheduler: Scheduler
  private let control: SimulatedControl

  init(_ scheduler: Scheduler) { (self.scheduler, control) = (scheduler, SimulatedControl(scheduler)) }

  func play() throws {
    let dice = scheduler.dice
    let (speaker, hearer) = dice.chance(0.5) ? (control.dialler, control.listener) : (control.listener, control.dialler)
    let messages = (0..<dice.magnitude(upTo: 40)).map { [UInt8($0)] + dice.bytes(dice.magnitude(upTo: 2000)) }
    var (unsent, heard, accidents) = (messages[...], [[UInt8]](), dice.pick([0, 3, 8]))
    control.breaks = {
      guard accidents > 0, dice.chance(0.15) else { return false }
      accidents -= 1
      return true
    }
    for (role, step) in control.steps { scheduler.add(role, for: self, step: step) }
    scheduler.add("speak", for: self) {
      guard speaker.ending.result == nil else { return false }
      if let message = unsent.popFirst() { return speaker.messages.send(message) }
      speaker.sayGoodbye(nil)
      return true
    }
    // An end whose peer has gone without a word waits out its timeout.
    scheduler.add("wait", for: self) { [scheduler] in
      let phases = [speaker, hearer].map { $0.lifecycle.withLock(\.phase) }
      return phases.contains(.closed) && phases.contains(.reconnecting) && scheduler.skip(.seconds(10))
    }
    try scheduler.run { [speaker, hearer].allSatisfy { $0.lifecycle.withLock(\.phase) == .closed } }
    while let message = hearer.messages.next() { heard.append(message) }
    scheduler.expect(heard == messages, "\(heard.count) of \(messages.count) messages, or not in order")
    scheduler.expect(hearer.fault?.code != .protocolViolation, "the session broke")
    try scheduler.verdict()
  }
}
