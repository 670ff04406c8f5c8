import P2PSystem

/// The words after a command's name, sorted into options and operands as `getopt_long` would.
///
/// Unlike there, an abbreviation is refused: the next new option could make a script's ambiguous.
struct Arguments {
  /// In the order given. An option without a value has an empty one.
  private(set) var given: [(option: Option, value: BytePath)] = []
  var operands: [BytePath] = []
  /// The line named no command, and the last operand means what it does to scp.
  let isSCP: Bool
  /// For each `--exclude` whose value is a word of its own: that word and all that follow.
  private(set) var wordsAfterExcludes: [ArraySlice<BytePath>] = []

  init(parsing words: ArraySlice<BytePath>, for command: Command, isSCP: Bool = false) throws(Failure) {
    self.isSCP = isSCP
    var rest = words
    while let word = rest.popFirst() {
      if word == "--" {
        operands += rest
        break
      } else if try command.passesOver(word, before: rest.first) {
        continue
      } else if word.bytes.starts(with: [.dash, .dash]) {
        let spelled = word.bytes.prefix { $0 != UInt8(ascii: "=") }
        let attached = spelled.count < word.bytes.count ? word.bytes.dropFirst(spelled.count + 1) : nil
        try add(try command.option(spelled: spelled, in: spelled), attached: attached, rest: &rest)
      } else if word.bytes.first == .dash, word.bytes.count > 1 {
        for letter in word.bytes.dropFirst() where try !command.passesOver(BytePath([.dash, letter]), before: nil) {
          // In rsync's -avh it asks for sizes that people can read.
          if isSCP, letter == UInt8(ascii: "h") { continue }
          try add(try command.option(spelled: [.dash, letter], in: word.bytes), attached: nil, rest: &rest)
        }
      } else {
        operands.append(word)
      }
    }
    guard has(.help) || command.operands.count.contains(operands.count) else {
      let extra = operands.dropFirst(command.operands.count.upperBound).first
      let usage = "usage: \(command.synopsis)" + (command.options.count > 1 ? " [OPTION...]" : "")
      throw .usage(extra.map { "unexpected argument \"\($0)\"" } ?? "an argument is missing", hint: usage)
    }
  }

  private mutating func add(_ option: Option, attached: ArraySlice<UInt8>?, rest: inout ArraySlice<BytePath>)
    throws(Failure)
  {
    guard let placeholder = option.placeholder else {
      guard attached == nil else { throw .usage("\(option.flag) takes no value") }
      return given.append((option, ""))
    }
    if option == .exclude, attached == nil { wordsAfterExcludes.append(rest) }
    // An empty value is most often a script's unset variable, and must not pass for the default.
    guard let value = attached.map({ BytePath($0) }) ?? rest.popFirst(), !value.isEmpty || option == .exclude else {
      throw .usage("\(option.flag) needs a value", hint: "Usage: \(option.flag) \(placeholder)")
    }
    given.append((option, value))
  }

  func has(_ option: Option) -> Bool { given.contains { $0.option == option } }
  func all(_ option: Option) -> [BytePath] { given.filter { $0.option == option }.map(\.value) }
  /// Of options that contradict each other, the last one counts.
  func last(of options: [Option]) -> Option? { given.last { options.contains($0.option) }?.option }

  subscript(option: Option) -> BytePath? { all(option).last }
}

extension Command {
  private static let adviceOnOtherTools = [
    "-e": "Use --ssh COMMAND.", "-i": "Use --ssh 'ssh -i KEY'.", "-o": "Use --ssh 'ssh -o OPTION'.",
    "-F": "Use --ssh 'ssh -F FILE'.", "-J": "Use --ssh 'ssh -J HOST'.",
    "-S": "Use --ssh COMMAND. Holes are always kept.",
    "-l": "Use --limit with a unit, such as 1Mbit.", "--bwlimit": "Use --limit with a unit, such as 100K.",
    "-H": "-a keeps hard links.", "-A": "-a keeps ACLs.", "-X": "-a keeps extended attributes.",
    "--filter": "Use --include and --exclude.",
    "--partial": "What is unfinished is always kept, and resumed.",
    "--remove-source-files": "Use --remove-source, when sending.",
    "--ignore-existing": "Use --on-conflict skip.",
  ]

  private var copies: Bool { name == "send" || name == "get" }

  /// Whether the word is a flag of scp or rsync that asks for what is done anyway.
  fileprivate func passesOver(_ word: BytePath, before next: BytePath?) throws(Failure) -> Bool {
    guard copies || name == "ls", word.bytes.first == .dash else { return false }
    if !word.bytes.starts(with: [.dash, .dash]), let flag = word.bytes.lastIndex(of: UInt8(ascii: "P")) {
      let attached = BytePath(word.bytes[(flag + 1)...])
      if let value = attached.isEmpty ? next : attached, let port = UInt16(value.description), !value.exists {
        throw .usage("-P takes no port here", hint: "Write ssh://host:\(port)/~/dir, or add --ssh 'ssh -p \(port)'.")
      }
    }
    return copies && ["-r", "-z", "-C", "-P", "--progress"].contains(word)
  }

  fileprivate func option(spelled: ArraySlice<UInt8>, in word: ArraySlice<UInt8>) throws(Failure) -> Option {
    let spelling = printable(spelled)
    if let option = options.first(where: { $0.spellings.contains(spelling) }) { return option }
    let bare = String(printable(word).drop { $0 == "-" })
    var hint = "`p2pcp help \(name)` lists the options."
    // Among other letters these are rsync's, and mean something else than to scp.
    if copies, word.count > 2, ["-l", "-i", "-o"].contains(spelling) {
      hint = spelling == "-i" ? "-v lists each entry." : "-a keeps links and owners."
    } else if copies, let advice = Self.adviceOnOtherTools[spelling] {
      hint = advice
    } else if bare.count > 1, let guess = nearest(to: bare, among: options.map(\.name)), bare != "no-" + guess {
      hint = "Did you mean --\(guess)?"
    }
    throw .usage("`p2pcp \(name)` has no option \(word.count > 2 ? printable(word) : spelling)", hint: hint)
  }
}
