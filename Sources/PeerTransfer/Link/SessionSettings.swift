import P2PSecurity
import P2PSystem

/// How this end appears and sends. `PeerOptions` describes each field.
struct SessionSettings: Sendable {
  enum Compression: Sendable {
    case automatic
    /// Nil is none.
    case fixed(level: Int?)
  }

  var name = ""
  var serviceType = ""
  var home: BytePath?
  var sharedKey: KeyFile?
  var timeout: Seconds = 0
  var streams: Int?
  var chunkSize: Int?
  var compression = Compression.automatic
  var bytesPerSecond: Int?
  var isInteractive = false

  init() {}
}

/// The other end of a session, as `Peer` shows it.
struct PeerIdentity: Sendable {
  let name: String
  let key: Fingerprint
  var context: [UInt8] = []
  var isNewlyPaired = false
}
