import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The `SendingEnd` of an offer that has come over a session.
package struct PeerSender: SendingEnd {
  let transfer: Transfer
  private let proposal: Proposal
  private let core: SessionCore

  package init(of offer: PendingOffer, in core: SessionCore) {
    (transfer, proposal, self.core) = (offer.transfer, offer.proposal, core)
  }

  /// Takes the offer into a folder. `rules` may look at the disk.
  package func accept(
    into folder: BytePath, terms: ReceiveTerms, timedBy timers: ActivityTimers, among receives: ActiveReceives,
    rules: @escaping @Sendable () throws -> Destination.Rules
  ) throws {
    var terms = terms
    let receiver = try makeReceiver(&terms)
    receives.add(self)
    receiver.start(terms, timedBy: timers) { [snapshot = terms.snapshot] in
      if let run = proposal.run {
        try OwnVolume.check(proposal.folder.reduce(folder) { $0.appending($1.path) }, for: run)
      }
      let destination = try Destination(at: folder, rules: rules())
      do { return try snapshot?.begin(in: destination, transfer.throwIfOver) ?? destination } catch {
        throw Fault(writing: "to \"\(folder)\"", error)
      }
    } last: { [snapshot = terms.snapshot] in
      snapshot?.leave()
      receives.remove(self)
    }
  }

  /// Adds to the terms what the offer says.
  func makeReceiver(_ terms: inout ReceiveTerms) throws -> FileReceiver {
    (terms.features, terms.comparesContents, terms.run) = (core.features, proposal.comparesContents, proposal.run)
    terms.clockOffset = proposal.time.map { Timestamp.now - $0 } ?? .zero
    let receiver = FileReceiver(transfer, from: self)
    if proposal.kind == .stream {
      terms.sync = SyncOptions()
      terms.sync.keepsNewer = proposal.sync.keepsNewer
      try announceStream(to: receiver, sizeLimit: terms.sizeLimit.take())
    } else {
      terms.tops = proposal.names.filter { name in
        terms.snapshot == nil
          && terms.expectation.map { (try? $0.admit(name, isFolder: true))?.isWholeFolder == true } != false
      }.map { proposal.folder + [$0] }
      core.incoming.install(receiver)
    }
    return receiver
  }

  /// A stream is a transfer of one file that comes in order.
  private func announceStream(to receiver: FileReceiver, sizeLimit: SizeLimit?) throws {
    // A small file is cheaper to send again than to keep.
    let version = proposal.size ?? 0 > Limits.largeFile ? proposal.version : nil
    var plan = OrderedFile.Plan(
      proposal.folder + proposal.names, size: proposal.size, modified: proposal.modified, version: version)
    plan.comparesContents = proposal.comparesContents
    plan.isComparedLater = proposal.comparesContents && proposal.version != nil
    let file = OrderedFile(plan, for: receiver) { file, offset in
      file.feed(acceptInOrder(from: offset, sizeLimit: sizeLimit, onData: file.wake))
    }
    try receiver.announce(plan.entries, file)
    try receiver.handle(.endOfEntries)
  }

  /// Without `onData`, the stream's reader waits for the transfer's `changes`.
  package func acceptInOrder(
    from offset: UInt64 = 0, sizeLimit: SizeLimit? = nil, onData: (@Sendable () -> Void)? = nil
  )
    -> StreamReceiver
  {
    let stream = StreamReceiver(
      transfer, from: offset, offered: (proposal.kind == .stream ? proposal.size : nil, sizeLimit),
      onData: onData ?? transfer.changes.notify, onConsumed: { [transfer] in transfer.tellSender(.consumed($0)) })
    core.incoming.install(stream)
    transfer.tellSender(.acceptInOrder(from: offset, window: stream.end.room))
    return stream
  }

  package func tell(_ message: ReceiverMessage) {
    guard proposal.kind == .stream else { return transfer.tellSender(message) }
    // The sender of a stream knows nothing of the folders on its way.
    guard case .settled(let settlements) = message,
      let own = settlements.first(where: { $0.entry == proposal.folder.count })
    else { return }
    transfer.tellSender(.settled([Settlement(0, own.outcome)]))
  }

  package var isBackedUp: Bool { core.control.backlog >= 1 << 20 }

  /// A pipe cannot start again, and holds no name.
  package var isAway: Bool { (proposal.kind != .stream || proposal.version != nil) && !core.isConnected }

  package func giveWay() { transfer.abort(Fault(.displaced, "the sender was away when another transfer began")) }
  package func finish(_ receipt: Receipt) { transfer.finish(receipt) }

  func sharesSession(with other: PeerSender) -> Bool { core === other.core }
}
