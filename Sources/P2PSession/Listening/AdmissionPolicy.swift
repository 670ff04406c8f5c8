import P2PSecurity
import P2PWire

/// Whom a listener lets in. `PeerListener` describes each field.
package struct AdmissionPolicy: Sendable {
  package enum Event: Sendable {
    case paired(PeerIdentity)
    case pairingClosed
    case refused(address: String, reason: String)
    case relayLost(reason: String)
    case relayRegained
  }

  package let settings: SessionSettings
  package var offersPairing = false
  package var refusesPairing = false
  package var allowedPeers: [String]?
  package var admitsPairedPeers = true
  package var takesOffers = true
  /// Nil if it shares nothing.
  package var readers: [String]?
  package var forwardingPoint: ForwardingPoint?
  package var relay: RelayWait.Settings?
  package var invitation: (@Sendable (PeerIdentity) async -> Bool)?
  package var invitationFromStranger: (@Sendable (PeerIdentity, _ digits: String) async -> Bool)?
  package var onEvent: (@Sendable (Event) -> Void)?

  package init(settings: SessionSettings) { self.settings = settings }

  /// What a refusal calls this end. A stranger is not told its name.
  var end: String { takesOffers ? "the receiver" : "the share" }
  /// Nil if it both receives and shares.
  var onlyPurpose: SessionPurpose? { readers == nil ? .sending : takesOffers ? nil : .reading }
  var doors: [RelayFrame.Door] { (takesOffers ? [.receiver] : []) + (readers == nil ? [] : [.sharer]) }
}
