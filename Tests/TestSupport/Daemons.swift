import P2PSystem

extension LabHost {
  /// Starts an Avahi daemon, and the host's system bus if it has none yet. Returns the daemon, to be stopped.
  @discardableResult
  package func startAvahi() async throws -> Child {
    if !system.exists("bus") { try await startBus() }
    let settings = try system.write("avahi.conf", "[server]\nhost-name=\(name)\n[wide-area]\nenable-wide-area=no\n")
    let daemon = try await startWithPrivateRun(
      ["avahi-daemon", "--file", settings, "--no-drop-root", "--no-chroot", "--no-rlimits"])
    try await daemon.waitForErrors(containing: "startup complete")
    return daemon
  }

  /// Starts sshd for root, whose sessions get this host's home folder and bus, and `environment`.
  ///
  /// Returns a file for `ssh -F`, with which the host is reached by its name or address.
  package func startSSH(environment extra: [String: String] = [:]) async throws -> String {
    let key = system["ssh-key"]
    try await Command(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key]).check()
    let variables = Command([], environment: environment.merging(extra) { $1 }).environment
    let settings = try system.write(
      "sshd_config",
      """
      HostKey \(key)
      AuthorizedKeysFile \(key).pub .ssh/authorized_keys
      StrictModes no
      PidFile none
      MaxStartups 100
      SetEnv \(variables.map { "\"\($0)=\($1)\"" }.joined(separator: " "))

      """)
    // So that no session starts in root's real home folder.
    let accounts = try await system.write(
      "passwd", shell("awk -F: -v OFS=: '$1 == \"root\" { $6 = ENVIRON[\"HOME\"] } 1' /etc/passwd"))
    let daemon = try await startWithPrivateRun(
      ["sh", "-ec", "mount --bind \(accounts) /etc/passwd; exec /usr/sbin/sshd -D -e -f \(settings)"])
    try await daemon.waitForErrors(containing: "Server listening on 0.0.0.0")
    return try system.write(
      "ssh_config",
      """
      Host \(name) \(address)
        HostName \(address)
        User root
        IdentityFile \(key)
        HostKeyAlias \(name)
        UserKnownHostsFile \(try system.write("known_hosts", name + " " + system.text("ssh-key.pub")))
        BatchMode yes
        KexAlgorithms curve25519-sha256

      """)
  }

  private func startBus() async throws {
    let settings = try system.write(
      "bus.conf",
      """
      <busconfig>
        <listen>unix:path=\(system["bus"])</listen>
        <policy context="default">
          <allow user="*"/>
          <allow own="*"/>
          <allow send_destination="*"/>
          <allow receive_sender="*"/>
        </policy>
      </busconfig>
      """)
    try await start(Command(["dbus-daemon", "--nofork", "--print-address", "--config-file", settings]))
      .waitForLine(containing: "unix:")
  }

  /// Daemons keep their sockets and process ids in `/run`, where they would meet those of other hosts.
  private func startWithPrivateRun(_ arguments: [String]) async throws -> Child {
    let script = #"mount -t tmpfs run /run; mkdir /run/sshd; exec "$@""#
    return try await start(Command(["unshare", "--mount", "sh", "-ec", script, "sh"] + arguments))
  }
}
