import P2PSystem

/// What the command line asks for, or why it cannot be understood. Either way it has a style of output.
struct Invocation {
  let style: Console.Style
  let run: @Sendable (Console) async throws -> ExitCode
}

extension Invocation {
  init(_ words: [BytePath]) {
    switch words.first {
    case nil:
      self.init(style: Console.Style()) { console in
        console.say(Help.overview)
        return .usage
      }
    case "--version":
      self.init(listing: "p2pcp \(Program.version)")
    case "--help", "-h":
      self.init(listing: Help.overview)
    case let name?:
      do {
        let implied = Command.implied(by: words)
        let command = try implied ?? Command.named(name)
        let arguments = try Arguments(
          typed: words.dropFirst(implied == nil ? 1 : 0), for: command, isSCP: implied != nil)
        if arguments.has(.help) {
          self.init(listing: Help.page(for: command))
        } else {
          var style = arguments.outputStyle
          style.waitsForReaders =
            !["recv", "share"].contains(command.name) || arguments.has(.once) || arguments.has(.stdout)
          self.init(style: style) { try await command.run(arguments, $0) }
        }
      } catch {
        // A script that asked for JSON gets it, also when the mistake came before that word.
        let flags = words.prefix { $0 != "--" }
        let style = Console.Style(writesJSON: flags.contains("--json"), outputIsPayload: flags.contains("--stdout"))
        self.init(style: style) { _ in throw error }
      }
    }
  }

  private init(listing text: String) {
    self.init(style: Console.Style()) { console in
      console.list(text)
      return .success
    }
  }
}
