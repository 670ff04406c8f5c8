/// One end of CPace (draft-irtf-cfrg-cpace-21, ristretto255 with SHA-512, initiator and responder).
///
/// Two ends learn whether they hold the same password. Whoever lacks it gets one guess a run, and a listener none.
package struct CPace: Sendable {
  package enum Role: Sendable { case initiator, responder }

  /// What both ends must agree on, besides the password.
  struct Context {
    let sessionID: [UInt8]
    let channel: [UInt8]
    let initiatorData: [UInt8]
    let responderData: [UInt8]
  }

  package struct Confirmation: Sendable {
    /// Ours, to send.
    package let tag: [UInt8]
    fileprivate let expected: [UInt8]

    package func verifies(_ peerTag: [UInt8]) -> Bool { Proof.equal(peerTag, expected) }
  }

  private static let domain = Array("CPaceRistretto255".utf8)

  private let role: Role
  private let context: Context
  private let scalar: [UInt8]
  /// Ours, to send.
  package let share: [UInt8]

  /// With the TLS exporter as `channelBinding`, a relay that ends TLS at both sides makes the two ends disagree.
  package init(role: Role, password: [UInt8], channelBinding: [UInt8], client: Fingerprint, server: Fingerprint) {
    // The two ends' data differ, or a peer could pass by echoing our share and then our tag.
    let context = Context(
      sessionID: channelBinding, channel: framed(Array("p2pcp/1".utf8), client.bytes, server.bytes),
      initiatorData: Array("initiator".utf8), responderData: Array("responder".utf8))
    self.init(role: role, password: password, context: context, scalar: Sodium.library.randomScalar())
  }

  init(role: Role, password: [UInt8], context: Context, scalar: [UInt8]) {
    (self.role, self.context, self.scalar) = (role, context, scalar)
    // The padding fills SHA-512's first block, so that short passwords all take the same time.
    let padding = [UInt8](repeating: 0, count: max(0, 127 - framed(Self.domain, password).count))
    let generator = Sodium.library.point(
      hashing: framed(Self.domain, password, padding, context.channel, context.sessionID))
    // Only a hash that lands on the neutral element could fail here.
    share = Sodium.library.multiply(generator, by: scalar)!
  }

  /// Nil if the peer's share is not a proper point: the exchange must then end.
  package func finish(peerShare: [UInt8]) -> Confirmation? {
    guard let sessionKey = sessionKey(peerShare: peerShare) else { return nil }
    let key = Sodium.library.sha512(Array("CPaceMac".utf8) + context.sessionID + sessionKey)
    let (initiator, responder) = messages(peerShare: peerShare)
    let (ours, theirs) = role == .initiator ? (initiator, responder) : (responder, initiator)
    return Confirmation(
      tag: Sodium.library.hmacSHA512(key: key, ours), expected: Sodium.library.hmacSHA512(key: key, theirs))
  }

  /// The draft's ISK.
  func sessionKey(peerShare: [UInt8]) -> [UInt8]? {
    guard let secret = Sodium.library.multiply(peerShare, by: scalar) else { return nil }
    let (initiator, responder) = messages(peerShare: peerShare)
    return Sodium.library.sha512(framed(Self.domain + "_ISK".utf8, context.sessionID, secret) + initiator + responder)
  }

  private func messages(peerShare: [UInt8]) -> (initiator: [UInt8], responder: [UInt8]) {
    let (first, second) = role == .initiator ? (share, peerShare) : (peerShare, share)
    return (framed(first, context.initiatorData), framed(second, context.responderData))
  }
}

/// Each field behind its length in LEB128: the draft's `lv_cat`.
private func framed(_ fields: [UInt8]...) -> [UInt8] {
  var bytes: [UInt8] = []
  for field in fields {
    var length = field.count
    while length >= 0x80 {
      bytes.append(UInt8(length & 0x7F) | 0x80)
      length >>= 7
    }
    bytes += [UInt8(length)] + field
  }
  return bytes
}
