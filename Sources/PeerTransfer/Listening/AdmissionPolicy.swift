/// Whom a listener lets in. `PeerListener` describes each field.
struct AdmissionPolicy: Sendable {
  enum Event: Sendable {
    case paired(PeerIdentity)
    case pairingClosed
    case refused(address: String, reason: String)
  }

  let settings: SessionSettings
  var offersPairing = false
  var refusesPairing = false
  var allowedPeers: [String]?
  var admitsPairedPeers = true
  var invitation: (@Sendable (PeerIdentity) async -> Bool)?
  var onEvent: (@Sendable (Event) -> Void)?

  init(settings: SessionSettings) { self.settings = settings }
}
