import P2PSystem

/// Lays out the texts of `p2pcp help`.
enum Help {
  /// The page about lines without a command, and the other words that lead to it.
  static let copyTopics = ["copy", "cp", "scp", "rsync"]

  static func run(_ arguments: Arguments, _ console: Console) throws -> ExitCode {
    guard let topic = arguments.operands.first else {
      console.list(overview)
      return .success
    }
    console.list(copyTopics.contains(topic.description) ? copyPage : page(for: try Command.named(topic)))
    return .success
  }

  static var overview: String {
    let commands = Command.listed.map { [$0.name, $0.summary ?? ""] }
    return """
      p2pcp moves files between machines: fast, encrypted, verified and resumable.

      Usage: p2pcp SOURCE... DEST [OPTION...]
             p2pcp COMMAND [OPTION...]

      \(section(HelpPage.overview))

      \(section("Commands", commands))

      `p2pcp help COMMAND` describes a command, and `p2pcp help copy` the form without
      one. `p2pcp --version` prints the version, and `man p2pcp` has the rest.
      """
  }

  static var copyPage: String {
    let (send, get) = (Command.all.first { $0.name == "send" }!, Command.all.first { $0.name == "get" }!)
    let onlyWithCommand: [Option] = [.to, .source, .peersFrom, .noForward, .senderKey, .bothWays, .dir, .conflict]
    let options = (send.options + get.options.filter { !send.options.contains($0) }).filter {
      !onlyWithCommand.contains($0)
    }
    var text = HelpPage.copy
    for (title, other) in [("Only to send:  ", get), ("Only to fetch: ", send)] {
      let own = options.filter { !other.options.contains($0) && $0.name != "on-conflict" }
      text.notes.append(title + own.map(\.flag).joined(separator: " "))
    }
    return page(
      usage: "p2pcp [OPTION...] SOURCE... DEST",
      summary: "Copy as scp, rsync and cp do. Either side can be [USER@]HOST:PATH, through ssh",
      text, options: options, describe: \.help)
  }

  static func page(for command: Command) -> String {
    var text = HelpPage.byCommand[command.name] ?? HelpPage()
    if command.hasSection { text.notes.append("Defaults go under [\(command.name)] in ~/.config/p2pcp/config.") }
    return page(
      usage: command.synopsis + (command.options.count > 1 ? " [OPTION...]" : ""),
      summary: command.summary ?? "For use by other programs", text, options: command.options, describe: command.help)
  }

  private static func page(
    usage: String, summary: String, _ text: HelpPage, options: [Option], describe: (Option) -> String
  ) -> String {
    var rest = options.filter { !text.common.contains($0) }
    var groups = text.common.isEmpty ? [] : [("Common options", text.common)]
    for (title, members) in text.common.isEmpty ? [] : HelpPage.groups {
      groups.append((title, members.filter(rest.contains)))
      rest.removeAll(where: members.contains)
    }
    groups.append((text.common.isEmpty ? "Options" : "Other options", rest))
    // All groups share one column.
    var lines = columns(
      groups.flatMap(\.1).map { [($0.letter == nil ? "    " : "") + $0.synopsis, describe($0)] }, indent: 2)[...]
    let sections = groups.filter { !$1.isEmpty }.map { title, members in
      ([title + ":"] + members.compactMap { _ in lines.popFirst() }).joined(separator: "\n")
    }
    let parts = ["Usage: " + usage, summary + ".", section(text)] + sections + [text.notes.joined(separator: "\n")]
    return parts.filter { !$0.isEmpty }.joined(separator: "\n\n")
  }

  private static func section(_ page: HelpPage) -> String {
    page.examples.isEmpty
      ? "" : (["Examples:"] + page.examples.map { "  \($0.line)\n      \($0.effect)" }).joined(separator: "\n")
  }

  private static func section(_ title: String, _ rows: [[String]]) -> String {
    ([title + ":"] + columns(rows, indent: 2)).joined(separator: "\n")
  }
}
