import P2PSystem
import TestSupport
import Testing

extension Faults.Endurance {
  /// Every third round is slowed down to span a few checkpoints.
  private func send(_ sample: Sample, round: Int, to address: String) -> Command {
    site.send([Sample.name, "-v"] + (round % 3 == 2 ? ["--limit", String(sample.size)] : []), to: address)
  }

  /// How long each kind of round takes when nothing goes wrong.
  private func durations(of sample: inout Sample, using random: inout SeededGenerator) async throws -> [Duration] {
    let receiver = try await site.receiver()
    try sample.resetInbox(outdating: 4, using: &random)
    let start = Instant.now
    try await send(sample, round: 0, to: receiver.address).run().expect(0)
    let duration = Instant.now - start
    try await receiver.process.killAndWait()
    return [duration, duration, max(duration, .seconds(1))]
  }

  @Test(.bothWays) func killsOfEitherEndLeaveNoWrongNameAndEveryRerunFinishes() async throws {
    var random = SeededGenerator(seed: 9)
    var sample = try Sample(in: site, smallFiles: count(60, inSoak: 300), largeFiles: 3)
    var durations = try await durations(of: &sample, using: &random)
    var receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    var (senderKills, receiverKills, round) = (0, 0, 0)
    var isDone: Bool { senderKills + receiverKills >= count(8, inSoak: 200) }

    while !isDone {
      round += 1
      try sample.resetInbox(outdating: 4, using: &random)
      var sender = try await send(sample, round: round, to: relay.address).start()
      for _ in 1...3 where !isDone {
        // Until it has been admitted, a sender takes a missing receiver for a mistake.
        let toDialler: Relay.Direction = BothWays.isFetching ? .toReceiver : .toSender
        let before = relay.bytes(toDialler)
        try await waitUntil("the start: \(sender.errors)") {
          relay.bytes(toDialler) > before + 1200 || !sender.isRunning
        }
        try await Task.sleep(for: durations[round % 3] * Double.random(in: 0..<0.8, using: &random))
        guard sender.isRunning else {
          // The machine may have been busier when this was measured, and no kill would ever come in time.
          durations[round % 3] /= 2
          break
        }
        if random.chance(0.5) {
          if try await sender.killAndWait().status < 0 { senderKills += 1 }
          try audit(sample, "after a kill of the sender in round \(round)")
          sender = try await send(sample, round: round, to: relay.address).start()
        } else {
          relay.redirect(to: 0)
          try await receiver.process.killAndWait()
          receiverKills += 1
          try audit(sample, "after a kill of the receiver in round \(round)")
          receiver = try await site.receiver()
          relay.redirect(to: receiver.port)
        }
      }
      try await sender.finish().expect(0)
      try #require(try audit(sample, "at the end of round \(round)") == sample.paths)
      try await site.waitUntilTidy()
    }
    report(
      "\(senderKills) kills of the sender and \(receiverKills) of the receiver in \(round) transfers; all finished")
  }

  @Test(.needsMounts) func powerCutsLoseNoAcknowledgedFileAndLeaveNoWrongName() async throws {
    var random = SeededGenerator(seed: 11)
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(size: "256M")
    var sample = try Sample(in: site, smallFiles: count(60, inSoak: 300), largeFiles: 3)
    let durations = try await durations(of: &sample, using: &random)
    var (acknowledgedFiles, earlyCuts) = (0, 0)
    let cuts = count(4, inSoak: 20)

    for round in 1...cuts {
      try sample.resetInbox(outdating: 4, using: &random)
      try await mounts.shell("sync -f disk")
      let receiver = try await site.receiver()
      let sender = try await send(sample, round: round, to: receiver.address).start()
      switch round % 4 {
      case 0: try await sender.finish().expect(0)
      case 1: try await sender.waitForLine(containing: "\"transferred\"")
      default: try await Task.sleep(for: durations[round % 3] * Double.random(in: 0..<1, using: &random))
      }
      try await mounts.cutPower()
      // The sender runs to its end, so that whatever the receiver says after the cut is held against it too.
      let outcome = try await sender.finish()
      try await receiver.process.killAndWait()
      try await mounts.restorePower()

      let acknowledged = outcome.status == 0 ? sample.paths : sample.paths.intersection(outcome.paths("transferred"))
      try #require(try acknowledged.subtracting(audit(sample, "after cut \(round)")) == [])
      acknowledgedFiles += acknowledged.count
      if outcome.status != 0 { earlyCuts += 1 }

      let next = try await site.receiver()
      try await site.send([Sample.name], to: next.address).run().expect(0)
      try await next.process.killAndWait()
      try #require(try audit(sample, "after the rerun of round \(round)") == sample.paths)
      try #require(!site.files.exists("inbox/.p2pcp"))
    }
    report("\(cuts) power cuts, \(earlyCuts) of them before exit 0; all \(acknowledgedFiles) acknowledged files whole")
  }
}
