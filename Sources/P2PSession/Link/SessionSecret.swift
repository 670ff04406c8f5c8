import P2PSecurity

/// What both ends derive from a session's first connection, and what every later connection must show that it knows.
struct SessionSecret: Sendable {
  enum Prover: String { case dialler, listener }

  let id: [UInt8]
  /// The listener's key, as the first connection showed it to the dialler, or the other way round.
  let peer: Fingerprint
  private let secret: [UInt8]

  init(_ connection: Connection) {
    id = connection.tls.exporter(label: "EXPORTER-p2pcp-session-id")
    secret = connection.tls.exporter(label: "EXPORTER-p2pcp-session-secret")
    peer = connection.tls.peerFingerprint
  }

  func proof(by prover: Prover, on connection: Connection) -> [UInt8] {
    Proof.make(key: secret, prover.rawValue.utf8 + connection.binding)
  }

  func verifies(_ proof: [UInt8], by prover: Prover, on connection: Connection) -> Bool {
    Proof.equal(proof, self.proof(by: prover, on: connection))
  }
}
