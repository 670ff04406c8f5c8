import TestSupport
import Testing

/// `limited_by`, with one thing at a time made far slower than all others. There is too little data for
/// even a busy machine's processor to be the limit.
@Suite(.takesTurns) struct BottleneckTests {
  let site: Site

  init() throws { site = try Site() }

  private func bottleneck(of sender: Command) async throws -> String? {
    try await sender.run().expect(0).summary().text("limited_by")
  }

  @Test func aShortTransferHasNone() async throws {
    try site.write("file")
    let summary = try await site.transfer(["file"]).expect(0).summary()
    guard case .number(let seconds) = summary.fields["seconds"] else { throw TestFailure("no seconds in \(summary)") }
    #expect(summary.text("limited_by") == nil || seconds > 0.3)
  }

  @Test(.needsNamespaces) func aSlowLink() async throws {
    let lab = try await Lab()
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    try await alpha.shell("tc qdisc replace dev eth0 root tbf rate 4mbit burst 32kb latency 20ms")
    try alpha.home.write("file", noise(2.mebibytes))
    let receiver = try await beta.receiver("--key-file", site.keyFile)
    let sender = alpha.p2pcp(
      "send", "file", "--json", "--to", beta.address, "--key-file", site.keyFile, "--compress", "off")
    #expect(try await bottleneck(of: sender) == "network")
    withExtendedLifetime(receiver) {}
  }

  @Test func aSlowSource() async throws {
    let receiver = try await site.receiver()
    let sender = try await site.send(["-"], to: receiver.address).with { $0.input = .pipe }.start()
    try await sender.write("a line\n")
    try await sender.waitForStandstill(events: 15)
    sender.closeInput()
    #expect(try await sender.finish().expect(0).summary().text("limited_by") == "source")
    withExtendedLifetime(receiver) {}
  }

  @Test func aSlowDestination() async throws {
    try site.files.write("file", noise(3.mebibytes))
    try await site.shell("mkfifo gate")
    let reader = ["bash", "-c", "\"$@\" | { read -r _ < gate; cksum; }", "bash"]
    let receiver = try await Receiver(site.recv(["--stdout"]).under(reader))
    let sender = try await site.send(["file", "--compress", "off"], to: receiver.address).start()
    try await sender.waitForStandstill(events: 15)
    try await site.shell("echo > gate")
    #expect(try await sender.finish().expect(0).summary().text("limited_by") == "destination")
    withExtendedLifetime(receiver) {}
  }

  @Test func aRateLimit() async throws {
    try site.files.write("file", noise(1.mebibytes))
    let outcome = try await site.transfer(["file", "--limit", "400K", "--compress", "off"])
    #expect(try outcome.expect(0).summary().text("limited_by") == "rate_limit")
  }
}
