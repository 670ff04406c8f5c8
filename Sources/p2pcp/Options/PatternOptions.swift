import P2PStorage
import P2PSystem
import PeerTransfer

extension Option {
  static let patterns: [Option] = [.exclude, .excludeFrom, .include]
}

extension Arguments {
  fileprivate typealias Lines = AnySequence<ArraySlice<UInt8>>

  /// The lines of `--exclude`, `--include` and `--exclude-from`, in their order. It blocks.
  func patterns() throws -> some Sequence<ArraySlice<UInt8>> { Self.joining(try patternLayers()) }

  /// A file that can be read only once. It blocks.
  var pipedFile: BytePath? {
    [Option.filesFrom, .excludeFrom, .senderKey].flatMap(all).first {
      $0 == "-" || $0.expandingHome.fileKind(following: true) == .special
    }
  }

  /// The typed ones, and then those of each section of the config file that has some.
  fileprivate func patternLayers() throws -> [Lines] {
    let layers = [typed] + defaults.filter { $0.contains { Option.patterns.contains($0.option) } }
    return try layers.map { Lines(try $0.filter { Option.patterns.contains($0.option) }.map(Self.lines).joined()) }
  }

  /// An include wins over what follows it, and any other line over what precedes it. So the layer that is to win
  /// stands on both sides.
  fileprivate static func joining(_ layers: [Lines]) -> Lines {
    Lines((layers + layers.reversed().dropFirst()).joined())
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
  /// A source that only the config file leaves out may have been meant, or may have come from a wildcard. It blocks.
  mutating func readPatterns(_ arguments: Arguments, sources: [(path: BytePath, isFolder: Bool)] = []) throws {
    let layers = try arguments.patternLayers()
    let lines = Arguments.joining(layers)
    compileExcludes(lines)
    // rsync has no commands, and no exceptions with an exclamation mark.
    isTypedForRsync =
      arguments.isSCP && lines.contains { _ in true } && !lines.contains { $0.first == UInt8(ascii: "!") }
    guard layers.count > 1 else { return }
    let (all, typed) = (Excludes(lines: lines), Excludes(lines: layers[0]))
    for (path, isFolder) in sources where !path.meansContents {
      guard let name = path.components.last, all.excludes(name, isFolder: isFolder),
        !typed.excludes(name, isFolder: isFolder)
      else { continue }
      throw Failure.usage(
        "the line names \"\(path)\", and the config file leaves it out",
        hint: "Add --include with its name to copy it, or --exclude to leave it out.")
    }
  }
}
