import P2PSecurity
import P2PSystem
import PeerTransfer

/// Refuses the lines that could mean two things, where the wrong guess would delete or replace files. Each refusal shows
/// how to spell either meaning.
struct AmbiguousLines {
  private let arguments: Arguments

  static let mixedSources = Failure.usage(
    "local and remote sources cannot be mixed", hint: "Use a separate command for each.")

  init(_ arguments: Arguments) { self.arguments = arguments }

  /// For each source as it was typed.
  func check(source: BytePath, isRemote: Bool) throws(Failure) {
    guard !source.isEmpty else { throw .usage("a source is empty", hint: "Is a shell variable unset?") }
    if isRemote { try checkFolderIsNamed(source) }
    let path = isRemote ? source.remoteParts?.path ?? source : source
    if arguments.has(.delete), !arguments.has(.as), path == "/." {
      throw Self.unnamed(source, meaning: "the root folder", spelled: arguments.isSCP ? "\(source)/." : "/ --as .")
    }
    try checkLastDot(of: source)
    let mayBeRsyncs = arguments.has(.archive) || arguments.has(.delete) || arguments.borrowed.isRsync
    guard arguments.isSCP, mayBeRsyncs, !path.meansContents,
      path.components.last.map({ $0 == ".." || path.bytes.last == .slash && !(isRemote && $0 == "~") }) == true,
      isRemote || path.isFolder
    else { return }
    let folder = BytePath(source.bytes.reversed().drop { $0 == .slash }.reversed())
    throw .usage(
      "\"\(source)\" means the folder's contents to rsync, and the folder itself to scp",
      hint: "Write \(folder)/. for the contents, or \(path.components.last == ".." ? "its name" : "\(folder)") "
        + "for the folder itself.")
  }

  /// The shell turns `--exclude *.key` into a pattern for the first such file, and sources for the others.
  func checkPatternsAreQuoted() throws(Failure) {
    for words in arguments.wordsAfterExcludes {
      guard let first = words.first, let name = first.components.last?.bytes, let dot = name.lastIndex(of: .dot)
      else { continue }
      let (start, end) = (first.bytes.dropLast(name.count), name[dot...])
      func fits(_ name: ArraySlice<UInt8>) -> Bool { name.first != .dot && name.suffix(end.count) == end }
      let typed = words.prefix { $0.bytes.starts(with: start) && fits($0.bytes.dropFirst(start.count)) }
      guard typed.count > 1, Set(typed).count == typed.count else { continue }
      var matches: Set<BytePath> = []
      try? LinuxHandle.workingFolder.open(first.folder, .folder(following: true)).forEachName {
        if fits($0.bytes) { matches.insert(BytePath(start + $0.bytes)) }
      }
      guard matches == Set(typed) else { continue }
      let pattern = BytePath(start + "*".utf8 + end)
      throw .usage(
        "the shell seems to have expanded \(pattern), so that \"\(typed[typed.startIndex + 1])\" is a source",
        hint: "Write --exclude '\(pattern)' to leave them all out, or --exclude=\(first) for that one alone.")
    }
  }

  func checkLastDot(of source: BytePath) throws(Failure) {
    guard !arguments.isSCP, arguments.has(.delete), !arguments.has(.as), source.bytes.suffix(2) == [.slash, .dot]
    else { return }
    let folder = BytePath(source.bytes.dropLast(2))
    throw .usage(
      "\"\(source)\" means the folder's contents without a command, but the folder itself here",
      hint: "Write \(folder) --as . for the contents, or \(folder) for the folder itself.")
  }

  /// For a line without a command whose `last` operand has been taken off, if that is at a server.
  func checkDestinationIsSingle(_ last: BytePath?) throws(Failure) {
    let (remote, local) = (arguments.operands.filter { $0.isRemotePath && !$0.exists }, arguments.operands)
    guard !remote.isEmpty else { return }
    guard let last, local.suffix(remote.count) == remote[...] else { throw Self.mixedSources }
    let words = local.dropLast(remote.count).map(\.description) + (remote + [last]).map { "--to \($0)" }
    throw .usage(
      "a copy without a command takes only one destination",
      hint: "For several, write: p2pcp send " + words.joined(separator: " "))
  }

