import TestSupport
import Testing

/// `serve-ssh` as a forced command, for the folder `beta/vault`.
@Suite(.takesTurns) struct ConfinedKeyTests {
  private let site: Site

  init() async throws {
    site = try Site()
    try site.write("tree/a", "beta/vault/old/kept", "beta/outside/secret", "beta/.ssh/authorized_keys")
    try await site.shell("ln -s ../outside beta/vault/door; ln -s ../outside/secret beta/vault/peek")
  }

  @discardableResult
  private func run(_ line: String, _ server: String = "vault") async throws -> Child.Outcome {
    try site.files.write("forced", "SSH_ORIGINAL_COMMAND=$3 exec \(Program.path) serve-ssh \(server)")
    return try await site.run("export REMOTE= FAR_END='sh \(site.files["forced"])'; " + line)
  }

  @Test func theUsualLinesWorkUnderTheFolder() async throws {
    let lines = [
      "tree beta:", "tree/a beta:old/renamed", "tree beta:new/", "tree/. beta:\(site.files["beta/vault"])/flat",
      "--mkpath tree beta:deep/er", "beta:old/kept one", "beta:tree two/", "get a --from beta:flat --dir three",
      "'beta:\(site.files["beta/vault"])/old/*' four/",
    ]
    try await run("set -e; " + lines.map { "p2pcp " + $0 }.joined(separator: "; ")).expect(0)
    let sent = ["tree/a", "old/renamed", "new/tree/a", "flat/a", "deep/er/tree/a"].map { "beta/vault/" + $0 }
    #expect((sent + ["one", "two/tree/a", "three/a", "four/renamed"]).filter { !site.files.exists($0) } == [])
    #expect(try await run("p2pcp ls beta:old").expect(0).output == "old/kept\nold/renamed\n")
    try await run("p2pcp tree beta:not/there").expect(1, saying: "--mkpath")
  }

  @Test(arguments: [
    "beta:../outside/secret got", "beta:door/secret got", "beta:door/ got/", "-L beta:peek got",
    "beta:/../outside got/",
    "beta:$PWD/beta/outside/secret got", "'beta:*/secret' got/", "ls beta:..", "ls beta:door/", "beta:~root/ got/",
    "get secret --from beta:door --dir got", "get secret --from beta:../outside --dir got", "--gitignore beta:old got/",
    "tree beta:../outside/", "tree beta:door/", "tree/a beta:peek", "tree beta:$PWD/beta/outside/",
    "--delete tree/. beta:door/", "--delete tree/. beta:..", "tree beta: --into ../outside", "--sudo tree beta:",
    "tree beta: --backup-dir outside", "tree/a beta:old/kept --on-conflict overwrite", "tree beta: --remote-port 80",
    "--delete tree/. beta:old", "tree beta:.p2pcp-backups/", "gamma:file beta:",
  ])
  func nothingOutsideIsReached(line: String) async throws {
    let server = line == "--delete tree/. beta:old" ? "vault" : "vault --allow delete"
    let before = try Tree(site.files["beta"]).items.filter { $0.value.kind != .folder }
    let outcome = try await run("p2pcp " + line, server)
    #expect((1...4).contains(outcome.status) && outcome.output == "", "\(outcome)")
    #expect(try Tree(site.files["beta"]).items.filter { $0.value.kind != .folder } == before)
    #expect(try await site.shell("find . -path ./beta -prune -o -name secret -print -o -name got -type f -print") == "")
  }

  @Test(arguments: ["-q tree beta:/old/", "tree beta:/", "beta:/old/kept got", "get kept --from beta:/old --dir got"])
  func anAbsolutePathNeverMeansAnotherPlace(line: String) async throws {
    try await run("p2pcp " + line).expect(4, saying: "outside this key's folder", "relative")
    #expect(try site.paths(in: "beta/vault") == ["door", "old", "old/kept", "peek"])
  }

  @Test func aLinkThatTheKeyHasMadeLeadsNowhere() async throws {
    try await run("ln -s ../outside made; p2pcp made beta: && p2pcp tree beta: --into made")
    try await run("p2pcp beta:made/secret got").expect(1)
    #expect(try site.paths(in: "beta/outside") == ["secret"])
  }

  @Test func aMirrorNeedsLeaveAndStaysInItsFolder() async throws {
    try await run("p2pcp --delete tree/. beta:old", "vault --allow delete").expect(0)
    #expect(try site.paths(in: "beta/vault") == ["door", "old", "old/a", "peek"])
  }

  @Test func aKeyForOneDirectionIsRefusedTheOther() async throws {
    for line in ["beta:old/kept got", "ls beta:old", "get --stdout beta:old/kept"] {
      #expect(try await run("p2pcp " + line, "vault --write-only").expect(4, saying: "may not read").output == "")
    }
    try await run("p2pcp tree beta:", "vault --read-only").expect(4, saying: "may not write")
    #expect(!site.files.exists("got") && !site.files.exists("beta/vault/tree"))
    try await run("p2pcp tree beta:", "vault --write-only").expect(0)
    try await run("p2pcp beta:tree got/", "vault --read-only").expect(0)
  }

  @Test func aRefusalIsOneThoughTheLoginEndsLongAfterIt() async throws {
    try site.files.write("slow", "SSH_ORIGINAL_COMMAND=$3 \(Program.path) serve-ssh vault --read-only; sleep 1; exit 4")
    try await site.run("export REMOTE= FAR_END='sh \(site.files["slow"])'; p2pcp tree beta:").expect(
      4, saying: "refuses")
  }

  @Test func aHomeFolderKeepsItsKeys() async throws {
    try site.write("authorized_keys")
    #expect(try await run("p2pcp authorized_keys beta:.ssh/", ".").status != 0)
    try await run("p2pcp beta:.ssh/authorized_keys got", ".").expect(1)
    #expect(try site.files.text("beta/.ssh/authorized_keys") == "beta/.ssh/authorized_keys")
  }

  @Test func otherProgramsAndAMissingFolderAreRefused() async throws {
    try await run("$FAR_END sh -c 'rsync --server .'", "beta/vault").expect(4, saying: "only for copies with p2pcp")
    try await run("p2pcp tree beta:", "unmounted/vault").expect(1, saying: "mounted")
  }
}
