import P2PSystem
import TestSupport
import Testing

/// Identities, and the list of peers.
@Suite(.takesTurns) struct TrustTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.write("file")
  }

  private func trust(_ other: Site.End, as name: String) async throws {
    let fingerprint = try await site.p2pcp(["id"], at: other).line()
    try await site.p2pcp(["trust", fingerprint, "--name", name], at: other == .sender ? .receiver : .sender).check()
  }

  @Test func anIdentityIsMadeOnceAndKeptPrivate() async throws {
    async let (first, second) = (site.p2pcp(["id"]).line(), site.p2pcp(["id"]).line())
    #expect(try await [first, second] == Array(repeating: site.p2pcp(["id"]).line(), count: 2))
    let home = try Tree(site.home(of: .sender) + "/.config/p2pcp")
    #expect(home.items[""]?.mode == 0o700 && home.items["identity"]?.mode == 0o600)
    try await site.p2pcp(["id"]).setting("XDG_CONFIG_HOME", to: site.files["xdg"]).check()
    #expect(site.files.exists("xdg/p2pcp/identity"))
  }

  @Test func aRunningReceiverHonoursTrustAndForget() async throws {
    let receiver = try await site.keylessReceiver()
    let send = site.introduce(to: receiver.address)
    try await trust(.receiver, as: "beta")
    try await send.run().expect(4)
    try await trust(.sender, as: "alpha")
    try await send.run().expect(0)
    #expect(try await receiver.process.waitForEvent("summary").text("peer") == "alpha")
    try await site.p2pcp(["forget", "ALPHA"], at: .receiver).check()
    try await send.run().expect(4)
    try await site.p2pcp(["forget", "alpha"], at: .receiver).run().expect(1, saying: "alpha")
  }

  @Test(arguments: [(["--from", "gamma"], 4), (["--from", "gamma", "--from", "Alpha"], 0)])
  func aReceiverCanAdmitOnlySomeOfItsPeers(options: [String], code: Int) async throws {
    try await trust(.receiver, as: "beta")
    try await trust(.sender, as: "alpha")
    let receiver = try await Receiver(site.keylessRecv(["--json"] + options))
    try await site.introduce(to: receiver.address).run().expect(code)
    #expect(site.files.exists("inbox/file") == (code == 0))
  }

  @Test func aSharedKeyPinsNothing() async throws {
    try await site.transfer(["file"]).expect(0)
    #expect(try Tree(site.home(of: .sender)).paths == [])
    #expect(try await site.pairedNames(at: .receiver) == [])
  }

  @Test(arguments: ["identity", "peers"], [("truncate -s 40", "damaged"), ("sed -i '1s/1$/2/'", "newer")])
  func aFileThatCannotBeReadIsReportedAndLeftAlone(name: String, harm: (script: String, cause: String)) async throws {
    try await trust(.receiver, as: "beta")
    try await site.p2pcp(["id"]).check()
    let (path, nobody) = (site.home(of: .sender) + "/.config/p2pcp/" + name, try ClosedPort())
    try await site.shell("\(harm.script) \(path)")
    let harmed = try Tree(path)
    let user = name == "identity" ? ["id"] : ["trust", noise(32).hex, "--name", "gamma"]
    for words in [user, ["send", "file", "--to", nobody.address], ["recv", "--bind", "127.0.0.1", "--port", "0"]] {
      try await site.p2pcp(words).run().expect(1, saying: path, harm.cause)
    }
    #expect(try Tree(path) == harmed)
  }

  @Test func commandsThatChangeThePeersAtOnceLoseNothing() async throws {
    try await trust(.receiver, as: "old")
    var commands = [try await site.p2pcp(["forget", "old"]).start()]
    for number in 1...9 {
      let fingerprint = noise(32, seed: UInt64(number)).hex
      commands.append(try await site.p2pcp(["trust", fingerprint, "--name", "peer\(number)"]).start())
    }
    for command in commands { try await command.finish().expect(0) }
    #expect(try await site.pairedNames(at: .sender).sorted() == (1...9).map { "peer\($0)" })
  }
}
