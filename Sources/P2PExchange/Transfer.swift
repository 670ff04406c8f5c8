import P2PSystem
import P2PWire

/// What every transfer has, at either end: its line to the peer, its counts and its one outcome.
package final class Transfer: Sendable {
  package enum End: String { case sender, receiver }

  package struct Tally {
    package var summary = TransferCounts()
    /// Bytes that have crossed the link, or are holes.
    package var moved: UInt64 = 0
    /// Bytes that the receiver had already.
    package var alreadyPresent: UInt64 = 0
    package var filesSettled = 0
    package var total: (bytes: UInt64, files: UInt64)?
    /// It has more to send than the control connection should carry.
    package var needsStreams = false
    /// When the receiver said yes. Until then a person may be deciding, which is no time of the transfer's.
    package var start: Instant?
    /// Not yet given to the application.
    var reports: [[SettledEntry]] = []
    /// What the reports' `followUp`s have returned, some of them after the outcome.
    var followUps = TransferCounts()
  }

  package let id: TransferID
  package let end: End
  package let tally = Locked(Tally())
  /// Notified when one of the transfer's own threads may have something to do.
  package let changes = ChangeSignal()
  package let outcome = Promise<TransferCounts>()
  /// How many of its own threads are running.
  let threads = Locked(0)
  package let observer = Locked(TransferObserver())
  /// Held during each call of the observer, so that the calls come one at a time.
  let callbackTurn = Locked.turn()
  private let endActions = Locked<[@Sendable () -> Void]?>([])
  /// Nil unless the other end is in a session.
  private let control: ControlQueue?

  package init(id: TransferID = 0, end: End, control: ControlQueue? = nil) {
    (self.id, self.end, self.control) = (id, end, control)
  }

  package var isOver: Bool { outcome.isResolved }

  /// Throws once the transfer is over, to stop work that nobody waits for any more.
  package func throwIfOver() throws {
    guard isOver else { return }
    _ = try outcome.result?.get()
    throw CancellationError()
  }

  package func noteAcceptance() { tally.withLock { $0.start = $0.start ?? Instant.now } }

  package func tellReceiver(_ message: SenderMessage) { control?.post(.toReceiver(id, message)) }
  package func tellSender(_ message: ReceiverMessage) { control?.post(.toSender(id, message)) }

  package func count(_ entries: [SettledEntry]) {
    tally.withLock { tally in
      for entry in entries {
        tally.summary.add(entry)
        switch entry.outcome {
        case .passed, .deleted: break
        default: if !entry.isFolder { tally.filesSettled += 1 }
        }
      }
      if !entries.isEmpty { tally.reports.append(entries) }
    }
  }

  /// The receiver's word that all is settled. It is the only way to success, at either end.
  package func finish(_ receipt: Receipt) {
    var summary = tally.withLock { tally in
      tally.summary.duration = tally.start?.duration(to: .now) ?? .zero
      return tally.summary
    }
    (summary.isDurable, summary.keptTimes) = (receipt.isDurable, receipt.keptTimes)
    summary.resumedBytes = Int(receipt.resumedBytes)
    outcome.resolve(.success(summary)) { if end == .receiver { tellSender(.finished(receipt)) } }
    announceEnd()
  }

  /// Ends the transfer for a cause at this end. The peer hears of it before anything else that follows from it.
  package func abort(_ error: any Error) {
    let fault =
      error is CancellationError ? Fault(.cancelled, "the \(end) cancelled the transfer") : Fault(error, at: end)
    outcome.resolve(.failure(fault)) {
      if end == .sender { tellReceiver(.abort(fault)) } else { tellSender(.abort(fault)) }
    }
    announceEnd()
  }

  /// Ends the transfer for a cause that the peer knows, or cannot be told.
  package func fail(_ fault: Fault) {
    outcome.resolve(.failure(fault))
    announceEnd()
  }

  /// `action` runs once, on whichever thread ends the transfer, and must not wait.
  package func whenOver(_ action: @escaping @Sendable () -> Void) {
    if endActions.withLock({ $0?.append(action) }) == nil { action() }
  }

  private func announceEnd() {
    changes.notify()
    for action in endActions.withLock({ $0.take() }) ?? [] { action() }
  }
}
