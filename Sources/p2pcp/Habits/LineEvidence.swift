import P2PSystem

/// The options of scp that p2pcp reads. To rsync, most of these letters mean something else.
enum SCPOption: String {
  case identity = "-i"
  case settings = "-F"
  case jump = "-J"
  case setting = "-o"
  case port = "-P"
  case limit = "-l"
  case program = "-S"
  case server = "-D"
  case batch = "-B"
  case ipv4 = "-4"
  case ipv6 = "-6"

  var takesValue: Bool { ![.batch, .ipv4, .ipv6].contains(self) }
}

/// What a line shows of the tool that it was written for.
struct LineEvidence {
  private(set) var showsRsync = false
  private var showsSCP = false
  /// How many words that are no options could be values, and leave enough for the operands.
  private var spareWords: Int

  private static let rsyncsLetters = Set("azegtHuxLnbdkKmRWyEI".utf8)
  private static let rsyncsToo: [Option] = [.delete, .exclude, .excludeFrom, .include, .archive]
  private static let scpsLetters = Set("BFJ".utf8)

  /// With one of these, a line needs one operand less.
  private static let likeOperands: [Option] = [.source, .exec, .filesFrom, .stdout]

  /// `isSCP` is as in `Arguments`.
  init(_ words: ArraySlice<BytePath>, for command: Command, isSCP: Bool) {
    let hasStandIn = words.contains { word in Self.likeOperands.contains { word.bytes.starts(with: $0.flag.utf8) } }
    spareWords = (isSCP ? -2 : -1) + (hasStandIn ? 1 : 0)
    var rest = words
    while let word = rest.popFirst() {
      if word == "--" {
        spareWords += exchange(&rest, with: []).count
      } else if word.bytes.starts(with: [.dash, .dash]) {
        let name = printable(word.bytes.prefix { $0 != UInt8(ascii: "=") })
        let own = command.option(spelled: name)
        showsRsync = showsRsync || own.map { Self.rsyncsToo.contains($0) } ?? true
        let hasValue = own.map { $0 == .compress ? Self.isLevel(rest.first) : $0.placeholder != nil }
        if hasValue ?? ["--rsh", "--bwlimit", "--info"].contains(name), word == BytePath(name) { _ = rest.popFirst() }
      } else if word.bytes.first == .dash, word.length > 1 {
        let letters = Self.letters(of: word)
        showsRsync = showsRsync || letters.contains(where: Self.rsyncsLetters.contains)
        showsSCP = showsSCP || letters.contains(where: Self.scpsLetters.contains)
        if letters.count == word.length - 1, "eFJ".utf8.contains(word.bytes.last!) { _ = rest.popFirst() }
      } else {
        showsSCP = showsSCP || word.hasScheme("scp")
        spareWords += 1
      }
    }
  }

  /// Whether `--compress` has one of p2pcp's values behind it, and so is not rsync's.
  static func isLevel(_ word: BytePath?) -> Bool {
    word.map { ["auto", "off"].contains($0.description.lowercased()) || Int($0.description) != nil } == true
  }

  /// `attached` is the rest of `word`. Throws if it could be either.
  mutating func isMeantForSCP(_ option: SCPOption, in word: BytePath, attached: BytePath?, next: BytePath?)
    throws(Failure) -> Bool
  {
    let isAmongRsyncs = Self.letters(of: word).contains(where: Self.rsyncsLetters.contains)
    switch option {
    case .ipv4, .ipv6: return true
    case .batch: return !isAmongRsyncs && Int((attached ?? next)?.description ?? "") == nil
    case .settings, .jump:
      guard !isAmongRsyncs, let value = attached ?? next, value.bytes.first != .dash else { return false }
      return option == .jump ? !value.exists : !value.isFolder && !value.isRemotePath
    default: break
    }
    if let attached {
      return option == .identity ? attached.bytes.contains(.slash) || attached.isKey : option.fits(attached)
    }
    guard let next, next.bytes.first != .dash else { return false }
    // Whatever else is wrong with the line, a key must not become a source.
    let isKey = option == .identity && next.isKey
    guard isKey || spareWords > 0 && option.fits(next) else { return false }
    let isValue: Bool? =
      switch option {
      case .identity where isAmongRsyncs: isKey ? nil : false
      case .identity: isKey || !next.exists || showsSCP ? true : nil
      case .program, .server: next.exists || !showsRsync
      default: !next.exists ? true : showsSCP == showsRsync ? nil : showsSCP
      }
    guard let isValue else {
      throw .usage(
        "\"\(next)\" would be the value of \(option.rawValue) in scp, but a source in rsync",
        hint: "Write \(option.spelling(with: next)) for the first, or leave out \(option.rawValue) for the second.")
    }
    if isValue { spareWords -= 1 }
    return isValue
  }

  /// Without the value that may be attached to the last.
  private static func letters(of word: BytePath) -> ArraySlice<UInt8> {
    let all = word.bytes.dropFirst()
    let last = all.indices.first { index in
      let after = BytePath(all[(index + 1)...])
      return "eFJ".utf8.contains(all[index])
        || all[index] == UInt8(ascii: "o") && SCPOption.setting.fits(after)
        || all[index] == UInt8(ascii: "i") && (after.bytes.contains(.slash) || after.isKey)
    }
    return last.map { all[...$0] } ?? all
  }
}

extension SCPOption {
  /// Whether the word could be its value.
  fileprivate func fits(_ word: BytePath) -> Bool {
    let text = word.description
    return switch self {
    case .port: UInt16(text) ?? 0 > 0
    case .limit: UInt32(text) ?? 0 > 0
    case .setting: text.prefix(while: \.isLetter).count > 1 && ["=", " "].contains(text.first { !$0.isLetter })
    case .program: word.exists ? text.hasSuffix("ssh") && !word.isFolder : !word.isRemotePath
    case .server: text.hasSuffix("sftp-server")
    default: !word.isFolder && !word.isRemotePath
    }
  }

  fileprivate func spelling(with value: BytePath) -> String {
    switch self {
    case .identity: "--ssh 'ssh -i \(value)'"
    default: "'\(rawValue)\(value)'"
    }
  }
}

extension BytePath {
  /// A private or a public key of ssh's, or a pipe that may bring one.
  fileprivate var isKey: Bool {
    guard fileKind(following: true) == .file else { return fileKind(following: true) == .special }
    let start = (try? LinuxHandle.workingFolder.open(expandingHome, .read(following: true)).read(4096, at: 0)) ?? []
    return start.contains("PRIVATE KEY".utf8)
      || ["ssh-", "ecdsa-", "sk-", "PuTTY"].contains { start.starts(with: $0.utf8) }
  }
}
