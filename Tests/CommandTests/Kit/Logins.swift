import TestSupport

/// Lines in the spelling of scp and rsync, without a network: a stand-in for ssh runs the far end on this machine.
extension Site {
  /// The hosts `beta` and `gamma` have their home folders under those names in the working folder. `$FAR_END` starts
  /// their shell, and `$REMOTE` is their p2pcp; if it is empty, none is named. ssh's words are added to `$LOGINS`.
  func line(_ script: String) throws -> Command {
    let ssh = home(of: .sender) + "/login"
    let standIn = """
      echo "$@" >> "${LOGINS:-/dev/null}"
      while [ "$1" != -- ]; do shift; done
      [ "$2" = 127.0.0.1 ] && name=beta || name=gamma
      export HOME=\(files.path)/$name SSH_CONNECTION="127.0.0.1 1 $2 1"
      mkdir -p "$HOME" && cd "$HOME" && exec $FAR_END sh -c "$3"
      """
    let start = """
      [ -e \(ssh) ] || cat > \(ssh) <<'END'
      \(standIn)
      END
      p2pcp() {
        local remote=${REMOTE-\(Program.path)}
        \(Program.path) "$@" --ssh 'sh \(ssh)' ${remote:+--remote-p2pcp "$remote"}
      }

      """
    let local = script.replacing("beta:", with: "127.0.0.1:").replacing("gamma:", with: "127.0.0.2:")
    return p2pcp([]).with { $0.arguments = ["bash", "-c", start + local] }
  }

  @discardableResult
  func run(_ script: String) async throws -> Child.Outcome { try await line(script).run() }

  /// The sorted paths under a folder, without the backups.
  func paths(in folder: String) throws -> [String] {
    try Tree(files[folder]).paths.filter { !$0.contains(".p2pcp-backups") }
  }

  /// The versions of a path that a receiver has kept, the oldest first.
  func backups(of path: String, in folder: String = "inbox") throws -> [[UInt8]] {
    guard files.exists(folder + "/.p2pcp-backups") else { return [] }
    let kept = try Tree(files[folder + "/.p2pcp-backups"]).items.map { ($0.key.description, $0.value.contents) }
    return kept.filter { $0.0.drop { $0 != "/" } == "/" + path }
      .sorted { $0.0.prefix { $0 != "/" } < $1.0.prefix { $0 != "/" } }.map(\.1)
  }

  func backupTexts(of path: String, in folder: String = "inbox") throws -> [String] {
    try backups(of: path, in: folder).map { String(decoding: $0, as: UTF8.self) }
  }

  func mode(of path: String) async throws -> String { String(try await shell("stat -c %a \(path)").dropLast()) }
}
