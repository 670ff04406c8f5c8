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
      self = Invocation(style: Console.Style()) { console in
        console.say(Help.overview)
        return .usage
      }
    case "--version", "-V":
      self = Invocation(listing: "p2pcp \(Program.version)")
    case let name? where name == "--help" || name == "-h" && Command.implied(by: words) == nil:
      self = Invocation(listing: Help.overview)
    case let name?:
      do {
        let implied = Command.implied(by: words)
        let command = try implied ?? Command.named(name)
        let typed = try Arguments(typed: words.dropFirst(implied == nil ? 1 : 0), for: command, isSCP: implied != nil)
        var page: String { implied == nil ? Help.page(for: command) : Help.copyPage }
        self = typed.has(.help) ? Invocation(listing: page) : try Invocation(command, typed)
      } catch {
        // A script that asked for JSON gets it, also when the mistake came before that word.
        let flags = words.prefix { $0 != "--" }
        let style = Console.Style(writesJSON: flags.contains("--json"), outputIsPayload: flags.contains("--stdout"))
        self = Invocation(style: style) { _ in throw error }
      }
    }
  }

  private init(_ command: Command, _ typed: Arguments) throws(Failure) {
    try AmbiguousLines(typed).checkNoOperandIsARoom()
    let arguments = try typed.readingConfig(for: Command.all)
    let isForService = command.concernsService ? try SystemService.standIn() : false
    var style = arguments.outputStyle
    let servesOthers = command.listens || command.options.contains(.relayPort)
    style.waitsForReaders = !servesOthers || arguments.has(.once) || arguments.has(.stdout)
    self.init(style: style) { console in
      if isForService { console.say("For the system service:") }
      do { return try await command.run(arguments, console) } catch { throw arguments.locating(Failure(error)) }
    }
  }

  private init(listing text: String) {
    self.init(style: Console.Style()) { console in
      console.list(text)
      return .success
    }
  }
}
