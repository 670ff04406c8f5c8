import P2PSystem

extension Home {
  private static let roomFormat = StoredFormat(
    kind: "room", largest: 4096,
    remedy: "Restore it from a backup, or remove it to get a new room, whose URL peers elsewhere must be given.")

  /// Notes where a peer that this machine may send to is likely to wait, unless that is known.
  package func suppose(_ url: RelayURL, of key: Fingerprint) throws {
    guard let known = try peers().destination(with: key), known.relay == nil else { return }
    try updatePeers { $0.note(relay: .after($0.record(with: key)?.relay, used: url, announced: nil), of: key) }
  }

  /// What keeps this home's rooms at a relay from being guessed. Made on first use.
  package func roomSecret() throws -> [UInt8] {
    if let secret = try storedRoomSecret() { return secret }
    return try changing {
      if let secret = try storedRoomSecret() { return secret }
      let (format, secret) = (Self.roomFormat, Machine.randomBytes(32))
      try writing { try file(format).replacePrivateFile(with: format.text(["secret \(secret.hex)"])) }
      return secret
    }
  }

  private func storedRoomSecret() throws -> [UInt8]? {
    let (format, subject) = (Self.roomFormat, "\(file(Self.roomFormat))")
    guard let lines = try read(format).map({ try format.lines(of: $0, subject: subject) }) else { return nil }
    guard lines.count == 1, let secret = lines[0].value(of: "secret").flatMap({ [UInt8](hex: $0) }), secret.count == 32
    else { throw format.damaged(subject, "it does not hold a secret") }
    return secret
  }
}
