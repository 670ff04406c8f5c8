/// One option of a command: all that parsing, the config file, help and completions know of it.
struct Option: Equatable {
  /// What a shell can offer for a value or an operand.
  enum Completion: Equatable {
    case nothing, file, folder, peer, command
    case oneOf([String])
  }

  /// Whether it may stand in the config file.
  enum Lasting { case may, never, deletes }

  let name: String
  let letter: Character?
  /// Stands for the value in help; nil if the option takes none.
  let placeholder: String?
  let completion: Completion
  let lasting: Lasting
  let help: String

  init(
    _ name: String, letter: Character? = nil, value placeholder: String? = nil, completing: Completion = .nothing,
    lasting: Lasting = .may, _ help: String
  ) {
    (self.name, self.letter, self.placeholder) = (name, letter, placeholder)
    (self.completion, self.lasting) = (completing, lasting)
    self.help = help
  }

  var flag: String { "--" + name }
  var spellings: [String] { (letter.map { ["-\($0)"] } ?? []) + [flag] }
  /// As in `-n, --dry-run` or `--to PEER`.
  var synopsis: String { spellings.joined(separator: ", ") + (placeholder.map { " " + $0 } ?? "") }
}

/// One command: its operands, its options and what carries it out.
struct Command {
  struct Operands {
    var synopsis = ""
    var count = 0...0
    var completion = Option.Completion.nothing
  }

  let name: String
  /// Nil for a command that only other programs run, which help and completions leave out.
  let summary: String?
  let operands: Operands
  let options: [Option]
  /// By name, for the options that mean something else here.
  private let ownHelp: [String: String]
  let run: @Sendable (Arguments, Console) async throws -> ExitCode

  init(
    _ name: String, _ summary: String?, operands: Operands = Operands(), options: [Option] = [],
    ownHelp: [String: String] = [:], run: @escaping @Sendable (Arguments, Console) async throws -> ExitCode
  ) {
    (self.name, self.summary, self.operands) = (name, summary, operands)
    self.options = options + [.help]
    (self.ownHelp, self.run) = (ownHelp, run)
  }

  /// Whether the config file may have a section of its name. `verify` takes that of the copy.
  var hasSection: Bool { options.contains(.config) && name != "verify" }

  func help(for option: Option) -> String { ownHelp[option.name] ?? option.help }

  var synopsis: String { "p2pcp \(name)" + (operands.synopsis.isEmpty ? "" : " " + operands.synopsis) }
}
