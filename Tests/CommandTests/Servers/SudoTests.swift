import TestSupport
import Testing

/// The real sudo, with rules of the test's own, for the account `nobody`.
@Suite(.takesTurns, .needsMounts) struct SudoTests {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("file")
  }

  private func run(_ line: String, rule: String) async throws -> Child.Outcome {
    try site.files.write("sudoers", "Defaults env_reset, !fqdn\nnobody ALL = \(rule) ALL\n")
    try site.files.write(
      "login",
      """
      mount --bind \(site.files["sudoers"]) /etc/sudoers && mount --bind "$HOME" /mnt && export HOME=/mnt && cd / &&
      exec setpriv --reuid nobody --regid nogroup --clear-groups "$@"
      """)
    return try await site.run("export FAR_END='unshare --mount sh \(site.files["login"])'; " + line)
  }

  @Test func relativePathsStartAtTheLoginsHome() async throws {
    try await run("p2pcp --sudo file beta:etc/ && p2pcp --sudo beta:etc/file back", rule: "NOPASSWD:").expect(0)
    #expect(try await site.shell("stat -c %U beta/etc/file; cat back") == "root\nfile")
  }

  @Test func theLoginsIdentityStaysPrivate() async throws {
    try site.write("beta/.config/p2pcp/identity", "beta/.config/other")
    try await run("p2pcp --sudo beta:.config got/", rule: "NOPASSWD:").expect(0)
    #expect(try site.paths(in: "got") == [".config", ".config/other"])
  }

  @Test func norCanAnotherServerReplaceIt() async throws {
    try site.write("beta/.config/p2pcp/identity", "beta/new/p2pcp/identity")
    try await run("p2pcp --sudo beta:new/p2pcp beta:.config/", rule: "NOPASSWD:").expect(3)
    #expect(try site.files.text("beta/.config/p2pcp/identity") == "beta/.config/p2pcp/identity")
  }

  @Test func aNeedForAPasswordIsNamed() async throws {
    try await run("p2pcp --sudo file beta:", rule: "").expect(1, saying: "sudo", "password is required")
    #expect(try site.paths(in: "beta") == [])
  }
}
