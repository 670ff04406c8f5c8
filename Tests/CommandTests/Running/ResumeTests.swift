import Glibc
import TestSupport
import Testing

@Suite(.takesTurns) struct ResumeTests {
  let site: Site
  let bytes = noise(8.mebibytes)

  init() throws {
    site = try Site()
    try site.files.write("image", bytes)
  }

  /// A sender that is stuck halfway, with some of its file safe at the receiver.
  private func stuckSender(through relay: Relay) async throws -> (sender: Child, kept: Int) {
    relay.stall(afterBytes: 5.mebibytes)
    let sender = try await site.send(["image", "--chunk-size", "64K"], to: relay.address).start()
    return (sender, try await site.waitForKeptBytes(atLeast: 2.mebibytes))
  }

  private func expectRerun(to receiver: Receiver, spares kept: Int) async throws {
    #expect(!site.files.exists("inbox/image"))
    let relay = try Relay(to: receiver.port)
    let summary = try await site.send(["image"], to: relay.address).run().expect(0).summary()
    try site.expectCopy(of: "image")
    #expect(try summary.count("resumed_bytes") >= kept)
    #expect(relay.bytes < bytes.count - kept + 512.kibibytes)
    try await waitUntil("the unfinished files to go") { (try? site.inbox()) == ["image"] }
  }

  @Test(arguments: [SIGINT, SIGKILL]) func anInterruptedFileHoldsNoRoomForWhatHasNotCome(signal: Int32) async throws {
    try site.files.write("image", noise(32.mebibytes))
    let receiver = try await site.receiver(["--once"])
    let relay = try Relay(to: receiver.port)
    let (sender, _) = try await stuckSender(through: relay)
    receiver.process.signal(signal)
    _ = try await receiver.process.finish()
    try await sender.killAndWait()
    try site.write("other")
    if signal == SIGKILL { try await site.transfer(["other"]).expect(0) }
    let size = try await site.shell("du -sm inbox | cut -f1 | tr -d '\\n'")
    #expect(try (2...10).contains(#require(Int(size))))
  }

  @Test(.bothWays) func aSparseFileResumesWithThousandsOfRuns() async throws {
    let file = try site.files.open().open("image", .update)
    try file.resize(to: 0)
    for run in 0..<2048 { try file.write(Array(bytes[run * 4096..<(run + 1) * 4096]), at: UInt64(run) << 14) }
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    relay.stall(afterBytes: 7.mebibytes)
    let sender = try await site.send(["image", "--chunk-size", "64K"], to: relay.address).start()
    let kept = try await site.waitForKeptBytes(atLeast: 6.mebibytes)
    sender.kill()
    relay.reset()
    try await expectRerun(to: receiver, spares: kept)
  }

  @Test(.bothWays, arguments: [(SIGKILL, -9), (SIGINT, 130), (SIGTERM, 143)])
  func aStoppedSenderResumes(signal: Int32, code: Int) async throws {
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    let (sender, kept) = try await stuckSender(through: relay)
    sender.signal(signal)
    let outcome = try await sender.finish().expect(code)
    #expect(signal == SIGKILL || outcome.errors.contains("resume"))
    relay.reset()
    try await expectRerun(to: receiver, spares: kept)
  }

  @Test(.bothWays, arguments: [(SIGKILL, -9), (SIGTERM, 143)])
  func aRerunResumesAfterBothEndsHaveGone(signal: Int32, code: Int) async throws {
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    let (sender, kept) = try await stuckSender(through: relay)
    receiver.process.signal(signal)
    try await receiver.process.finish().expect(code)
    sender.kill()
    try await expectRerun(to: site.receiver(), spares: kept)
  }

  @Test(.bothWays) func aSenderCarriesOnWithAReceiverThatWasStartedAgain() async throws {
    let first = try await site.receiver()
    let relay = try Relay(to: first.port)
    let (sender, kept) = try await stuckSender(through: relay)
    let second = try await site.receiver()
    relay.redirect(to: second.port)
    first.process.kill()
    try await first.process.finish()
    relay.reset()
    relay.resume()
    let outcome = try await sender.finish().expect(0)
    try site.expectCopy(of: "image")
    #expect(try outcome.summary().count("resumed_bytes") >= kept)
    #expect(outcome.events("reconnecting").first?.text("reason") != nil)
  }

  @Test(.bothWays) func aReceiverForOneTransferWaitsForTheRerun() async throws {
    let receiver = try await site.receiver(["--once"])
    let relay = try Relay(to: receiver.port)
    let (sender, kept) = try await stuckSender(through: relay)
    sender.kill()
    relay.reset()
    try await expectRerun(to: receiver, spares: kept)
    try await receiver.process.finish().expect(0)
  }

  @Test(.bothWays) func aReceiverForOneTransferGivesUpOnALostSenderAndItsPartialCanBeDiscarded() async throws {
    let receiver = try await site.receiver(["--once", "--timeout", "3"])
    let relay = try Relay(to: receiver.port)
    try await stuckSender(through: relay).sender.kill()
    relay.reset()
    try await receiver.process.finish().expect(5)
    try await site.p2pcp(["partials", "--dir", "inbox"]).run().expect(0, saying: "image")
    try await site.p2pcp(["partials", "--dir", "inbox", "--discard"]).check()
    #expect(try site.inbox() == [])
  }

  @Test(.bothWays) func aFileWithItsEndButNotItsMiddleGetsNoFinalName() async throws {
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    relay.throttle(bytesPerSecond: 8.mebibytes)
    // One stream keeps its chunks, and too little passes on the others to make up for them.
    relay.stall { [size = bytes.count] in $0.total >= size || $0.connection == 1 && $0.offset > 16.kibibytes }
    let sender = try await site.send(["image", "--streams", "3", "--chunk-size", "64K"], to: relay.address).start()
    try await waitUntil("the last chunk") {
      try await Task.sleep(for: .milliseconds(100))
      return (try? Tree(site.files["inbox"]))?.items.values.contains { $0.contents.suffix(99) == bytes.suffix(99) }
        == true
    }
    let kept = try await site.waitForKeptBytes(atLeast: 4.mebibytes)
    sender.kill()
    relay.reset()
    try await expectRerun(to: receiver, spares: kept)
  }
}