  /// With a peer from the config file, `send FILE /mnt/usb` would give that peer the whole disk.
  func checkDefaultPeerIsMeant() throws(Failure) {
    guard [Option.to, .peersFrom].contains(where: { arguments.has($0) && !arguments.isTyped($0) }),
      let last = arguments.operands.dropFirst().last, last.isFolder
    else { return }
    throw .usage(
      "\"\(last)\" may be the destination, or one more source for the peer in the config file",
      hint: "Name the destination with --to.")
  }

  func check(remoteDestination word: BytePath) throws(Failure) {
    if !arguments.has(.into) { try checkFolderIsNamed(word) }
  }

  func check(localDestination folder: BytePath) throws(Failure) {
    guard !folder.isEmpty else { throw .usage("the destination is empty", hint: "Is a shell variable unset?") }
    let isHome = Machine.home.map { folder.bytes == $0.bytes + [.slash] } == true
    guard arguments.has(.delete), !arguments.has(.into), folder == "/" || isHome else { return }
    throw Self.unnamed(folder, meaning: isHome ? "the home folder" : "the root folder", spelled: "\(folder).")
  }

  /// For the last operand of a line that names neither a command nor a host.
  func checkIsNoPeer(_ word: BytePath) throws(Failure) {
    guard word.mayBePeer else { return }
    throw .usage(
      "\"\(word)\" does not exist on this machine, and may be meant as a peer",
      hint: "Write \(word): to go through ssh, `send --to \(word)` for a receiver, or ./\(word) to copy it here.")
  }

  /// For a `send` that names no peer.
  func checkLastSourceIsNoPeer() throws(Failure) {
    guard !arguments.isSCP, let word = arguments.operands.dropFirst().last, word.mayBePeer else { return }
    throw .usage("there is no source \"\(word)\"", hint: "To send to that machine, write --to \(word).")
  }

  /// As a path, it would be a folder called `relay:` on this machine.
  func checkNoOperandIsARoom() throws(Failure) {
    guard arguments.options.contains(.ssh),
      let index = arguments.operands.firstIndex(where: { RelayURL.isMeant(by: $0.description) })
    else { return }
    let (url, sends) = (arguments.operands[index], index > 0 && arguments.options.contains(.to))
    let command = arguments.isSCP ? sends ? "send" : "get" : arguments.section
    throw .usage(
      "\"\(url)\" is a peer, and not a path",
      hint: "Write: p2pcp \(command) PATH \(sends || command == "send" ? "--to" : "--from") "
        + (RelayURL(url.description)?.description ?? "relay://HOST:PORT/ROOM"))
  }

  /// What comes from one host must not replace, delete or pass for what comes from another.
  func check(hosts: [(name: String, paths: [BytePath])]) throws(Failure) {
    for (index, first) in hosts.enumerated() where !arguments.has(.perHost) {
      for second in hosts.dropFirst(index + 1) {
        for path in first.paths
        where second.paths.contains(where: { RawPath(path: path).mayArrive(as: RawPath(path: $0)) }) {
          throw .usage(
            "two sources may be named \"\(path.components.last ?? path)\": at \(first.name) and at \(second.name)",
            hint: "--per-host gives each host a folder of its own.")
        }
      }
    }
  }

  /// `host:$DIR` and `host:$DIR/` are such words when the variable is not set.
  private func checkFolderIsNamed(_ word: BytePath) throws(Failure) {
    let afterHost = word.withSSHScheme.bytes.dropFirst("ssh://".count).drop { $0 != .slash }
    let path = word.remoteParts?.path ?? BytePath(afterHost.starts(with: "/~".utf8) ? afterHost.dropFirst() : afterHost)
    let isRoot = !path.isEmpty && path.bytes.allSatisfy { $0 == .slash }
    let isHome =
      path.isEmpty
      || path.bytes.first == UInt8(ascii: "~") && path.bytes.last == .slash
        && path.bytes.split(separator: .slash).count == 1
    guard arguments.has(.delete), isRoot || isHome else { return }
    throw Self.unnamed(word, meaning: isRoot ? "the root folder" : "the home folder", spelled: "\(word).")
  }

  private static func unnamed(_ word: BytePath, meaning: String, spelled: String) -> Failure {
    .usage(
      "\"\(word)\" names no folder, so --delete is refused: a variable may be unset",
      hint: "Name the folder, or write \(spelled) if you mean \(meaning).")
  }
}

extension BytePath {
  fileprivate var mayBePeer: Bool {
    guard !exists, !bytes.contains(.slash) else { return false }
    return description.contains("@")
      || (try? PairedPeer.all())?.contains { PeerName.same($0.name, description) } == true
  }
}
