import Glibc
import TestSupport
import Testing

/// `ssh://` peers, with a real sshd.
@Suite(.takesTurns, .needsNamespaces) struct SSHTests {
  private static let onlySSH = "iifname eth0 tcp dport != 22 drop"

  let alpha: LabHost
  let beta: LabHost
  private let settings: String

  init() async throws {
    let lab = try await Lab()
    (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    settings = try await beta.startSSH()
    try alpha.home.write("tree/large", noise(3.mebibytes))
    try alpha.home.write("tree/small", "text")
  }

  private func send(to folder: String, program: String = Program.path, _ options: String...) -> Command {
    let route = ["--to", "ssh://beta" + folder, "--ssh", "ssh -F \(settings)", "--remote-p2pcp", program]
    return alpha.command(.p2pcp(["send", "tree", "--json"] + route + options))
  }

  private func waitUntilOnlySSHListens() async throws {
    try await waitUntil("the receiver to end") { try await beta.shell("ss -Hltn sport != :22").isEmpty }
  }

  @Test(arguments: [true, false])
  func theDataGoesDirectlyOrElseThroughSSH(isRouteOpen: Bool) async throws {
    let counter = "tcp dport 22 counter"
    try await beta.firewall(counter, isRouteOpen ? "accept" : Self.onlySSH)
    let outcome = try await send(to: beta.home["new/inbox"], "--mkpath").run().expect(0)
    try expectSame(beta.home["new/inbox/tree"], as: alpha.home["tree"])
    let throughSSH = try await beta.shell("nft list ruleset").firstMatch(of: /bytes (\d+)/).flatMap { Int($0.1) }
    #expect(try (#require(throughSSH) < 1.mebibytes) == isRouteOpen)
    #expect(outcome.errors.contains("through ssh") != isRouteOpen)
    try await waitUntilOnlySSHListens()
  }

  @Test(arguments: [false, true]) func aTransferLeavesSSHOnceAPortOpens(isFetch: Bool) async throws {
    try await beta.firewall(Self.onlySSH)
    let (source, copy) = isFetch ? (beta, alpha) : (alpha, beta)
    try source.home.write("film", noise(6.mebibytes))
    let words = isFetch ? ["beta:film", "."] : ["film", "beta:"]
    let route = ["--json", "--limit", "1M", "--ssh", "ssh -F \(settings)", "--remote-p2pcp", Program.path]
    let sender = try await alpha.start(.p2pcp(words + route))
    try await sender.waitForEvent("progress")
    try await beta.shell("nft flush ruleset")
    let outcome = try await sender.finish().expect(0, saying: "through ssh")
    #expect(try outcome.summary().count("streams") > 0 && outcome.events("reconnecting").isEmpty)
    try expectSame(copy.home["film"], as: source.home["film"])
  }

  @Test func aPortCanBeChosenAndDirectConnectionsForbidden() async throws {
    try await beta.firewall("iifname eth0 tcp dport != { 22, 4000 } drop")
    let direct = try await send(to: "/~/first", "--remote-port", "4000").run().expect(0)
    #expect(try direct.summary().count("streams") > 0 && !direct.errors.contains("through ssh"))
    try await beta.shell("nft flush ruleset")
    let sender = try await send(to: "/~/second", "--no-direct", "--limit", "2M").start()
    try await sender.waitForEvent("progress")
    #expect(try await beta.shell("ss -Hltn sport != :22 and not src 127.0.0.1") == "")
    #expect(try await sender.finish().expect(0).summary().count("streams") == 0)
    try expectSame(beta.home["second/tree"], as: alpha.home["tree"])
  }

  @Test func anyFolderNameReachesTheRemoteSideAsText() async throws {
    let name = #"-it's "a" $(touch ran); `touch ran` * 100% \é"#
    try await send(to: "/~/" + name).run().expect(0)
    try expectSame(beta.home[name + "/tree"], as: alpha.home["tree"])
    #expect(try await beta.shell("ls -A | grep -v '^.config$'") == name + "\n")
  }

  @Test func aDryRunDoesNotMakeTheFolder() async throws {
    #expect(try await send(to: "/~/new/inbox", "-n", "--mkpath").run().expect(0).summary().number("files") == 2)
    #expect(!beta.home.exists("new"))
  }

  @Test func theSenderChoosesWhatHappensInAConflict() async throws {
    try beta.home.write("inbox/tree/small", "theirs")
    try await send(to: "/~/inbox", "--on-conflict", "skip").run().expect(3)
    #expect(try beta.home.text("inbox/tree/small") == "theirs")
  }

  @Test func whatIsWrongAtTheRemoteSideIsNamed() async throws {
    try await send(to: "/~/inbox", program: "no-p2pcp").run().expect(1, saying: "not installed", "--remote-p2pcp")
    try beta.home.write("taken", "")
    try await send(to: "/~/taken/inbox").run().expect(1, saying: "taken/inbox")
    try await beta.firewall("tcp dport 22 reject with tcp reset")
    try await send(to: "/~/inbox").run().expect(5, saying: "refused")
  }

  @Test(arguments: [(SIGKILL, true), (SIGINT, true), (SIGKILL, false)])
  func noReceiverOutlivesItsSender(signal: Int32, isRouteOpen: Bool) async throws {
    if !isRouteOpen { try await beta.firewall(Self.onlySSH) }
    let sender = try await send(to: "/~/inbox", "--limit", "200K").start()
    try await sender.waitForEvent("progress")
    #expect(try await !beta.shell("ss -Hltn sport != :22").isEmpty)
    sender.signal(signal)
    try await waitUntilOnlySSHListens()
  }
}
