import TestSupport
import Testing

/// scp's spelling, with a real sshd.
@Suite(.takesTurns, .needsNamespaces) struct SCPTests {
  let alpha: LabHost
  let beta: LabHost
  private let settings: String

  init() async throws {
    let lab = try await Lab()
    (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    settings = try await beta.startSSH()
  }

  @discardableResult
  private func run(_ line: String, expecting code: Int = 0) async throws -> Child.Outcome {
    let words =
      line.split(separator: " ").map(String.init) + ["--ssh", "ssh -F \(settings)", "--remote-p2pcp", Program.path]
    return try await alpha.run(.p2pcp(words)).expect(code)
  }

  @Test func filesGoThereAsScpWouldPutThem() async throws {
    for path in ["notes.txt", ".vimrc", "tree/a"] { try alpha.home.write(path, path) }
    for line in [
      "notes.txt beta:docs/", "-rpzP tree .vimrc root@beta:", "notes.txt beta:docs/copy.txt", "tree/. beta:~/flat",
    ] {
      try await run(line)
    }
    #expect(
      try await run("send notes.txt beta:renamed.txt").errors.contains(
        "renamed.txt/notes.txt. To rename it instead, use --as"))
    let expected = [
      ".vimrc", "docs", "docs/copy.txt", "docs/notes.txt", "flat", "flat/a", "renamed.txt", "renamed.txt/notes.txt",
      "tree", "tree/a",
    ]
    #expect(try Tree(beta.home.path).paths == expected)
  }

  @Test func aDeviceOrALinkIsNotReplacedByACopy() async throws {
    for host in [alpha, beta] { try await host.shell("echo text > file; mkfifo pipe; ln -s file link") }
    for name in ["pipe", "link"] {
      #expect(try await run("beta:file \(name)", expecting: 2).errors.contains("would take its place"))
      #expect(try await run("file beta:\(name)", expecting: 1).errors.contains("would take its place"))
    }
    for host in [alpha, beta] { try await host.shell("test -p pipe; test -L link") }
    #expect(try await run("get beta:link --stdout -L").output.hasPrefix("text"))
    try await run("-avh file beta:copy")
    #expect(beta.home.exists("copy"))
  }

  @Test func theLetterHNeverCopiesForHelpNorHelpsForACopy() async throws {
    try alpha.home.write("file", "text")
    for line in ["file beta:alone -h", "-h file beta:alone"] {
      #expect(try await run(line, expecting: 2).errors.contains("--help"))
    }
    #expect(try await run("send file --to beta:alone -h").output.contains("Usage:"))
    try await run("send -avh file --to beta:among")
    #expect(!beta.home.exists("alone") && beta.home.exists("among/file"))
  }

  @Test func filesComeHereAsScpWouldPutThem() async throws {
    for path in ["log", ".profile", "dist/a.js", "dist/b.css"] { try beta.home.write(path, path) }
    try await beta.shell("ln -s dist current")
    let lines = [
      "beta:log .", "beta:log saved.log", "beta:.profile beta:current/*.js .",
      "get beta:\(beta.home["dist"]) --dir out",
      "get b.css --from ssh://beta/~/dist --dir out", "-L beta:current linked/",
    ]
    for line in lines { try await run(line) }
    let expected = [
      ".profile", "a.js", "linked", "linked/current", "linked/current/a.js", "linked/current/b.css", "log", "out",
      "out/b.css",
      "out/dist", "out/dist/a.js", "out/dist/b.css", "saved.log",
    ]
    #expect(try Tree(alpha.home.path).paths == expected)
    #expect(try await run("ls beta:dist").output == "dist/a.js\ndist/b.css\n")
    #expect(try await run("beta:absent .", expecting: 1).errors.contains("does not exist"))
  }

  @Test func aMirrorGoesBothWaysThroughSSHItself() async throws {
    try await beta.firewall("iifname eth0 tcp dport != 22 drop")
    try alpha.home.write("site/large", noise(2.mebibytes))
    try beta.home.write("www/site/stale", "stale")
    try await run("-a --delete --backup-dir old site beta:www")
    try expectSame(beta.home["www/site"], as: alpha.home["site"])
    #expect(try await beta.shell("cat old/*/site/stale") == "stale")
    try alpha.home.write("back/site/stale", "stale")
    #expect(try await run("get -a --delete --from beta:www --dir back").errors.contains("through ssh"))
    try expectSame(alpha.home["back/site"], as: alpha.home["site"])
  }
}
