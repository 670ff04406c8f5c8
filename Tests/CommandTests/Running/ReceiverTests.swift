import Glibc
import P2PSystem
import TestSupport
import Testing

/// How the two commands are started, reached and ended.
@Suite(.takesTurns) struct ReceiverTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("file")
  }

  @Test(arguments: [SIGINT, SIGTERM])
  func anIdleReceiverStopsWithSuccess(signal: Int32) async throws {
    let receiver = try await site.receiver()
    try await site.send(["file"], to: receiver.address).run().expect(0)
    try await receiver.process.waitForEvent("summary")
    receiver.process.signal(signal)
    try await receiver.process.finish().expect(0)
  }

  @Test(arguments: [("backup", 0), ("skip", 3)])
  func aReceiverForOneTransferEndsWithItsCode(policy: String, code: Int) async throws {
    try site.write("inbox/file")
    let receiver = try await site.receiver(["--once", "--on-conflict", policy])
    try await site.send(["file"], to: receiver.address).run().expect(code)
    try await receiver.process.finish().expect(code)
  }

  @Test func sendersAreServedWhileAnotherIsStuck() async throws {
    for name in 0...4 { try site.files.write("tree/\(name)", noise(2.mebibytes, seed: UInt64(name))) }
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    relay.stall(afterBytes: 1.mebibytes)
    let stuck = try await site.send(["tree/0"], to: relay.address).start()
    try await relay.waitForStall()
    var others: [Child] = []
    for name in 1...4 { others.append(try await site.send(["tree/\(name)"], to: receiver.address).start()) }
    for sender in others { try await sender.finish().expect(0) }
    relay.resume()
    try await stuck.finish().expect(0)
    for name in 0...4 { try site.expectCopy(of: "tree/\(name)", as: "\(name)") }
  }

  @Test func everyStreamPassesThroughOneForwardedPort() async throws {
    try site.files.write("large", noise(4.mebibytes))
    let receiver = try await site.receiver()
    let relay = try Relay(to: receiver.port)
    relay.throttle(bytesPerSecond: 4.mebibytes)
    let summary = try await site.send(["large", "--streams", "3"], to: relay.address).run().expect(0).summary()
    try site.expectCopy(of: "large")
    #expect(relay.connections == 4 && summary.number("streams") == 3)
    #expect(try abs(summary.count("wire_bytes") - relay.bytes) < 64.kibibytes && relay.bytes > 4.mebibytes)
  }

  @Test func theRateLimitHoldsOverAllStreams() async throws {
    try site.files.write("large", noise(3.mebibytes))
    let start = Instant.now
    try await site.transfer(["large", "--limit", "1.5MiB/s", "--streams", "8"]).expect(0)
    #expect(Instant.now - start > .milliseconds(1900))
    try site.expectCopy(of: "large")
  }

  @Test(arguments: ["exec \"$@\" <&-", "exec \"$@\" >&- 2>&-", "exec \"$@\""])
  func closedOrIdleStandardStreamsChangeNothing(script: String) async throws {
    let receiver = try await Receiver(site.recv(["--once"]).under(["sh", "-c", "exec \"$@\" <&- 2>&-", "sh"]))
    let command = site.send(["file"], to: receiver.address).under(["sh", "-c", script, "sh"])
    try await command.with { $0.input = .pipe }.run().expect(0)
    try await receiver.process.finish().expect(0)
    try site.expectCopy(of: "file")
  }

  @Test func standardInputIsLeftForTheRestOfAScript() async throws {
    let receiver = try await site.receiver()
    let command = site.send(["file"], to: receiver.address).under(["sh", "-c", "\"$@\" >&2; cat", "sh"])
    #expect(try await command.with { $0.input = .file(site.files["file"]) }.check() == "file")
  }

  @Test func aKeyFileNeedsNoHome() async throws {
    try await site.shell("mkdir -m 555 shut")
    let receiver = try await Receiver(site.recv().setting("HOME", to: site.files["shut"]).unprivileged)
    try await site.send(["file"], to: receiver.address).setting("HOME", to: nil).run().expect(0)
    try site.expectCopy(of: "file")
  }

  @Test(.needsNamespaces) func oneReceiverAnswersInEveryFormOfAddress() async throws {
    let lab = try await Lab()
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    try await alpha.shell("ip address add fd00::1/64 dev eth0 nodad")
    try await beta.shell("ip address add fd00::2/64 dev eth0 nodad")
    let receiver = try await beta.receiver("--key-file", site.keyFile)
    #expect(receiver.port == 7878 && receiver.listening.text("name") == "beta")
    for (host, peer) in [
      (alpha, beta.address), (alpha, "fd00::2"), (alpha, "[fd00::2]:7878"),
      (alpha, "[\(beta.linkLocalAddress())]:7878"),
      (beta, "localhost"), (beta, "[::1]:7878"),
    ] {
      try await host.run(site.send(["file", "--as", peer], to: peer)).expect(0)
      try expectSame(beta.home["inbox/" + peer], as: site.files["file"])
    }
  }
}
