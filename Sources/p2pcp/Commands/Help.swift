/// The texts of `p2pcp help`.
enum Help {
  static func run(_ arguments: Arguments, _ console: Console) throws -> ExitCode {
    console.list(try arguments.operands.first.map { page(for: try Command.named($0)) } ?? overview)
    return .success
  }

  static var overview: String {
    """
    p2pcp moves files between machines: fast, encrypted, verified and resumable.

    Usage: p2pcp COMMAND [OPTION...]

      on one machine:  p2pcp recv --dir ~/Inbox
      on another:      p2pcp send photos --to beta

      on one machine:  p2pcp share /var/log/app
      on another:      p2pcp get app/today.log --from beta

      through ssh:     p2pcp notes.txt host:docs/      p2pcp host:log .

      to a disk:       p2pcp photos /mnt/usb/          p2pcp verify photos /mnt/usb/

    Commands:
    \(columns(Command.listed.map { [$0.name, $0.summary ?? ""] }, indent: 2).joined(separator: "\n"))

    `p2pcp help COMMAND` lists a command's options, `p2pcp --version` prints the
    version, and `man p2pcp` has the rest.
    """
  }

  static func page(for command: Command) -> String {
    let rows = command.options.map { [($0.letter == nil ? "    " : "") + $0.synopsis, command.help(for: $0)] }
    var notes =
      command.hasSection
      ? "\n\nThe config file holds defaults: one option a line, under the line [\(command.name)]." : ""
    if command.options.contains(.to), command.hasSection { notes += "\nThose for one peer go under [peer NAME]." }
    if command.options.contains(.to) || command.options.contains(.source) {
      notes += "\nA PEER on another network is its relay:// URL at first, and later its name."
    }
    if command.options.contains(.relay) || command.options.contains(.to) {
      notes += "\nHTTPS_PROXY or ALL_PROXY names a proxy for the way to a relay."
    }
    if command.listens { notes += "\nAfter a change, `kill -HUP PID` makes a running \(command.name) read it again." }
    return """
      Usage: \(command.synopsis)\(command.options.count > 1 ? " [OPTION...]" : "")

      \(command.summary ?? "For use by other programs").

      Options:
      \(columns(rows, indent: 2).joined(separator: "\n") + notes)
      """
  }
}
