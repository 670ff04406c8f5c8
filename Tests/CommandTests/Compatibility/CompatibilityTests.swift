import TestSupport
import Testing

/// The release and this version work together. `old` is the end at which the release runs; a reader is at the sender's.
@Suite(.takesTurns, .needsRelease) struct CompatibilityTests {
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: Release.ends) func aTreeArrivesWithAKeyFileAndIsUpdated(old: Site.End) async throws {
    try site.write("tree/small", "tree/deep/é")
    try site.files.write("tree/large", noise(3.mebibytes))
    try site.files.write("tree/text", String(repeating: "compressible ", count: 100_000))
    try await site.shell(
      """
      cd tree; mkdir empty; touch nothing; ln -s small link; chmod 750 small
      truncate -s 4M sparse; echo end >> sparse
      """)
    let receiver = try await Receiver(site.recv(["--on-conflict", "overwrite"]).released(if: old == .receiver))
    let send = site.send(["tree"], to: receiver.address).released(if: old == .sender)
    #expect(try await send.run().expect(0).summary().count("files") == 7)
    try site.expectCopy(of: "tree")

    try await site.shell("echo more >> tree/large")
    let update = try await send.run().expect(0).summary()
    try site.expectCopy(of: "tree")
    #expect(["files", "unchanged"].map(update.number) == [1, 6])
    #expect(try update.count("wire_bytes") < 1.mebibytes)
  }

  @Test(arguments: Release.ends, [false, true]) func aPipeArrives(old: Site.End, toStandardOutput: Bool) async throws {
    let bytes = noise(3.mebibytes)
    let receiver = try await Receiver(
      site.recv(toStandardOutput ? ["--stdout"] : ["--once"]).released(if: old == .receiver))
    let sender = try await site.send(["-", "--as", "piped"], to: receiver.address).released(if: old == .sender)
      .with { $0.input = .pipe }.start()
    try await sender.write(bytes)
    sender.closeInput()
    try await sender.finish().expect(0)
    let output = try await receiver.process.finish().expect(0).outputBytes
    let isSame = try (toStandardOutput ? output : site.files.read("inbox/piped")) == bytes
    #expect(isSame)
  }

  @Test(arguments: [
    (["empty", "--as", "tree", "--delete"], 1), (["tree", "--delete", "--exclude", "tree/uploads"], 1),
    (["tree", "--delete", "--exclude", "- uploads"], 1),
    (["--exec", "true", "--into", "tree/uploads", "--as", "theirs"], 1), (["tree", "--watch"], 1),
  ])
  func whatTheReleaseCannotDoSafelyIsRefusedByName(words: [String], status: Int) async throws {
    try site.write("tree/index", "inbox/tree/uploads/theirs")
    try site.files.makeFolder("empty")
    let receiver = try await Receiver(site.recv(["--allow", "delete"]).released(if: true))
    try await site.send(words, to: receiver.address).run().expect(status, saying: "too old")
    #expect(try site.files.text("inbox/tree/uploads/theirs") == "inbox/tree/uploads/theirs")
  }

  @Test(arguments: Release.ends) func theContentsOfAPrivateFolderStayPrivate(old: Site.End) async throws {
    try site.write("secret/key")
    try await site.shell("chmod 700 secret")
    let receiver = try await Receiver(site.recv().released(if: old == .receiver))
    let outcome = try await site.send(["secret", "--as", ".", "--into", "new"], to: receiver.address)
      .released(if: old == .sender).run()
    if old == .receiver { try outcome.expect(1, saying: "too old") } else { try outcome.expect(0) }
    #expect(
      try await site.shell("find inbox -mindepth 1 -maxdepth 1 -name new -printf %m") == (old == .sender ? "700" : ""))

    let sharer = try await Receiver(site.share(["secret"]).released(if: old == .sender))
    try await site.p2pcp([
      "get", "secret", "--as", ".", "--dir", "out", "--from", sharer.address, "--key-file", site.keyFile,
    ])
    .check()
    #expect(try await site.shell("stat -c %a out") == "700\n")
  }

  @Test(arguments: Release.ends) func aCodePairsTheTwo(old: Site.End) async throws {
    try site.write("file")
    let receiver = try await Receiver(site.keylessRecv(["--json", "--pair"]).released(if: old == .receiver))
    for (code, status) in [(receiver.wrongCode, 4), (receiver.code, 0), (nil, 0)] as [(String?, Int)] {
      try await site.introduce(to: receiver.address, code: code).released(if: old == .sender).run().expect(status)
    }
    try site.expectCopy(of: "file")
  }

  @Test func bothWaysIsRefusedByNameAndAnOlderSenderIsPairedOneWay() async throws {
    try site.write("file")
    let older = try await Receiver(site.keylessRecv(["--json", "--pair"]).released())
    try await site.introduce(to: older.address, code: older.code).with { $0.arguments.append("--both-ways") }.run()
      .expect(1, saying: "too old for --both-ways")
    for end in Release.ends { #expect(try await site.pairedNames(at: end) == []) }
    let newer = try await site.keylessReceiver("--pair", "--both-ways")
    try await site.introduce(to: newer.address, code: newer.code).released().run().expect(0)
    #expect(try await newer.process.waitForEvent("paired").flag("both_ways") == false)
  }

  @Test(arguments: Release.ends) func aShareIsListedAndFetched(old: Site.End) async throws {
    try site.write("pub/small", "pub/deep/é")
    try site.files.write("pub/large", noise(3.mebibytes))
    let sharer = try await Receiver(site.share(["pub"]).released(if: old == .receiver))
    func read(_ words: String...) async throws -> Child.Outcome {
      try await site.p2pcp(words + ["--from", sharer.address, "--key-file", site.keyFile])
        .released(if: old == .sender).run()
    }
    let listed = try await read("ls", "pub", "--recursive", "--json").expect(0).events("item").compactMap {
      $0.text("path")
    }
    #expect(Set(listed).isSuperset(of: ["pub/small", "pub/deep/é", "pub/large"]))
    try await read("get", "pub", "--dir", "inbox").expect(0)
    try site.expectCopy(of: "pub")
    #expect(try await read("get", "pub/small", "--stdout").expect(0).output == "pub/small")

    try await site.shell("rm pub/small; echo more >> pub/large")
    let mirror = try await read("get", "pub", "--dir", "inbox", "--delete", "--on-conflict", "overwrite")
    try mirror.expect(old == .receiver ? 1 : 0, saying: old == .receiver ? "too old" : "deleted")
    if old == .receiver { #expect(site.files.exists("inbox/pub/small")) } else { try site.expectCopy(of: "pub") }
  }

  @Test(arguments: Release.ends) func aSenderBecomesAReaderByACode(old: Site.End) async throws {
    try site.write("file", "pub/shared")
    let first = try await Receiver(site.keylessRecv(["--json", "--pair", "--once"]).released(if: old == .receiver))
    try await site.introduce(to: first.address, code: first.code).released(if: old == .sender).run().expect(0)
    let second = try await Receiver(
      site.keylessRecv(["--json", "--pair", "--share", "pub"]).released(if: old == .receiver))
    let get = site.p2pcp(["get", "pub", "--from", second.address, "--dir", "out"]).released(if: old == .sender)
    try await get.run().expect(4, saying: "--with")
    try await get.setting("P2PCP_CODE", to: second.code).run().expect(0)
    try expectSame(site.files["out/pub"], as: site.files["pub"])
  }

  @Test(arguments: Release.ends) func aMirrorFollowsItsSource(old: Site.End) async throws {
    try site.write("tree/stays", "tree/goes", "tree/folder/file")
    try await site.shell("ln tree/stays tree/linked; ln -s stays tree/link")
    let options = ["--allow", "delete", "--allow", "owners", "--on-conflict", "overwrite"]
    let receiver = try await Receiver(site.recv(options).released(if: old == .receiver))
    let mirror = site.send(["tree", "-a", "--delete"], to: receiver.address).released(if: old == .sender)
    try await mirror.run().expect(0)
    try site.expectCopy(of: "tree")
    try await site.shell("test inbox/tree/stays -ef inbox/tree/linked; rm tree/goes; mv tree/folder tree/renamed")
    try await mirror.run().expect(0)
    try site.expectCopy(of: "tree")
  }

  @Test(arguments: Release.ends) func aMoveLeavesTheFilesAtTheReceiver(old: Site.End) async throws {
    try site.write("tree/small")
    try site.files.write("tree/large", noise(2.mebibytes))
    let receiver = try await Receiver(site.recv().released(if: old == .receiver))
    try await site.send(["tree", "--remove-source"], to: receiver.address).released(if: old == .sender).run().expect(0)
    #expect(
      try site.holds(noise(2.mebibytes), at: "inbox/tree/large") && site.files.text("inbox/tree/small") == "tree/small")
    #expect(!site.files.exists("tree/large") && !site.files.exists("tree/small"))
  }

  @Test(arguments: Release.ends) func receiversOfBothVersionsForwardToEachOther(old: Site.End) async throws {
    try site.files.write("image", noise(3.mebibytes))
    let crowd = try await Crowd(3, at: site) { $1.released(if: old == .receiver ? $0 == 0 : $0 > 0) }
    let outcome = try await crowd.send(["image", "--limit", "2M"]).released(if: old == .sender).run().expect(0)
    try crowd.expectCopies(of: "image")
    #expect(try crowd.figures("forwarded_bytes", in: outcome).reduce(0, +) > 0)
  }

  @Test(.needsNamespaces, arguments: Release.ends, [true, false])
  func sshStartsTheOtherVersion(old: Site.End, isRouteOpen: Bool) async throws {
    let lab = try await Lab()
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    let settings = try await beta.startSSH()
    if !isRouteOpen { try await beta.firewall("iifname eth0 tcp dport != 22 drop") }
    try alpha.home.write("tree/large", noise(2.mebibytes))
    let (new, release) = (Program.path, try #require(Release.path))
    let (local, remote) = old == .sender ? (release, new) : (new, release)
    @discardableResult func run(_ words: String...) async throws -> Child.Outcome {
      try await alpha.run(Command([local] + words + ["--ssh", "ssh -F \(settings)", "--remote-p2pcp", remote])).expect(
        0)
    }
    #expect(try await run("send", "tree", "--to", "ssh://beta/~/inbox").errors.contains("through ssh") || isRouteOpen)
    try expectSame(beta.home["inbox/tree"], as: alpha.home["tree"])
    try await run("beta:inbox/tree", "back/")
    try expectSame(alpha.home["back/tree"], as: alpha.home["tree"])
    #expect(try await run("ls", "beta:inbox/tree").output.contains("large"))
    guard old == .receiver else { return }
    // It would listen on every address all the same.
    let hidden = [local, "tree", "beta:", "--no-direct", "--ssh", "ssh -F \(settings)", "--remote-p2pcp", remote]
    try await alpha.run(Command(hidden)).expect(1, saying: "too old for --no-direct")
    try await alpha.run(Command(["chmod", "700", "tree"])).expect(0)
    let contents = [local, "tree/.", "beta:new", "--ssh", "ssh -F \(settings)", "--remote-p2pcp", remote]
    try await alpha.run(Command(contents)).expect(1, saying: "too old to keep")
    #expect(!beta.home.exists("new"))
  }
}
