import TestSupport
import Testing

extension AlwaysOn {
  @Suite struct ConfigTests {
    let site: Site

    init() throws {
      site = try Site()
      try site.write("tree/a", "tree/a.o")
    }

    @Test func bothEndsTakeTheirOptionsFromIt() async throws {
      try site.configure(.receiver, "\u{FEFF}[recv]\r\n\r\n  dir = \(site.files["in box"]) \r\nname = study\r\n")
      let receiver = try await site.configuredReceiver()
      try site.configure(.sender, "[send]\nexclude *.o\nkey-file \(site.keyFile)\nto \(receiver.address)\n")
      try await site.p2pcp(["send", "tree"]).run().expect(0)
      #expect(try await site.shell("cd 'in box'; find . -type f") == "./tree/a\n")
      #expect(receiver.listening.text("name") == "study")
      try await site.p2pcp(["send", "tree", "--no-config"]).run().expect(2, saying: "no peer is named")
      try await site.p2pcp(["verify", "tree", "in box"]).run().expect(0)
    }

    @Test(arguments: ["prot = 1", "max-size = lots", "interface = nosuch0", "name = a:b", "limit = 1M"])
    func aMistakeStopsItWithTheFileAndTheLine(line: String) async throws {
      let path = try site.configure(.receiver, "[recv]\n\n\(line)\n")
      let outcome = try await site.recv().run().expect(2, saying: "\(path), line 3: ")
      #expect(outcome.events("error").count == 1 && !site.files.exists("inbox"))
      try await site.status().run().expect(5)
    }

    @Test(arguments: ["missing", "tree", "/dev/zero"]) func aNamedFileMustBeReadable(path: String) async throws {
      try await site.recv(["--config", path]).run().expect(2, saying: path)
    }

    @Test func eachOfSeveralPeersGetsItsOwnSection() async throws {
      let near = try await site.receiver()
      try await site.p2pcp(["keygen", "other.key"]).check()
      let far = try await site.receiver(["--dir", "far", "--key-file", "other.key"])
      try site.configure(
        .sender,
        """
        [send]
        key-file \(site.keyFile)
        [peer \(far.address)]
        key-file \(site.files["other.key"])
        into from-here
        exclude *.o
        """)
      let line = ["send", "tree", "--json", "--to", near.address, "--to", far.address]
      try await site.p2pcp(line + ["--remove-source"]).run().expect(2, saying: "a separate command")
      try await site.p2pcp(line + ["--exclude-from", "-"]).run().expect(2, saying: "a separate command")
      #expect(try await site.p2pcp(line).run().expect(0).events("summary").count == 2)
      #expect(
        try await site.shell("find far inbox -type f | sort") == "far/from-here/tree/a\ninbox/tree/a\ninbox/tree/a.o\n")
    }

    @Test(arguments: [
      ("include a", "--exclude=a", "a.o"), ("exclude a*\nexclude !a\ninclude z", "--exclude=a", ""),
      ("exclude a*", "--include=a", "a"), ("exclude a*", "--exclude=!a", "a"), ("exclude a", "--exclude=*.o", ""),
    ])
    func aTypedPatternWins(lines: String, option: String, copied: String) async throws {
      try site.configure(.sender, "[send]\n" + lines)
      try await site.p2pcp(["tree", "copy", option]).check()
      #expect(try await site.shell("ls copy/tree | xargs") == copied + "\n")
    }

    @Test func aDefaultSendsNothingAndDropsNothingUnsaid() async throws {
      let receiver = try await site.receiver()
      try site.configure(.sender, "[send]\nexclude *.o\nkey-file \(site.keyFile)\nto \(receiver.address)\n")
      try await site.p2pcp(["send", "tree/a", "tree/a.o"]).run().expect(2, saying: "--include")
      try await site.p2pcp(["send", "tree/a", "./tree/"]).run().expect(2, saying: "may be the destination")
      #expect(try site.inbox() == [])
      try await site.p2pcp(["send", "tree"]).run().expect(0, saying: "From the config file: exclude *.o")
      try await site.p2pcp(["send", "tree/a.o", "--include", "a.o"]).check()
      #expect(site.files.exists("inbox/a.o") && !site.files.exists("inbox/tree/a.o"))
    }

