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
    try value(option, expecting: "backup, overwrite or skip") { ConflictPolicy.byName[$0.lowercased()] }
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

  /// A shell leaves the tilde in `--dir=~/Inbox` alone, and nobody means a folder called `~`.
  var expandingHome: BytePath {
    guard self == "~" || bytes.starts(with: "~/".utf8), let home = Machine.home else { return self }
    return BytePath(home.bytes + bytes.dropFirst())
  }
}

extension ConflictPolicy {
  static let byName: [String: ConflictPolicy] = ["backup": .backup, "overwrite": .overwrite, "skip": .skip]

  var name: String { Self.byName.first { $0.value == self }!.key }
}
