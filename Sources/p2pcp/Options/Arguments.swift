import P2PSystem
import PeerTransfer

/// The words after a command's name, sorted into options and operands as `getopt_long` would.
///
/// Unlike there, an abbreviation is refused: the next new option could make a script's ambiguous.
struct Arguments {
  /// An option without a value has an empty one.
  typealias Given = (option: Option, value: BytePath)

  /// In the order given.
  private(set) var typed: [Given] = []
  /// Those of the config file that apply: from the peers' sections, and then from the command's.
  var defaults: [[Given]] = []
  /// The config file that has been read, and all that it holds.
  var configFile: BytePath?
  var settings: [Setting] = []
  /// Only where the file has sections for peers: who is paired, and the names whose sections apply.
  var pairedPeers: [PairedPeer] = []
  var peerNames: [String] = []
  /// The user has picked it already.
  var pickedPeer: String?
  /// The command whose section applies.
  var section: String
  /// All that the command takes.
  let options: [Option]
  var operands: [BytePath] = []
  /// The line named no command, and the last operand means what it does to scp.
  var isSCP: Bool
  var borrowed = BorrowedOptions()
  /// The line is that of a copy, which is to be checked and not made.
  var verifies = false
  /// For each `--exclude` whose value is a word of its own: that word and all that follow.
  private(set) var wordsAfterExcludes: [ArraySlice<BytePath>] = []

  init(parsing words: ArraySlice<BytePath>, for command: Command, isSCP: Bool = false) throws(Failure) {
    (self.isSCP, section, options) = (isSCP, command.name, command.options)
    var rest = words
    while let word = rest.popFirst() {
      if word == "--" {
        operands += rest
        break
      } else if word.bytes.starts(with: [.dash, .dash]) {
        let spelled = word.bytes.prefix { $0 != UInt8(ascii: "=") }
        let attached = spelled.count < word.bytes.count ? word.bytes.dropFirst(spelled.count + 1) : nil
        try add(try command.option(spelled: spelled, in: spelled), attached: attached, rest: &rest)
      } else if word.bytes.first == .dash, word.bytes.count > 1 {
        for letter in word.bytes.dropFirst() {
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
      return typed.append((option, ""))
    }
    if option == .exclude, attached == nil { wordsAfterExcludes.append(rest) }
    // An empty value is most often a script's unset variable, and must not pass for the default.
    guard let value = attached.map({ BytePath($0) }) ?? rest.popFirst(), !value.isEmpty || option == .exclude else {
      throw .usage("\(option.flag) needs a value", hint: "Usage: \(option.flag) \(placeholder)")
    }
    typed.append((option, value))
  }

  /// Those that win come last.
  var given: [Given] { defaults.allSatisfy(\.isEmpty) ? typed : defaults.reversed().joined() + typed }

  func isTyped(_ option: Option) -> Bool { typed.contains { $0.option == option } }
  func has(_ option: Option) -> Bool { given.contains { $0.option == option } }
  func all(_ option: Option) -> [BytePath] { given.filter { $0.option == option }.map(\.value) }
  /// Of options that contradict each other, the last one counts.
  func last(of options: [Option]) -> Option? { given.last { options.contains($0.option) }?.option }

  subscript(option: Option) -> BytePath? { all(option).last }
}

extension Command {
  func option(spelled spelling: String) -> Option? { options.first { $0.spellings.contains(spelling) } }

  /// The command `isImplied` if the line does not name it.
  func unknownOption(_ word: String, isImplied: Bool = false) -> Failure {
    let bare = String(word.drop { $0 == "-" })
    if bare.hasPrefix("relay"), options.contains(.ssh) {
      return .usage(
        "\(word) is for the machine that waits", hint: "Name the peer by its relay:// URL, or by its paired name.")
    }
    let longer = bare.contains("-") ? options.first { $0.name.hasSuffix("-" + bare) }?.name : nil
    let guess = bare.count > 1 ? longer ?? nearest(to: bare, among: options.map(\.name)) : nil
    return .usage(
      (isImplied ? "there is no option " : "`p2pcp \(name)` has no option ") + word,
      hint: guess.flatMap { bare == "no-" + $0 ? nil : "Did you mean --\($0)?" }
        ?? helpHint(isImplied: isImplied))
  }

  func helpHint(isImplied: Bool) -> String { "`p2pcp help \(isImplied ? "copy" : name)` lists the options." }

  fileprivate func option(spelled: ArraySlice<UInt8>, in word: ArraySlice<UInt8>) throws(Failure) -> Option {
    guard let option = option(spelled: printable(spelled)) else { throw unknownOption(printable(word)) }
    return option
  }
}
