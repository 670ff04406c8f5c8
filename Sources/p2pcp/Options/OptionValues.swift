import P2PSecurity
import P2PSystem
import PeerTransfer

/// The values of options, each nil if its option was not given.
extension Arguments {
  func value<Value>(_ option: Option, expecting: String, _ parse: (String) -> Value?) throws(Failure) -> Value? {
    guard let word = self[option] else { return nil }
    guard let value = parse(try word.text(for: option).trimmed) else {
      throw .usage("\(option.flag) needs \(expecting), not \"\(word)\"")
    }
    return value
  }

  func text(_ option: Option) throws(Failure) -> String? { try self[option]?.text(for: option) }

  func peerName(_ option: Option) throws(Failure) -> String? {
    guard let name = try text(option)?.trimmed else { return nil }
    if let problem = PeerName.problem(with: name) {
      throw .usage("\(Format.quoted(name)) cannot be a name: \(problem)")
    }
    return name
  }

  func integer(_ option: Option, in range: ClosedRange<Int>) throws(Failure) -> Int? {
    try value(option, expecting: "a number from \(range.lowerBound) to \(range.upperBound)") {
      Int($0).flatMap { range.contains($0) ? $0 : nil }
    }
  }

  func timeout(_ option: Option) throws(Failure) -> Duration? {
    try value(option, expecting: "a number of seconds above 0") {
      Quantity.duration($0).flatMap { $0 > .zero ? $0 : nil }
    }
  }

  func conflictPolicy(_ option: Option) throws(Failure) -> ConflictPolicy? {
    let policy = try value(option, expecting: "backup, overwrite, rename or skip") {
      ConflictPolicy.byName[$0.lowercased()]
    }
    guard policy != .rename || !has(.delete) else {
      throw .usage("--on-conflict rename cannot be used with --delete, which would delete the renamed files")
    }
    return policy
  }

  func rate(_ option: Option) throws(Failure) -> Int? {
    try value(option, expecting: "bytes a second (10M, 1.5MiB/s) or bits (100Mbit)", Quantity.rate)
  }

  /// All that `--allow` gives.
  func rights() throws(Failure) -> Set<Right> {
    var rights: Set<Right> = []
    for word in all(.allow).flatMap({ $0.description.split(separator: ",") }).map({ $0.trimmed }) where !word.isEmpty {
      guard let right = Right(rawValue: word.lowercased()) else {
        throw .usage("--allow takes \(Right.allCases.map(\.rawValue).joined(separator: ", ")), not \"\(word)\"")
      }
      rights.insert(right)
    }
    return rights
  }

  /// Empty for all.
  func interfaces() throws(Failure) -> [String] {
    do { return try Interfaces.named(all(.interface).map(\.description)) } catch { throw .usage("\(error)") }
  }

  var outputStyle: Console.Style {
    Console.Style(
      writesJSON: has(.json), outputIsPayload: has(.stdout),
      level: last(of: [.quiet, .verbose]).map { $0 == .quiet ? .quiet : .verbose } ?? .normal)
  }

  func path(_ option: Option) -> BytePath? { self[option]?.expandingHome }

  func sharedKey(_ option: Option) async throws -> SharedKey? {
    guard let path = path(option) ?? Machine.environment("P2PCP_KEY_FILE")?.expandingHome else { return nil }
    return try await offload("key") { try SharedKey(contentsOf: RawPath(path: path)) }
  }
}

extension BytePath {
  func text(for option: Option) throws(Failure) -> String {
    guard let text = String(validating: bytes, as: UTF8.self) else {
      throw .usage("\(option.flag) needs UTF-8 text, not \"\(self)\"")
    }
    return text
  }

  func hasScheme(_ scheme: String) -> Bool {
    String(decoding: bytes.prefix(scheme.count + 3), as: UTF8.self).lowercased() == scheme + "://"
  }

  func fileKind(following: Bool = false) -> FileStatus.Kind? {
    (try? LinuxHandle.workingFolder.status(of: self, following: following))?.kind
  }

  var exists: Bool { fileKind() != nil }

  /// Or a link to one.
  var isFolder: Bool { fileKind(following: true) == .folder }

  /// To scp and rsync, `folder/.` is what the folder holds.
  var meansContents: Bool { bytes.split(separator: .slash).last == [.dot] }

  /// The two parts of scp's `[user@]host:path`. Nil if what follows the colon is a port, or it is an IPv6 address.
  var remoteParts: (login: String, path: BytePath)? {
    let hostEnd = bytes.firstIndex(of: UInt8(ascii: "]")).flatMap {
      bytes[..<$0].contains(UInt8(ascii: "[")) ? $0 : nil
    }
    let firstColon = bytes.firstIndex(of: UInt8(ascii: ":"))
    let isBracketed = hostEnd != nil && firstColon.map { bytes[..<$0].contains(UInt8(ascii: "[")) } == true
    guard let colon = isBracketed ? bytes[hostEnd!...].firstIndex(of: UInt8(ascii: ":")) : firstColon, colon > 0,
      bytes.first != .dash, !bytes[..<colon].contains(.slash), !bytes[colon...].starts(with: "://".utf8)
    else { return nil }
    let path = BytePath(bytes[(colon + 1)...])
    let isAddress =
      path.bytes.contains(UInt8(ascii: ":")) && !isBracketed
      && description.trimmed.prefix { $0 != "%" }.allSatisfy { $0.isHexDigit || $0 == ":" || $0 == "." }
    guard !isAddress, Int128(path.description.trimmed) == nil else { return nil }
    return (String(decoding: bytes[..<colon], as: UTF8.self), path)
  }

  var isRemotePath: Bool { hasScheme("ssh") || hasScheme("scp") || remoteParts != nil }

  /// The path of an `scp://` URL starts at the home folder, unless it has a second slash.
  var withSSHScheme: BytePath {
    guard hasScheme("scp") else { return self }
    let authority = bytes.dropFirst("scp://".count).prefix { $0 != .slash }
    let path = bytes[authority.endIndex...].dropFirst()
    let start = path.first == .slash ? "" : path.starts(with: "~/".utf8) ? "/" : "/~/"
    return BytePath("ssh://".utf8 + Array(authority) + start.utf8 + path)
  }

  /// A shell leaves the tilde in `--dir=~/Inbox` alone, and nobody means a folder called `~`.
  var expandingHome: BytePath {
    guard self == "~" || bytes.starts(with: "~/".utf8), let home = Machine.home else { return self }
    return BytePath(home.bytes + bytes.dropFirst())
  }
}

extension ConflictPolicy {
  static let byName: [String: ConflictPolicy] = [
    "backup": .backup, "overwrite": .overwrite, "skip": .skip, "rename": .rename,
  ]

  var name: String { Self.byName.first { $0.value == self }!.key }
}
