import P2PSystem
import TestSupport
import Testing

extension Faults.Endurance {
  @Test(.needsNamespaces) func dataFlowsAgainSoonAfterALinkHasDroppedAllPackets() async throws {
    let lab = try await Lab()
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    let contents = noise(8.mebibytes)
    try site.files.write("film", contents)
    let receiver = try await Receiver(beta.command(site.recv(["--bind", beta.address])))
    try await alpha.shape(to: "8mbit")
    let sender = try await alpha.start(
      site.send(["film", "--chunk-size", "64K"], to: "\(beta.address):\(receiver.port)"))
    var bytesStored: Int { receiver.process.events("progress").last?.number("bytes") ?? 0 }
    try await waitUntil("data to flow: \(sender.errors)") { bytesStored > 0 }

    try await beta.cut()
    let cut = Instant.now
    for end in [sender, receiver.process] { try await end.waitForEvent("reconnecting") }
    let detection = Instant.now - cut
    try await Task.sleep(for: .seconds(count(0, inSoak: 20)) - detection)
    let (before, mended) = (bytesStored, Instant.now)
    try await beta.mend()
    try await waitUntil("data to flow again: \(sender.errors)") { bytesStored > before }
    let recovery = Instant.now - mended

    try await alpha.shape(to: "1gbit")
    try await sender.finish().expect(0)
    #expect(site.holds(contents, at: "inbox/film"))
    report("an outage of \((mended - cut).shown): noticed after \(detection.shown), data again after \(recovery.shown)")
    if Self.isSoak { #expect(detection <= .seconds(6) && recovery <= .seconds(3)) }
    withExtendedLifetime((alpha, beta)) {}
  }
}
