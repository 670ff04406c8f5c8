import P2PSecurity
import P2PSystem

/// `ssh://[user@]host[:port]/absolute/dir`, or `/~/dir` under the remote home folder; or scp's `[user@]host:dir`.
struct SSHTarget: Equatable {
  var user: String?
  var host: String
  var port: UInt16?
  /// Absolute, or under the home folder behind `./`, or under another user's behind `~user`.
  var folder: BytePath

  var name: String { (user.map { $0 + "@" } ?? "") + host }
  var isAtOtherHome: Bool { folder.bytes.first == UInt8(ascii: "~") }
  /// Without the `./`.
  var plainFolder: BytePath { folder.bytes.first == .dot ? BytePath(folder.bytes.dropFirst(2)) : folder }
}

extension SSHTarget {
  init(_ word: BytePath) throws(Failure) {
    guard let (login, path) = word.remoteParts else {
      try self.init(url: word.withSSHScheme)
      return
    }
    guard path.bytes.first != UInt8(ascii: ":") else {
      throw .usage(
        "\"\(word)\" names a module of an rsync daemon, which p2pcp cannot reach",
        hint:
          "Through ssh, write \(printable(login.utf8)):\(BytePath(path.bytes.dropFirst())), or \(printable(login.utf8)):./\(path) for a name with that colon."
      )
    }
    if let url = RelayURL("relay://\(word)"), word.description.lowercased().hasSuffix("/\(url.room)") {
      throw .usage(
        "\"\(word)\" may be a relay's URL, or a folder through ssh",
        hint: "Write --to \(url) for the relay, or \(printable(login.utf8)):./\(path) for the folder.")
    }
    let isUnderHome = path == "~" || path.bytes.starts(with: "~/".utf8)
    try self.init(url: BytePath("ssh://\(login)/"))
    let relative = path.bytes.dropFirst(isUnderHome ? 2 : 0)
    let isWhole = path.isAbsolute || !isUnderHome && path.bytes.first == UInt8(ascii: "~")
    folder = isWhole ? path : BytePath(Array((relative.isEmpty ? "." : "./").utf8) + relative)
  }

  private init(url: BytePath) throws(Failure) {
    func failure(_ problem: String) -> Failure {
      .usage(
        "the ssh peer \(problem)",
        hint: "Write [user@]host:dir, or ssh://[user@]host[:port]/absolute/dir, or /~/dir under the home folder.")
    }
    let rest = url.bytes.dropFirst("ssh://".count)
    guard let slash = rest.firstIndex(of: .slash) else { throw failure("names no folder") }
    var authority = String(decoding: rest[..<slash], as: UTF8.self)[...]
    if let at = authority.lastIndex(of: "@") {
      guard !authority[..<at].contains(":") else { throw failure("must not hold a password") }
      user = String(decoding: Self.decoded(Array(authority[..<at].utf8)), as: UTF8.self)
      authority = authority[at...].dropFirst()
    }
    let parts = HostPort(parsing: String(authority))
    (host, port) = (parts.host, parts.port.flatMap { UInt16($0) })
    // `host:/dir` is scp's way to write it, and means the same.
    guard (parts.port ?? "").isEmpty || (port ?? 0) > 0 else { throw failure("has no valid port") }
    // ssh may put either into the shell line of a ProxyCommand.
    guard Self.isPlain(host, also: parts.isBracketed ? ":%" : "") else { throw failure("has no valid host") }
    guard Self.isPlain(user ?? "none", also: "@\\") else { throw failure("has no valid user") }

    let path = Self.decoded(Array(rest[slash...]))
    let isUnderHome = path == Array("/~".utf8) || path.starts(with: "/~/".utf8)
    folder = BytePath(isUnderHome ? [.dot] + path.dropFirst(2) : path)
  }

  private static func isPlain(_ word: String, also extras: String) -> Bool {
    !word.isEmpty && word.first != "-"
      && word.allSatisfy { $0.isLetter || $0.isNumber || (".-_+" + extras).contains($0) }
  }

  /// Undoes percent-encoding only if all of the text looks encoded, so that `100%` and `50% of all` stay as typed.
  private static func decoded(_ typed: [UInt8]) -> [UInt8] {
    guard typed.allSatisfy({ (0x21...0x7E).contains($0) }) else { return typed }
    let pieces = typed.split(separator: UInt8(ascii: "%"), omittingEmptySubsequences: false)
    var bytes = Array(pieces[0])
    for piece in pieces.dropFirst() {
      guard let byte = [UInt8](hex: String(decoding: piece.prefix(2), as: UTF8.self))?.first, byte >= 0x20 else {
        return typed
      }
      bytes += [byte] + piece.dropFirst(2)
    }
    return String(validating: bytes, as: UTF8.self) == nil ? typed : bytes
  }
}
