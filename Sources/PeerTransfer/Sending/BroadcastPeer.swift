import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// One peer's part in a `Broadcast`.
final class BroadcastPeer: Sendable {
  private let isOneOfMany: Bool
  private let fanout: Fanout?
  /// Set for a folder on this machine.
  let reader: SharedReading.Reader?
  private let onAlteredData: @Sendable () -> Void
  /// That of the latest offer: a transfer that starts again gets a new one.
  private let member = Locked<FanoutMember?>(nil)

  init(isOneOfMany: Bool, fanout: Fanout?, reader: SharedReading.Reader?, onAlteredData: (@Sendable () -> Void)?) {
    (self.isOneOfMany, self.fanout, self.reader) = (isOneOfMany, fanout, reader)
    self.onAlteredData = onAlteredData ?? {}
  }

  func check(_ plan: SendPlan) throws {
    for (stream, name) in plan.streams where isOneOfMany {
      if case .url = stream { continue }
      throw Fault(.invalidArgument, "\"\(name)\" can be read only once, and so can go to only one peer")
    }
  }

  /// Nil if the peer is served directly, whatever it answers. Pieces need data streams, which a tunnel lacks.
  func enrol(_ sender: any Sending, in session: Session) -> (any Sending)? {
    guard let fanout, let sender = sender as? FileSender else { return nil }
    guard case .direct = session.peerState.settings.transport else {
      fanout.noteArrival()
      return nil
    }
    let peer = FanoutMember.Peer(
      core: session.core, asNeighbour: session.peerState.asNeighbour, hasAltered: onAlteredData)
    let newcomer = FanoutMember(sender, of: fanout, peer: peer)
    member.value = newcomer
    return newcomer
  }

  /// Returns when the session may be closed without leaving a neighbour short.
  func leave() async {
    reader?.leave()
    await member.withLock { $0.take() }?.leave()
  }
}
