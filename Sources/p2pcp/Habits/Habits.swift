import P2PSystem
import P2PWire

/// Puts the options of scp and rsync on a line into p2pcp's own spelling, or refuses them.
struct Habits {
  private(set) var words: [BytePath] = []
  private(set) var borrowed = BorrowedOptions()
  private let command: Command
  private let isSCP: Bool
  private var rest: ArraySlice<BytePath>
  private var evidence: LineEvidence

  /// They ask for what is done anyway.
  private static let defaults: Set = ["-r", "-C"]
  private static let rsyncsDefaults: Set = [
    "-l", "--links", "-t", "--times", "-S", "--sparse", "--partial", "--recursive", "--stats", "--human-readable", "-z",
    "-P", "--progress",
  ]
  private static let synonyms: [String: Option] = [
    "-e": .ssh, "--rsh": .ssh, "--delete-after": .delete, "--remove-source-files": .removeSource, "-i": .verbose,
  ]
  /// To rsync, `-A` includes `-p`.
  private static let archiveParts: [String: NotKept] = [
    "-H": .hardLinks, "--hard-links": .hardLinks, "-X": .attributes, "--xattrs": .attributes,
    "-A": [.accessLists, .widerModes], "--acls": [.accessLists, .widerModes], "-o": .owners, "--owner": .owners,
    "-g": .groups, "--group": .groups, "-D": .specialFiles,
  ]

  /// `isSCP` is as in `Arguments`.
  init(_ typed: ArraySlice<BytePath>, for command: Command, isSCP: Bool) throws(Failure) {
    (self.command, self.isSCP, rest) = (command, isSCP, typed)
    evidence = LineEvidence(typed, for: command, isSCP: isSCP)
    while command.options.contains(.ssh), let word = rest.first, word != "--" {
      rest.removeFirst()
      if word.bytes.starts(with: [.dash, .dash]) {
        let name = word.bytes.prefix { $0 != UInt8(ascii: "=") }
        try take(
          printable(name), attached: name.count < word.length ? BytePath(word.bytes.dropFirst(name.count + 1)) : nil)
      } else if word.bytes.first == .dash, word.length > 1 {
        try take(letters: word)
      } else {
        words.append(word)
      }
    }
    words += rest
  }

  private var copies: Bool { command.options.contains(.archive) }

  private mutating func take(letters word: BytePath) throws(Failure) {
    // A long option has been given one dash, and its letters might all be options.
    if command.option(spelled: "-\(word)") != nil { throw command.unknownOption(word.description, isImplied: isSCP) }
    var letters = word.bytes.dropFirst()
    while let letter = letters.popFirst() {
      let (spelling, after) = (printable([.dash, letter]), letters.isEmpty ? nil : BytePath(letters))
      if command.option(spelled: spelling) == nil, let own = SCPOption(rawValue: spelling),
        try evidence.isMeantForSCP(own, in: word, attached: after, next: rest.first)
      {
        try take(own, value: own.takesValue ? try value(of: spelling, after) : "")
        if own.takesValue { return }
      } else if spelling == "-p", after == nil, let port = rest.first, UInt16(port.description) != nil, !port.exists,
        isSCP
      {
        throw .usage("there is no source \"\(port)\"", hint: "As for scp, the port is -P \(port).")
      } else if spelling == "-e" {
        return try take(spelling, attached: after)
      } else if word == "-h", isSCP {
        throw .usage(
          "-h asks p2pcp for help, but rsync for readable sizes",
          hint: "Write --help, or leave it out: sizes are always readable.")
      } else if spelling != "-h" || word == "-h" {
        // In rsync's -avh, that one asks for sizes that people can read.
        try take(spelling, attached: nil, in: word)
      }
    }
  }

  private mutating func take(_ option: SCPOption, value: BytePath) throws(Failure) {
    switch option {
    case .limit: try add(.limit, BytePath("\((Int(value.description) ?? 0) * 128)"))
    case .batch: borrowed.sshOptions += ["-o", "BatchMode=yes"]
    case .port: borrowed.sshOptions += ["-p", value]
    case .program, .server:
      throw .usage("scp's \(option.rawValue) is not supported", hint: "--ssh names the program that logs in.")
    case .ipv4, .ipv6: borrowed.sshOptions.append(BytePath(option.rawValue))
    case .identity, .settings, .jump, .setting: borrowed.sshOptions += [BytePath(option.rawValue), value]
    }
  }

  private mutating func take(_ spelling: String, attached: BytePath?, in word: BytePath? = nil) throws(Failure) {
    let isBareCompress = spelling == "--compress" && isSCP && attached == nil && !LineEvidence.isLevel(rest.first)
    if let own = command.option(spelled: spelling), !isBareCompress {
      words.append(BytePath(Array(spelling.utf8) + (attached.map { "=".utf8 + Array($0.bytes) } ?? [])))
      if own.placeholder != nil, attached == nil, let value = rest.popFirst() { words.append(value) }
      return
    }
    guard !copies || !Self.defaults.contains(spelling) || attached != nil else {
      // p2pcp needs no -r, and scp lacks the other options.
      if spelling == "-r", evidence.showsRsync { borrowed.isRsync = true }
      return
    }
    borrowed.isRsync = true
    if let option = Self.synonyms[spelling] {
      try add(option, option.placeholder == nil ? attached : try value(of: spelling, attached), typed: spelling)
    } else if copies, attached == nil, let part = Self.archiveParts[spelling] {
      borrowed.archiveParts.formUnion(part)
    } else if copies, spelling == "--bwlimit" {
      let rate = try value(of: spelling, attached).description.trimmed
      if Double(rate) != 0 { try add(.limit, BytePath(Double(rate) == nil ? rate : rate + "K")) }
    } else if copies, spelling == "--info", try value(of: spelling, attached).description.lowercased() == "progress2" {
      return
    } else if !copies || attached != nil || !Self.rsyncsDefaults.contains(spelling) && !isBareCompress {
      throw command.refusal(of: spelling, in: word, isImplied: isSCP)
    }
  }

  private mutating func add(_ option: Option, _ value: BytePath?, typed: String? = nil) throws(Failure) {
    guard command.options.contains(option) else {
      throw .usage("\(typed ?? option.flag) is not supported by `p2pcp \(command.name)`")
    }
    words.append(BytePath(Array(option.flag.utf8) + (value.map { "=".utf8 + Array($0.bytes) } ?? [])))
  }

  private mutating func value(of spelling: String, _ attached: BytePath?) throws(Failure) -> BytePath {
    guard let value = attached ?? rest.popFirst(), !value.isEmpty else { throw .usage("\(spelling) needs a value") }
    return value
  }
}

extension Arguments {
  /// From a line as it was typed.
  init(typed: ArraySlice<BytePath>, for command: Command, isSCP: Bool) throws(Failure) {
    let habits = try Habits(typed, for: command, isSCP: isSCP)
    try self.init(parsing: habits.words[...], for: command, isSCP: isSCP)
    borrowed = habits.borrowed
    let peers = operands + all(.to) + all(.source)
    if let option = borrowed.sshOptions.first, !peers.contains(where: \.isRemotePath), !has(.peersFrom) {
      throw .usage(
        "\(option == "-p" ? "-P" : option) applies only to ssh peers (host:dir, ssh://…)",
        hint: option == "-p" ? "For a receiver on another port, write host:PORT." : nil)
    }
  }
}
