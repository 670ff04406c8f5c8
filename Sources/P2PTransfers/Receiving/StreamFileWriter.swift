import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Makes a file of a stream, under the same rules and in the same order of flushes as any other file.
struct StreamFileWriter: Sendable {
  let transfer: Transfer
  let proposal: Proposal
  let destination: Destination
  let incoming: IncomingTransfers
  let sizeLimit: SizeLimit?
  let features: Features
  /// As for the `ReceivePlanner`.
  let displaceAbsent: @Sendable () -> Void

  func run(_ timer: ActivityTimer) throws {
    var (size, resumed) = (proposal.size ?? 0, UInt64(0))
    let outcome: Outcome
    do {
      defer { destination.leave { timer.begin(.disk) } }
      timer.begin(.disk)
      outcome = try receive(size: &size, resumed: &resumed, timer)
    } catch {
      outcome = try EntryFailure(error, at: proposal.streamPath).outcome
    }
    transfer.finishStream(
      outcome, at: proposal.streamPath, size: size, isDurable: destination.rules.flushes, resumedBytes: resumed,
      keptTimes: destination.keepsTimes, features: features)
  }

  private func receive(size: inout UInt64, resumed: inout UInt64, _ timer: ActivityTimer) throws -> Outcome {
    func noteProgress() throws {
      timer.begin(.disk)
      try transfer.throwIfOver()
    }
    // A small file is cheaper to send again than to keep.
    let version = proposal.size ?? 0 > Limits.largeFile ? proposal.version : nil
    var plan = SequentialFile.Plan(
      proposal.folder + proposal.names, size: proposal.size, modified: proposal.modified, version: version)
    (plan.comparesContents, plan.keepsNewer) = (proposal.comparesContents, proposal.mirroring.keepsNewer)
    guard let file = try SequentialFile(plan, in: destination, whileWaiting: displaceAbsent, noteProgress: noteProgress)
    else { return .unchanged }
    guard !destination.rules.isDryRun else { return .transferred }

    defer { file.close(keeping: true) }
    resumed = file.resumedBytes
    try fill(file, timer)
    size = file.offset
    try demand(proposal.size ?? size == size, else: "a stream has another size than was offered")
    return try file.publish(noteProgress)
  }

  /// Writes the stream to its end.
  private func fill(_ file: SequentialFile, _ timer: ActivityTimer) throws {
    let stream = StreamReceiver(transfer, from: file.offset, incoming: incoming, sizeLimit: sizeLimit)
    while true {
      timer.begin(nil)
      let bytes = try transfer.changes.wait(until: file.checkpointDue, for: stream.available)
      timer.begin(.disk)
      try file.checkpointIfDue()
      guard let bytes else { continue }
      if bytes.isEmpty { return }
      try file.append(bytes)
      stream.consume(bytes.count)
    }
  }
}