    @Test func aPairedPeersSectionHoldsAtAnyAddressAndAtTheReceiver() async throws {
      try site.write("file")
      try site.configure(.receiver, "[recv]\ndir \(site.files["inbox"])\n[peer pi]\ndir \(site.files["own"])\ninto x")
      let receiver = try await site.configuredReceiver()
      for (end, other, name) in [(Site.End.sender, Site.End.receiver, "beta"), (.receiver, .sender, "pi")] {
        try await site.p2pcp(["trust", site.p2pcp(["id"], at: other).line(), "--name", name], at: end).check()
      }
      try site.configure(.sender, "[peer beta]\nexclude *.o")
      let send = site.p2pcp(["send", "tree", "--to", receiver.address])
      try await send.run().expect(2, saying: "is the peer \"beta\"")
      try await send.run().expect(0)
      try await site.send(["file"], to: receiver.address).run().expect(0)
      #expect(try await site.shell("find inbox own -type f") == "inbox/file\nown/tree/a\n")
      try await site.status().run().expect(0, saying: "into " + site.files["own"])
    }

    @Test(arguments: [["a:tree/a.o", "."], ["a:tree/a.o", "b:dir"]])
    func aSourceAtAServerIsNotDroppedUnsaid(line: [String]) async throws {
      try site.configure(.sender, "[get]\nexclude *.o")
      try await site.p2pcp(line + ["--ssh", "false"]).run().expect(2, saying: "--include")
    }

    @Test(arguments: [
      ("[peer web1]", false), ("[peer wbe2]", true), ("[peer web2]\n[peer wbe2]", false), ("[peer nas]", false),
    ])
    func aMisspeltSectionDoesNotLetItsSecretsGo(sections: String, isRefused: Bool) async throws {
      try site.configure(.sender, sections + "\nexclude *.o")
      let outcome = try await site.p2pcp(["tree", "web2:dir", "--ssh", "false"]).run()
      #expect((outcome.status == 2) == isRefused && outcome.errors.contains("may be meant for") == isRefused)
    }

    @Test func aFetchTakesThePeersSection() async throws {
      let sharer = try await site.sharer("tree")
      try site.configure(.sender, "[peer 127.0.0.1]\nkey-file \(site.keyFile)\ndir \(site.files["got"])\ninto x\n")
      try await site.p2pcp(["get", "tree/a", "--from", sharer.address]).check()
      #expect(try site.files.text("got/a") == "tree/a")
      #expect(try await site.p2pcp(["ls", "--from", sharer.address]).check().contains("tree"))
    }

    @Test(arguments: [false, true]) func noPeerWritesOrReadsIt(isNamed: Bool) async throws {
      let (folder, text) = (isNamed ? "inbox" : "inbox/home", "[recv]\nname = mine\n")
      let path = try site.files.write(folder + "/config", text)
      let receiver = try await Receiver(
        site.recv(["--share", "inbox"] + (isNamed ? ["--config", path] : []))
          .setting("P2PCP_HOME", to: isNamed ? nil : site.files[folder]))
      #expect(receiver.listening.text("name") == "mine")
      try site.files.write("config", "[recv]\non-receive = true\n")
      let sent = try await site.send(["config"] + (isNamed ? [] : ["--into", "home"]), to: receiver.address).run()
      #expect(try sent.paths("transferred") == [] && site.files.text(folder + "/config") == text)
      for source in [folder + "/config", "inbox"] {
        _ = try await site.p2pcp([
          "get", source, "--key-file", site.keyFile, "--from", receiver.address, "--dir", "got",
        ]).run()
      }
      #expect(try await site.shell("find . -path './got/*' -name config") == "")
    }
  }
}
