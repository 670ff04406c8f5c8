import FoundationEssentials
import P2PExchange
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

extension PeerSession {
  /// Sends a file, a folder, or what an `http` or `https` URL holds, and returns when it is on the peer's disk.
  ///
  /// Cancelling the task ends this transfer and no other. Sending the same again resumes it. If the receiver
  /// has refused an entry, or one cannot be read, the others still arrive and this throws `incomplete`.
  @discardableResult
  public func sendResource(
    at url: URL, withName name: String? = nil, progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws -> TransferSummary {
    let shortfall = FirstFailure()
    return try await shortfall.check(
      send([.url(url, as: name.map { RawPath($0) })], onEntry: shortfall.note, progress: progress))
  }

  /// Sends several resources: first all files and folders as one offer, then each URL or descriptor as one.
  ///
  /// An entry that fails does not throw: see `TransferSummary.isComplete`. The callbacks are called one at a time, on
  /// no particular thread; `progress` at most five times a second.
  @discardableResult
  public func send(
    _ resources: [Resource], options: SendOptions = SendOptions(), onEntry: (@Sendable (EntryReport) -> Void)? = nil,
    progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws -> TransferSummary {
    try await send(resources, options: options, broadcastPeer: nil, onEntry: onEntry, progress: progress)
  }

  func send(
    _ resources: [Resource], options: SendOptions, broadcastPeer: BroadcastPeer?,
    onEntry: (@Sendable (EntryReport) -> Void)?,
    progress: (@Sendable (TransferProgress) -> Void)?
  ) async throws -> TransferSummary {
    try await exposed {
      let sendPlan = try await plan(resources, options: options)
      try broadcastPeer?.check(sendPlan)
      let operation = SendOperation(
        peerState: peerState, sendPlan: sendPlan, observer: TransferObserver(reporting: onEntry, progress: progress),
        broadcastPeer: broadcastPeer)
      var summary = TransferCounts()
      if let plan = sendPlan.files { summary = try await operation.send(plan) }
      for (stream, name) in sendPlan.streams {
        switch stream {
        case .url(let url): summary = try await summary + operation.send(url: url, as: name)
        case .pipe(let pipe): summary = try await summary + operation.send(pipe, as: name)
        case .descriptor(let number): summary = try await summary + operation.send(descriptor: number, as: name)
        case .command(let line): summary = try await summary + operation.send(command: line, as: name)
        }
      }
      // All that a local copy waits for beyond its source is the folder.
      if localFolder != nil, summary.bottleneck == .network { summary.bottleneck = .destination }
      return TransferSummary(summary)
    }
  }

  func plan(_ resources: [Resource], options: SendOptions) async throws -> SendPlan {
    try await offload("check") { [localFolder] in
      var sendPlan = try SendPlan(resources, options: options)
      sendPlan.files?.localFolder = localFolder
      try sendPlan.files?.checkIsApart()
      return sendPlan
    }
  }

  /// Sends bytes of unknown length. The stream is complete only if `body` returns; if it throws, or the task is
  /// cancelled, both ends fail.
  ///
  /// It survives reconnects, but not a restart of the peer. `body` starts once the peer has accepted. The name may be
  /// a relative path, such as `audio/opus`.
  @discardableResult
  public func startStream(
    withName name: String, isolation: isolated (any Actor)? = #isolation, _ body: (StreamWriter) async throws -> Void
  ) async throws -> TransferSummary {
    try await startStream(withName: name, context: [], body)
  }

  /// Sends a stream with up to 2 KiB of your own, which the receiver sees as `Offer.context`.
  @discardableResult
  public func startStream(
    withName name: String, context: [UInt8], isolation: isolated (any Actor)? = #isolation,
    _ body: (StreamWriter) async throws -> Void
  ) async throws -> TransferSummary {
    try await exposed {
      let path = BytePath(name)
      guard let names = path.names, let last = names.last else {
        throw Fault(
          .invalidArgument, "\"\(path)\" cannot be a stream's name", hint: "Give a relative path without \"..\".")
      }
      var options = SendOptions()
      (options.folder, options.context) = (RawPath(path: BytePath(Array(names.dropLast()))), context)
      let shortfall = FirstFailure()
      let operation = SendOperation(
        peerState: peerState, sendPlan: try SendPlan([], options: options),
        observer: TransferObserver(reporting: shortfall.note))
      let (sender, _) = try await operation.offerStream(operation.sendPlan.proposal(forStream: last))
      do {
        _ = try await sender.transfer.changes.next(sender.startingOffset)
        try await body(StreamWriter(sender: sender))
        // Many loops end quietly in a cancelled task, and what they have written is then only a beginning.
        try Task.checkCancellation()
        sender.end()
      } catch {
        // A receiver that refuses the name ends the transfer in good order, and its report says why.
        guard case .success = sender.transfer.outcome.result else {
          sender.transfer.abort(error is CancellationError ? error : Fault(ending: error, at: .sender))
          throw error
        }
      }
      return try await shortfall.check(TransferSummary(sender.transfer.completion()))
    }
  }
}

/// Makes an error of an entry that has not arrived, for the calls whose summary is easily overlooked.
struct FirstFailure {
  private let culprit = Locked<EntryReport?>(nil)

  /// A skipped entry is to blame only if none has failed, since most are skipped for harmless reasons.
  @Sendable func note(_ report: EntryReport) {
    guard report.status == .failed || report.status == .skipped else { return }
    culprit.withLock { if $0?.status != .failed { $0 = report } }
  }

  func check(_ summary: TransferSummary) throws -> TransferSummary {
    guard !summary.isComplete, let report = culprit.value else { return summary }
    throw PeerError(.incomplete, "\"\(report.path)\" has not arrived: \(report.reason ?? "it was refused")")
  }
}
