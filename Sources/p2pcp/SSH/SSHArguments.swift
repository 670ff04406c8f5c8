import P2PSystem

extension SSHTarget {
  /// As with scp, what `ssh_config` sets up for a person's login to the host must not apply.
  private static let overrides = [
    "RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no", "ForwardAgent=no", "ForwardX11=no",
  ]

  /// The command line that logs in here. `ssh` is the program, with any arguments that the user gave it.
  func arguments(of ssh: [BytePath], adding flag: String) -> [BytePath] {
    let login = (user.map { ["-l", $0] } ?? []) + (port.map { ["-p", String($0)] } ?? [])
    // Another program might not know these options.
    let options = ssh.contains { $0.components.last == "ssh" } ? Self.overrides.flatMap { ["-o", $0] } : []
    return ssh + ([flag] + options + login + ["--", host]).map { BytePath($0) }
  }
}
