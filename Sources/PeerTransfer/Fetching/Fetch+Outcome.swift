import P2PExchange
import P2PSession
import P2PSystem

extension Fetch {
  /// Whether `serve` has failed before any file's bytes left for this reader, as when the reader refuses the offer.
  package var cameToNothing: Bool { ending.value != nil && session.peerState.session?.core.outgoing.unacked.next == 0 }
}
