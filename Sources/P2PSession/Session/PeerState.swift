import P2PExchange
import P2PSystem
import P2PWire

package enum ConnectionStatus: Equatable, Sendable {
  case connected, closed
  case reconnecting(reason: String)
}

/// What the application sees of its peer. It outlasts a `Session` that is replaced because the peer has restarted.
package final class PeerState: Sendable {
  private struct State {
    var session: Session?
    /// The last few states, and how many there have been in all.
    var history: [ConnectionStatus] = [.connected]
    var count = 1
    var ending: Result<Void, Fault>?
    var wasEndedByPeer = false
    /// As they stood when the session was let go.
    var messageCounts = (sent: 0, confirmed: 0)
    var meter = RateMeter(now: .now)
    var measuredRoundTrip: Duration?
  }

  package let peer: PeerIdentity
  package let settings: SessionSettings
  package let traffic = Locked(Traffic())
  /// Notified when anything here changes, and for the present session's offers and messages.
  package let changes = ChangeSignal()
  /// What the session has had accepted, against a limit on size.
  package let bytesAccepted = Locked<UInt64>(0)
  private let state = Locked(State())

  init(peer: PeerIdentity, settings: SessionSettings) { (self.peer, self.settings) = (peer, settings) }

  /// The latest session, which may be over.
  package var session: Session? { state.withLock(\.session) }
  /// Nil for as long as the peer is there, or is looked for.
  package var ending: Result<Void, Fault>? { state.withLock(\.ending) }
  package var wasEndedByPeer: Bool { state.withLock(\.wasEndedByPeer) }
  package var messageCounts: (sent: Int, confirmed: Int) {
    state.withLock { $0.session?.core.messages.counts ?? $0.messageCounts }
  }
  package var stateCount: Int { state.withLock(\.count) }

  /// With the rate as of this moment. The kernel's round trip only stands in, since it includes delayed acknowledgements.
  package var presentTraffic: Traffic {
    state.withLock { state in
      var traffic = traffic.value
      traffic.bytesPerSecond = state.meter.rate(with: UInt64(traffic.sent + traffic.received), at: .now)
      traffic.roundTrip = state.measuredRoundTrip ?? traffic.roundTrip
      return traffic
    }
  }

  /// The state with this number, or the oldest one remembered after it. Nil if it has not come yet.
  package func state(numbered number: Int) -> (state: ConnectionStatus, number: Int)? {
    state.withLock { state in
      let first = state.count - state.history.count
      return number < state.count ? (state.history[max(number, first) - first], max(number, first)) : nil
    }
  }

  /// A session that can take new work, or nil while it is being replaced. Throws once there will be none.
  package func liveSession() throws -> Session? {
    if let ending {
      try ending.get()
      throw Fault(.lost, "the session with \"\(peer.name)\" has been closed")
    }
    return session.flatMap { $0.isClosing ? nil : $0 }
  }

  /// Returns false if the application has closed the session meanwhile, so that nobody would close the new one.
  @discardableResult
  func adopt(_ session: Session) -> Bool {
    let isWanted = state.withLock { state in
      if state.ending == nil { state.session = session }
      return state.ending == nil
    }
    publish(.connected)
    return isWanted
  }

  func publish(_ next: ConnectionStatus) {
    noteRate()
    state.withLock { state in
      guard let last = state.history.last, last != .closed,
        (last == .connected) != (next == .connected) || next == .closed
      else { return }
      state.history = state.history.suffix(15) + [next]
      state.count += 1
    }
    changes.notify()
  }

  /// Only the first ending counts.
  package func end(_ fault: Fault?) {
    state.withLock { state in
      guard state.ending == nil else { return }
      state.ending = fault.map(Result.failure) ?? .success(())
      state.wasEndedByPeer = state.session?.core.wasEndedByPeer == true
    }
    publish(.closed)
  }

  /// Breaks the retain cycle with `Session`. Call it once the session is closed.
  package func release() {
    state.withLock { $0.messageCounts = $0.session.take()?.core.messages.counts ?? $0.messageCounts }
  }

  func noteLink(_ connection: Connection) {
    let addresses = (connection.localAddress?.description ?? "", connection.remoteAddress?.description ?? "")
    let roundTrip = connection.socket.pathStatus.roundTrip
    traffic.withLock { ($0.addresses, $0.roundTrip, $0.way) = (addresses, roundTrip, connection.way) }
  }

  func noteRates(roundTrip: Duration) {
    noteRate()
    traffic.withLock { $0.roundTrip = roundTrip }
  }

  func noteMeasured(roundTrip: Duration) { state.withLock { $0.measuredRoundTrip = roundTrip } }

  private func noteRate() {
    state.withLock { $0.meter.note(traffic.withLock { UInt64($0.sent + $0.received) }, at: .now) }
  }
}
