import P2PSystem
import P2PWire

/// The transfers that one end of a session sends, and the one queue of chunks that its streams draw from them.
package final class OutgoingTransfers: Sendable {
  /// A chunk that a stream has taken.
  package struct Job {
    package let serial: UInt64
    package let sender: any Sending
    package let extents: [Extent]
    /// Set if there is nothing left to read or compress.
    package let packed: PackedChunk?
  }

  private struct State {
    /// In the order in which they get their next turn.
    var senders: [any Sending] = []
    var unacked = UnackedChunks()
    var chunksAcknowledged: UInt64 = 0
    var nextID: TransferID = 0
    var cause: Fault?
    /// For how long no chunk has left, and the serial that was next all that time.
    var standstill = (duration: Duration.zero, serial: UInt64(0))
  }

  /// Notified when there may be a chunk to take.
  package let work = ChangeSignal()
  private let state = Locked(State())
  private let control: ControlQueue

  package init(control: ControlQueue) { self.control = control }

  package var senders: [any Sending] {
    state.withLock { state in
      state.senders.removeAll { $0.transfer.isOver }
      return state.senders
    }
  }

  package var unacked: (oldest: UInt64?, next: UInt64, inlineCost: Int) {
    state.withLock { ($0.unacked.oldestSerial, $0.unacked.nextSerial, $0.unacked.inlineCost) }
  }

  var delivery: (acknowledged: UInt64, isPending: Bool) {
    state.withLock { ($0.chunksAcknowledged, !$0.unacked.isEmpty) }
  }

  /// Offers a new transfer. Returns nil while as many as the limit allows are under way.
  ///
  /// `standIn` may put another between the sender and the session.
  package func offer<Sender: Sending>(
    _ proposal: Proposal, _ make: (Transfer) -> Sender, servedBy standIn: (Sender) -> (any Sending)? = { _ in nil }
  ) throws -> Sender? {
    try state.withLock { state in
      if let cause = state.cause { throw cause }
      guard state.senders.count(where: { !$0.transfer.isOver }) < Limits.transfers else { return nil }
      let sender = make(Transfer(id: state.nextID.takeNext(), end: .sender, control: control))
      state.senders.append(standIn(sender) ?? sender)
      sender.transfer.tellReceiver(.offer(proposal))
      return sender
    }
  }

  package func handle(_ message: ReceiverMessage, for id: TransferID) throws {
    guard var sender = sender(id) else { return }
    if case .abort(let fault) = message { return sender.transfer.fail(fault) }
    if case .snapshot(let name) = message { return sender.transfer.tally.withLock { $0.summary.snapshot = name } }
    sender.transfer.noteAcceptance()
    if case .acceptInOrder = message {
      sender = try sender.inOrder()
      state.withLock { $0.senders = $0.senders.filter { $0.transfer.id != id } + [sender] }
    }
    try sender.handle(message)
  }

  func handle(_ report: ForwardingReport, for id: TransferID) throws {
    try (sender(id) as? any BroadcastSending)?.handle(report)
  }

  /// The next chunk for a stream, or for the control connection if `stream` is nil. The transfers take turns.
  package func take(bytes: Int, for stream: StreamID?) -> Job? {
    state.withLock { state in
      guard !state.unacked.isFull else { return nil }
      for (index, sender) in state.senders.enumerated() where !sender.transfer.isOver {
        let packed = stream == nil ? nil : (sender as? any BroadcastSending)?.takePacked()
        let extents = packed?.extents ?? sender.take(bytes: bytes)
        guard !extents.isEmpty else { continue }
        state.senders.append(state.senders.remove(at: index))
        let serial = state.unacked.add(extents, of: sender.transfer.id, on: stream)
        return Job(serial: serial, sender: sender, extents: extents, packed: packed)
      }
      return nil
    }
  }

  /// For how long there has been something to send, with nothing taken and nothing under way.
  ///
  /// Whatever the cause, that is a fault of this end: a transfer that waits for a person, for input or for a reader
  /// has nothing to send, and a chunk that is under way has the deadlines of its stream and of the disks.
  package var standstill: Duration { state.withLock(\.standstill.duration) }

  /// Brings `standstill` up to date. An `interval` that was spent under a rate limit counts for nothing.
  package func noteTime(_ interval: Duration, isRateLimited: Bool) {
    let isWaiting = state.withLock { state in
      let isQuiet = state.unacked.isEmpty && state.unacked.nextSerial == state.standstill.serial && !isRateLimited
      let isWaiting = isQuiet && state.senders.contains(where: Self.hasWork)
      state.standstill = (isWaiting ? state.standstill.duration + interval : .zero, state.unacked.nextSerial)
      return isWaiting
    }
    if isWaiting { work.notify() }
  }

  /// Only under the lock, so that no stream finds the queue empty meanwhile.
  private static func hasWork(_ sender: any Sending) -> Bool {
    let extents = sender.transfer.isOver ? [] : sender.take(bytes: Limits.chunkSizes.upperBound)
    if !extents.isEmpty { sender.putBack(extents) }
    return !extents.isEmpty
  }

  /// For a chunk of which nothing was left to send.
  package func cancel(_ serial: UInt64) { state.withLock { $0.unacked.acknowledge(serial) } }

  /// Gives a job's last extents back.
  package func shorten(_ job: Job, by count: Int) {
    job.sender.putBack(state.withLock { $0.unacked.shorten(job.serial, by: count) })
    work.notify()
  }

  func acknowledge(_ serials: [UInt64]) {
    let unacked = state.withLock { state in
      let unacked = serials.compactMap { state.unacked.acknowledge($0) }
      state.chunksAcknowledged += UInt64(unacked.count)
      return unacked
    }
    for chunk in unacked {
      let bytes = chunk.extents.reduce(0) { $0 + UInt64($1.range.count) }
      sender(chunk.transfer)?.transfer.tally.withLock { $0.moved += bytes }
    }
    work.notify()
  }

  /// What a dead or slow stream had taken goes back to the others. Returns false if it had nothing.
  @discardableResult
  package func lose(_ stream: StreamID) -> Bool {
    let unacked = state.withLock { $0.unacked.lose(stream) }
    for chunk in unacked { sender(chunk.transfer)?.putBack(chunk.extents) }
    work.notify()
    return !unacked.isEmpty
  }

  package func close(_ cause: Fault) {
    state.withLock { $0.cause = cause }
    for sender in senders { sender.transfer.fail(cause) }
    state.withLock { $0.senders = [] }
    work.notify()
  }

  package func sender(_ id: TransferID) -> (any Sending)? {
    state.withLock { $0.senders.first { $0.transfer.id == id && !$0.transfer.isOver } }
  }
}
