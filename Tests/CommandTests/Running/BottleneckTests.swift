import TestSupport
import Testing

/// `limited_by`, with one thing at a time made far slower than all others.
@Suite(.takesTurns) struct BottleneckTests {
  let site: Site

  init() throws { site = try Site() }

  private func bottleneck(of sender: Command) async throws -> String? {
    try await sender.run().expect(0).summary().text("limited_by")
  }

  @Test func aShortTransferHasNone() async throws {
    try site.write("file")
    #expect(try await site.transfer(["file"]).expect(0).summary().text("limited_by") == nil)
  }

  @Test(.needsNamespaces) func aSlowLink() async throws {
    let lab = try await Lab()
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    try await alpha.shell("tc qdisc replace dev eth0 root tbf rate 16mbit burst 32kb latency 20ms")
    try alpha.home.write("file", noise(4.mebibytes))
    let receiver = try await beta.receiver("--key-file", site.keyFile)
    let sender = alpha.p2pcp("send", "file", "--json", "--to", beta.address, "--key-file", site.keyFile)
    #expect(try await bottleneck(of: sender) == "network")
    withExtendedLifetime(receiver) {}
  }

  @Test func aSlowSource() async throws {
    let writer = ["bash", "-c", "for _ in {1..20}; do seq 10000; sleep 0.1; done | \"$@\"", "bash"]
    let receiver = try await site.receiver()
    #expect(try await bottleneck(of: site.send(["-"], to: receiver.address).under(writer)) == "source")
    withExtendedLifetime(receiver) {}
  }

  @Test func aSlowDestination() async throws {
    try site.files.write("file", noise(20.mebibytes))
    let reader = ["bash", "-c", "\"$@\" | while [[ $(head -c 1M | wc -c) != 0 ]]; do sleep 0.1; done", "bash"]
    let receiver = try await Receiver(site.recv(["--stdout"]).under(reader))
    #expect(try await bottleneck(of: site.send(["file"], to: receiver.address)) == "destination")
    withExtendedLifetime(receiver) {}
  }

  @Test func aRateLimit() async throws {
    try site.files.write("file", noise(4.mebibytes))
    #expect(try await site.transfer(["file", "--limit", "2M"]).expect(0).summary().text("limited_by") == "rate_limit")
  }
}
