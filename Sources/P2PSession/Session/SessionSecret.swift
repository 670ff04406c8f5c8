import P2PSecurity
import P2PSystem

/// What both ends derive from a session's first connection, and what every later connection must show that it knows.
struct SessionSecret: Sendable {

  let id: [UInt8]
  /// The listener's key, as the first connection showed it to the dialler, or the other way round.
  let peer: Fingerprint
  let key: [UInt8]

  /// For a session that no connection will ever join.
  init() { (id, key, peer) = (Machine.randomBytes(32), Machine.randomBytes(32), .none) }

  init(_ connection: Connection) {
    id = connection.tls.exporter(label: "EXPORTER-p2pcp-session-id")
    key = connection.tls.exporter(label: "EXPORTER-p2pcp-session-secret")
    peer = connection.tls.peerFingerprint
  }

}
