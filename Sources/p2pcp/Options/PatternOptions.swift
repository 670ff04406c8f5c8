import P2PStorage
import P2PSystem
import PeerTransfer

extension Option {
  static let patterns: [Option] = [.exclude, .excludeFrom, .include]
}

extension Arguments {
  private typealias Lines = AnySequence<ArraySlice<UInt8>>

  /// The lines of `--exclude`, `--include` and `--exclude-from`, in their order. It blocks.
  ///
  /// A source that only the config file leaves out may have been meant, or may have come from a wildcard.
  func patterns(for sources: [BytePath] = [], areHere: Bool = false) throws -> some Sequence<ArraySlice<UInt8>> {
    let given = ([typed] + defaults).map { $0.filter { Option.patterns.contains($0.option) } }
    let layers = try (given.prefix(1) + given.dropFirst().filter { !$0.isEmpty }).map {
      Lines(try $0.map(Self.lines).joined())
    }
    // An include wins over what follows it, and any other line over what precedes it. So the layer that is to win
    // stands on both sides.
    let lines = Lines((layers + layers.reversed().dropFirst()).joined())
    guard layers.count > 1 else { return lines }
    let (all, own) = (Excludes(lines: lines), Excludes(lines: layers[0]))
    func onlyTheFileExcludes(_ name: BytePath, isFolder: Bool) -> Bool {
      all.excludes(name, isFolder: isFolder) && !own.excludes(name, isFolder: isFolder)
    }
    for path in sources where !path.meansContents {
      // What a peer has under that name may be either.
      let kinds = areHere ? [path.isFolder] : [false, true]
      guard let name = path.components.last, kinds.contains(where: { onlyTheFileExcludes(name, isFolder: $0) }) else {
        continue
      }
      throw Failure.usage(
        "you named \"\(path)\", but the config file excludes it",
        hint: "Add --include with its name to copy it, or --exclude to leave it out.")
    }
    return lines
  }

  /// A file that can be read only once. It blocks.
  var pipedFile: BytePath? {
    [Option.filesFrom, .excludeFrom, .senderKey].flatMap(all).first {
      $0 == "-" || $0.expandingHome.fileKind(following: true) == .special
    }
  }

  private static func lines(of option: Option, _ value: BytePath) throws -> Lines {
    guard option != .excludeFrom else { return try ListFile(reading: value.expandingHome, allowsNUL: false).patterns() }
    guard value != "!" else { throw Failure.usage("\(option.flag) '!' is not supported", hint: ListFile.loneMarkHint) }
    let hasSign = value.bytes.starts(with: "- ".utf8) || value.bytes.starts(with: "+ ".utf8)
    // Only a file has comments.
    let sign = hasSign ? "" : option == .include ? "+ " : value.bytes.first == UInt8(ascii: "#") ? "- " : ""
    return Lines([Array(sign.utf8)[...] + value.bytes])
  }
}

extension SendOptions {
  /// It blocks.
  mutating func readPatterns(_ arguments: Arguments, for sources: [BytePath] = [], areHere: Bool = false) throws {
    let lines = try arguments.patterns(for: sources, areHere: areHere)
    compileExcludes(lines)
    // rsync has no commands, and no exceptions with an exclamation mark.
    isTypedForRsync =
      arguments.isSCP && lines.contains { _ in true } && !lines.contains { $0.first == UInt8(ascii: "!") }
  }
}
