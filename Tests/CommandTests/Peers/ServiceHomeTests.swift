import Glibc
import TestSupport
import Testing

/// Root's commands in the configuration folder of another account.
@Suite(.takesTurns, .enabled(if: geteuid() == 0, "only root can give a file away")) struct ServiceHomeTests {
  let site: Site

  init() async throws {
    site = try Site()
    try await site.shell("mkdir service; chown 1234:5678 service")
  }

  private func inHome(_ command: Command) -> Command { command.setting("HOME", to: site.files["service"]) }

  private func trust(_ name: String, seed: UInt64) async throws {
    let fingerprint = noise(32, seed: seed).map { String($0 | 16, radix: 16) }.joined()
    try await inHome(site.p2pcp(["trust", fingerprint, "--name", name])).check()
  }

  @Test func whatIsMadeThereBelongsToTheAccount() async throws {
    try await trust("one", seed: 1)
    let receiver = try await Receiver(inHome(site.recv(["--web", "--web-port", "0", "--pair"])))
    try await receiver.process.killAndWait()
    try await site.shell("cd service/.config/p2pcp; ls identity lock pairing peers web-certificate")
    #expect(try await site.shell(#"find service ! \( -uid 1234 -gid 5678 \) -o -mindepth 1 -perm /077"#) == "")
  }

  @Test(arguments: ["1234:1234 600", "0:5678 640"]) func aFileThatIsReplacedKeepsItsOwner(status: String) async throws {
    try await trust("one", seed: 1)
    let (peers, words) = ("service/.config/p2pcp/peers", status.split(separator: " "))
    try await site.shell("chown \(words[0]) \(peers); chmod \(words[1]) \(peers)")
    try await trust("two", seed: 2)
    try await inHome(site.p2pcp(["forget", "one"])).check()
    #expect(try await site.shell("stat -c '%u:%g %a' \(peers)") == status + "\n")
  }

  @Test func aKeyFileStaysWithItsMaker() async throws {
    try await site.p2pcp(["keygen", "service/key"]).check()
    #expect(try await site.shell("stat -c %u service/key") == "0\n")
  }
}
