import TestSupport
import Testing

/// Settings of ssh and of the remote account with which scp works.
@Suite(.takesTurns, .needsNamespaces) struct SSHSettingsTests {
  let host: LabHost
  private let settings: String

  init() async throws {
    host = try await Lab().host("beta")
    settings = try await host.startSSH()
    try host.home.write("file", "text")
  }

  private func expectArrival(ssh: String, program: String = Program.path) async throws {
    try await host.p2pcp("send", "file", "--to", "ssh://\(host.address)/~/in", "--ssh", ssh, "--remote-p2pcp", program)
      .run().expect(0)
    try expectSame(host.home["in/file"], as: host.home["file"])
  }

  /// Port 22 is sshd's, and so is busy.
  @Test(arguments: [
    "RemoteCommand tmux attach\nRequestTTY force", "LocalForward 127.0.0.1:22 127.0.0.1:9\nExitOnForwardFailure yes",
    "PermitLocalCommand yes\nLocalCommand touch greeted",
  ])
  func whatIsMeantForALoginDoesNotApply(lines: String) async throws {
    let own = try host.home.write("ssh_config", "\(lines)\nInclude \(settings)\n")
    try await expectArrival(ssh: "ssh -F \(own)")
    #expect(!host.home.exists("greeted"))
  }

  /// A script stands in for ssh and does what sshd would, since a test must not change root's login shell.
  @Test(arguments: ["tcsh", "bash", "dash"])
  func anyLoginShellFindsTheProgram(shell: String) async throws {
    let name = #"it's!new \ $HOME"#
    try await host.command(Command(["ln", "-s", Program.path, name])).check()
    let login = try host.home.write("login", "for last; do :; done; exec \(shell) -c \"$last\"")
    try await expectArrival(ssh: "sh \(login)", program: host.home[name])
  }
}
