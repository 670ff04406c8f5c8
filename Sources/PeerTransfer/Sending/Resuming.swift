import P2PExchange
import P2PSystem
import P2PWire

/// Starts a transfer again whenever the other end has lost track of it.
///
/// What has arrived in an earlier round is found unchanged in the next, or has been removed, and is counted as sent all
/// the same.
func resuming(
  _ start: () async throws -> Transfer,
  finish: (Transfer) async throws -> TransferCounts = { try await $0.completion() }
) async throws -> TransferCounts {
  var earlier = TransferCounts()
  var began: Instant?
  for _ in 0..<100 {
    let transfer = try await start()
    do {
      var summary = try await finish(transfer)
      (summary.unchanged, summary.removed) = (summary.unchanged + earlier.removed, summary.removed + earlier.removed)
      let repeated = min(earlier.files, summary.unchanged)
      (summary.files, summary.unchanged) = (summary.files + repeated, summary.unchanged - repeated)
      (summary.bytes, summary.backedUp) = (summary.bytes + earlier.bytes, summary.backedUp + earlier.backedUp)
      (summary.carriedBytes, summary.deleted) = (
        summary.carriedBytes + earlier.carriedBytes, summary.deleted + earlier.deleted
      )
      summary.forwardedBytes += earlier.forwardedBytes
      if let began { summary.duration = .now - began }
      return summary
    } catch {
      guard case .failure(let fault as Fault) = transfer.outcome.result, fault.code == .displaced else { throw error }
      began = began ?? transfer.tally.withLock(\.start)
      earlier = earlier + transfer.countsSoFar
    }
  }
  throw Fault(.lost, "the transfer had to start again a hundred times", hint: Hint.resume)
}
