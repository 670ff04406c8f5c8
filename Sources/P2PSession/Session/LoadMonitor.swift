import P2PExchange
import P2PSystem
import P2PWire

/// Watches where a session's threads, and the peer's, spend their time: to name the bottleneck, and to see a stall.
package final class LoadMonitor: Sendable {
  private struct State {
    var peer = Heartbeat(framesReceived: 0, diskStall: .zero, load: Load())
    /// The peer's load between its last two heartbeats that differed.
    var peerInterval = Load()
    var lastLoad = Load()
    var tallies: [TransferID: BottleneckTally] = [:]
    /// The serial of the next chunk, at each of the last few ticks.
    var serials: [UInt64] = []
  }

  let senders = ActivityTimers()
  let receivers = ActivityTimers()
  package let workers = ActivityTimers()
  private let state = Locked(State())

  private var timers: [ActivityTimer] { senders.running + receivers.running + workers.running }
  private var stalls: [ActivityTimer.Stall] { timers.compactMap(\.stall).filter { !$0.transfer.isOver } }

  /// A `standstill` is told as a stall of no transfer in particular, so that the peer's own timeout applies to it too.
  func heartbeat(framesReceived: UInt64, standstill: Duration) -> Heartbeat {
    let longest = stalls.filter { $0.duration >= standstill }.max { $0.duration < $1.duration }
    var heartbeat = Heartbeat(
      framesReceived: framesReceived, diskStall: longest?.duration ?? standstill, load: receivers.load)
    heartbeat.stalledTransfer = longest.map { .init(id: $0.transfer.id, isOutgoing: $0.transfer.end == .sender) }
    return heartbeat
  }

  package func note(_ heartbeat: Heartbeat) {
    state.withLock { state in
      if case let interval = heartbeat.load.since(state.peer.load), interval.total > .zero {
        state.peerInterval = interval
      }
      state.peer = heartbeat
    }
  }

  func tick(_ session: Session, after interval: Duration) {
    failStalledTransfers(of: session)
    for timer in timers { timer.replaceIfStuck() }
    let (outgoing, load) = (session.core.outgoing, senders.load)
    let (transfers, unacked) = (outgoing.senders, outgoing.unacked)
    // Time in which this process did not run is nobody's fault.
    let interval = min(interval, ControlLoop.tick * 2)
    outgoing.noteTime(interval, isRateLimited: load.since(state.withLock(\.lastLoad))[.rateLimit] > interval / 2)
    state.withLock { state in
      let own = load.since(state.lastLoad)
      state.lastLoad = load
      state.serials = state.serials.suffix(3) + [unacked.next]
      state.tallies = state.tallies.filter { poll in transfers.contains { $0.transfer.id == poll.key } }
      guard !transfers.isEmpty, session.core.isConnected, own.total > .zero else { return }
      session.tuning.note(sender: own, receiver: state.peerInterval, paths: session.streams.sendingPaths)

      // Idle streams whose chunks have been under way for several ticks are waiting for the link, not for work.
      let isDraining = unacked.oldest.map { $0 < state.serials[0] } == true
      for sender in transfers where sender.transfer.tally.withLock(\.start) != nil {
        let awaited = sender.awaited == .destination && isDraining ? .network : sender.awaited
        let bottleneck = BottleneckKind(sender: own, receiver: state.peerInterval, awaited: awaited)
        let transfer = sender.transfer
        state.tallies[transfer.id, default: BottleneckTally()].add(bottleneck, for: interval)
        guard let winner = state.tallies[transfer.id]?.winner else { continue }
        let former = transfer.tally.withLock { exchange(&$0.summary.bottleneck, with: winner) }
        if winner != former { transfer.tellReceiver(.bottleneck(winner)) }
      }
    }
  }

  private func failStalledTransfers(of session: Session) {
    func fail(_ transfer: Transfer, at end: Transfer.End, isDisk: Bool, after duration: Duration) {
      guard duration > session.timeout else { return }
      let cause = isDisk ? "the \(end)'s disk has not answered" : "the \(end) has made no progress"
      transfer.abort(Fault(.lost, "\(cause) for \(duration.components.seconds) s", hint: Hint.resume))
    }
    for stall in stalls { fail(stall.transfer, at: stall.transfer.end, isDisk: true, after: stall.duration) }
    let outgoing = session.core.outgoing
    for sender in outgoing.senders { fail(sender.transfer, at: .sender, isDisk: false, after: outgoing.standstill) }
    let peer = state.withLock(\.peer)
    for transfer in session.core.transfers {
      let asPeerSeesIt = Heartbeat.StalledTransfer(id: transfer.id, isOutgoing: transfer.end == .receiver)
      guard peer.stalledTransfer ?? asPeerSeesIt == asPeerSeesIt else { continue }
      fail(
        transfer, at: asPeerSeesIt.isOutgoing ? .sender : .receiver, isDisk: peer.stalledTransfer != nil,
        after: peer.diskStall)
    }
  }
}
