import Foundation
import P2PSystem
import TestSupport
import Testing

@testable import p2pcp

@Suite struct SSHTests {
  @Test(arguments: [
    ("ssh://beta/srv/in", SSHTarget(host: "beta", folder: "/srv/in")),
    ("SSH://ada@beta:2222/~/in", SSHTarget(user: "ada", host: "beta", port: 2222, folder: "./in")),
    ("ssh://[fe80::1%eth0]:22/~", SSHTarget(host: "fe80::1%eth0", port: 22, folder: ".")),
    ("ssh://[::1]/my%20files", SSHTarget(host: "::1", folder: "/my files")),
    ("ssh://beta:/100%", SSHTarget(host: "beta", folder: "/100%")),
    ("ssh://beta/a b%20c", SSHTarget(host: "beta", folder: "/a b%20c")),
    ("ssh://beta/50%face?x#y@z", SSHTarget(host: "beta", folder: "/50%face?x#y@z")),
  ])
  func readsATarget(url: String, target: SSHTarget) throws { #expect(try SSHTarget(BytePath(url)) == target) }

  @Test(
    arguments: [
      "ssh://beta", "ssh:///in", "ssh://-v/in", "ssh://-v@beta/in", "ssh://a b/in", "ssh://beta:0/in",
      "ssh://beta:x/in",
      "ssh://ada:secret@beta/in", "ssh://::1/in",
    ] as [BytePath])
  func refusesATarget(url: BytePath) {
    #expect(#expect(throws: Failure.self) { try SSHTarget(url) }?.message.contains("secret") == false)
  }

  @Test func splitsACommandAsAShellWould() {
    #expect(
      ShellQuoting.split(#" ssh -i 'my key' -o"A=b \"c\"" a\ b '' "#) == [
        "ssh", "-i", "my key", #"-oA=b "c""#, "a b", "",
      ])
    #expect(ShellQuoting.split("ssh 'open") == nil)
  }

  @Test func aQuotedWordReachesTheShellAsText() async throws {
    let word = #"a b'c"d\e$HOME;*"#
    #expect(try await TestSupport.Command.shell("printf %s \(ShellQuoting.quote(BytePath(word)))").check() == word)
  }

  @Test func readsTheFirstVersionOfTheHandover() throws {
    let lines = try Array(Data(contentsOf: URL(filePath: Repository.fixture("ssh-handover.txt")))).split(separator: 10)
    #expect(
      try SSHSetup.Request(line: Array(lines[0]))
        == SSHSetup.Request(key: Array(0..<32).hex, folder: "./in".utf8.hex, onConflict: "skip", timeout: 60))
    #expect(try SSHSetup.Reply(line: Array(lines[1])) == SSHSetup.Reply(port: 40123, address: "192.0.2.7"))
    #expect(
      try SSHSetup.Request(line: Array(lines[2]))
        == SSHSetup.Request(
          key: "00", folder: "2e", onConflict: "backup", timeout: 60, reads: true, backupFolder: "6f6c64",
          mayNameFile: true))
    #expect(try SSHSetup.Reply(line: Array(lines[3])) == SSHSetup.Reply(port: 40123, address: nil, hasFolder: false))
    #expect(
      try SSHSetup.Request(line: Array(lines[4]))
        == SSHSetup.Request(
          key: "00", folder: "2e", onConflict: "skip", timeout: 60, chosenPolicy: "rename", makesPath: false))
    #expect(try SSHSetup.Reply(line: Array(lines[5])) == SSHSetup.Reply(port: 40123, address: nil, level: 2))
    let errand = SSHSetup.Errand(
      words: ["2d2d", "613a62"], isRsync: true, archiveParts: 64, addresses: ["192.0.2.7:4000"])
    #expect(
      try SSHSetup.Request(line: Array(lines[6]))
        == SSHSetup.Request(
          key: "00", folder: "2e", onConflict: "backup", timeout: 60, level: 2, port: 4000, isHidden: true,
          isUnderSudo: true, errand: errand))
    #expect(
      try SSHSetup.Reply(line: Array(lines[7]))
        == SSHSetup.Reply(
          port: 4000, address: nil, level: 2, folderUnderTop: "696e", namesOneFile: true,
          otherAddresses: ["[2001:db8::7]:4000"]))
    #expect(try SSHSetup.Reply(line: Array("Welcome!".utf8)) == nil)
  }

  @Test func refusesANewerHandover() {
    let failure = #expect(throws: Failure.self) {
      try SSHSetup.Request(line: Array(#"p2pcp-request {"version":2}"#.utf8))
    }
    #expect(failure?.hint == "Update the older p2pcp.")
  }

  @Test func theRelayCarriesOneConnectionAfterAnother() async throws {
    let echoed = try await offload("relay test") {
      let (there, back) = (try makePipe(), try makePipe())
      let server = try Socket(listeningOn: SocketAddress(host: "127.0.0.1", port: 0)!)
      try spawn("exit") {
        SSHTunnel(input: there.reading, output: back.writing).runExit(toPort: server.localAddress!.port)
      }
      let entrance = try SSHTunnel(input: back.reading, output: there.writing).startEntrance()
      return try ["one", "two"].map { word in
        let client = try Socket(connectingTo: entrance)
        try client.finishConnecting(by: .now + patience)
        try client.descriptor.write(Array(word.utf8) + [.newline])
        _ = server.wait(until: .readable, by: .now + patience)
        if let served = try server.accept() { try served.descriptor.write(served.descriptor.readLine() ?? []) }
        // Without a newline, the line ends only if the closing is relayed too.
        return String(decoding: client.descriptor.readLine() ?? [], as: UTF8.self)
      }
    }
    #expect(echoed == ["one", "two"])
  }
}

@Suite struct SCPSpellingTests {
  @Test(
    arguments: [
      ("beta:docs/", nil, "beta", "./docs/"), ("ada@beta:", "ada", "beta", "."), ("beta:~/a b", nil, "beta", "./a b"),
      ("beta:/srv/50%25", nil, "beta", "/srv/50%25"), ("ada@[2001:db8::1]:a:b", "ada", "2001:db8::1", "./a:b"),
      ("beta:2026/logs", nil, "beta", "./2026/logs"),
    ] as [(BytePath, String?, String, BytePath)])
  func aPathAfterAColonMeansSSH(word: BytePath, user: String?, host: String, folder: BytePath) throws {
    #expect(try SSHTarget(word) == SSHTarget(user: user, host: host, port: nil, folder: folder))
  }

  @Test(
    arguments: [
      "beta", "beta:7878", "beta:99999", "::1", "2001:db8::a", "fe80::1%eth0", "[::1]:7878", "[::1]", "./a:b",
      "https://beta/a", "--to=a:b",
    ] as [BytePath])
  func whatNamedAPeerOrAFileStillDoes(word: BytePath) { #expect(!word.isRemotePath) }
}
