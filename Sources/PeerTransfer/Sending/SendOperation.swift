import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// Offers each part of a `SendPlan`, starts its threads, and offers it again if the receiver has lost track of it.
struct SendOperation: Sendable {
  let peerState: PeerState
  let sendPlan: SendPlan
  let observer: TransferObserver
  var broadcastPeer: BroadcastPeer?

  func send(
    _ plan: Walk.Plan, answering request: RequestID? = nil, showsTotal: Bool = false,
    removal voter: SourceRemoval.Voter? = nil
  ) async throws
    -> TransferCounts
  {
    var proposal = sendPlan.proposal(for: plan)
    proposal.request = request
    let options = sendPlan.options
    let removal =
      plan.sync.removesSources ? voter ?? (options.sharedRemoval ?? options.makeRemoval(peers: 1)).join() : nil
    return try await resuming { [proposal] in
      let folders = plan.makeFolderCache(ownRemovals: removal?.ownRemovals)
      let (sender, session) = try await offer(proposal, patterns: plan.excludes) { transfer, session in
        let work = session.core.outgoing.work
        @Sendable func stream(_ transfer: Transfer) -> any Sending {
          let sender = StreamSender(transfer, path: proposal.streamPath, source: plan.sources[0].wholePath, work: work)
          transfer.start("read", timedBy: session.monitor.workers) { try sender.pump(plan, folders: folders, $0) }
          return sender
        }
        return FileSender(
          transfer, folders: folders, work: work, features: session.core.features, removal: removal,
          reader: broadcastPeer?.reader, stream: proposal.kind == .file ? stream : nil)
      }
      var noted = plan
      noted.features = session.core.features
      sender.transfer.startWhenWoken(DigestSender(sender), timedBy: session.monitor.workers)
      sender.transfer.start(EntrySender(sender, plan: noted), timedBy: session.monitor.workers)
      if proposal.size == nil {
        WalkTotal.count(plan, isShown: showsTotal || observer.onProgress != nil, for: sender.transfer)
      }
      return sender.transfer
    } finish: { transfer in
      guard let removal else { return try await transfer.completion() }
      return try await race(transfer.completion) { try await stall(of: removal, in: transfer) }
    }
  }

  /// Throws once one removal has taken longer than the timeout. The last come after the transfer's own end.
  private func stall(of removal: SourceRemoval.Voter, in transfer: Transfer) async throws -> TransferCounts {
    let timeout = peerState.settings.timeout
    while removal.busySince.value.map({ .now - $0 > timeout }) != true {
      try await Task.sleep(for: min(timeout / 4, .seconds(1)))
    }
    let fault = Fault(.lost, "the sender's disk does not answer, so a source cannot be removed", hint: Hint.resume)
    transfer.abort(fault)
    throw fault
  }

  func send(url: String, as name: Name) async throws -> TransferCounts {
    try await resuming {
      let source = try Fault.reading("the URL") { try HTTPSource(url: url, timeout: peerState.settings.timeout) }
      do {
        let head = try await offload("fetch") { try Fault.reading(source.shownURL, source.open) }
        let (sender, session) = try await offerStream(
          sendPlan.proposal(for: source, named: name, head: head), from: BytePath(source.shownURL))
        sender.transfer.start("fetch", timedBy: session.monitor.workers) { _ in
          try Fault.reading(source.shownURL) { try sender.pump(from: source, head: head) }
        }
        sender.transfer.whenOver(source.cancel)
        return sender.transfer
      } catch {
        source.cancel()
        throw error
      }
    }
  }

  func send(descriptor number: Int32, as name: Name) async throws -> TransferCounts {
    let input = try Fault.reading("\"\(name)\"") { try Descriptor(duplicating: number) }
    return try await send(as: name) { sender in try Fault.reading("\"\(name)\"") { try sender.pump(from: input) } }
  }

  func send(_ pipe: PipeSource, as name: Name) async throws -> TransferCounts {
    try await send(as: name, from: pipe.path) { sender in
      // Opening a FIFO sets its writer going, which a dry run or a refusal must not.
      _ = try sender.transfer.changes.wait(for: sender.startingOffset)
      try Fault.reading("\"\(pipe.path)\"") { try sender.pump(from: pipe.open()) }
    }
  }

  func send(command line: BytePath, as name: Name) async throws -> TransferCounts {
    try await send(as: name) { sender in
      _ = try sender.transfer.changes.wait(for: sender.startingOffset)
      try Fault.reading("the output of its command") { try sender.pump(fromCommand: line) }
    }
  }

  /// Sends what can be read only once.
  private func send(as name: Name, from source: BytePath = "-", pump: @escaping @Sendable (StreamSender) throws -> Void)
    async throws
    -> TransferCounts
  {
    let (sender, session) = try await offerStream(sendPlan.proposal(forStream: name), from: source)
    sender.transfer.start("read", timedBy: session.monitor.workers) { _ in try pump(sender) }
    do {
      return try await sender.transfer.completion()
    } catch let fault as Fault where fault.code == .displaced {
      throw Fault(
        .lost, "\(fault.text), and \"\(name)\" cannot be read twice", hint: Hint.startOver)
    }
  }

  func offerStream(_ proposal: Proposal, from source: BytePath = "-") async throws -> (StreamSender, Session) {
    try await offer(proposal) {
      StreamSender(
        $0, path: proposal.streamPath, source: source, work: $1.core.outgoing.work, features: $1.core.features)
    }
  }

  private func offer<Sender: Sending>(
    _ wish: Proposal, patterns: Excludes? = nil, _ make: (Transfer, Session) -> Sender
  )
    async throws -> (Sender, Session)
  {
    try Task.checkCancellation()
    // Waits while the session is at its limit of transfers, or is being replaced.
    return try await peerState.changes.next {
      guard let session = try peerState.liveSession() else { return nil }
      let proposal = try wish.suited(
        to: session.core.features, patternsNeedSafeguards: patterns?.needsSafeguards == true)
      let sender = try? session.core.outgoing.offer(proposal) { transfer -> Sender in
        transfer.observer.value = observer
        transfer.tally.withLock { $0.total = proposal.size.map { ($0, 1) } }
        transfer.whenOver(peerState.changes.notify)
        return make(transfer, session)
      } servedBy: {
        broadcastPeer?.enrol($0, in: session)
      }
      return sender.map { ($0, session) }
    }
  }
}
