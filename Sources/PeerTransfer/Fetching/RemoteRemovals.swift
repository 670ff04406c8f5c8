import P2PExchange
import P2PSystem
import P2PWire

/// In a fetch that is a move: counts and reports what the sharer says it has done with its sources.
final class RemoteRemovals: Sendable {
  let request = Locked<PendingRequest?>(nil)
  private let counts = Locked(TransferCounts())
  private let onEntry: (@Sendable (EntryReport) -> Void)?

  init(reporting onEntry: (@Sendable (EntryReport) -> Void)?) { self.onEntry = onEntry }

  /// Takes the place of the application's callback, so that the two never run at once.
  @Sendable func note(_ report: EntryReport) {
    onEntry?(report)
    catchUp()
  }

  /// Once the transfer has ended. The last sources go only then.
  func finish() async throws -> TransferCounts {
    guard let request = request.value else { return TransferCounts() }
    guard case .end = try await request.nextAnswer() else { throw Fault.violation("a fetch goes on past its end") }
    try await offload("report", catchUp)
    return counts.value
  }

  @Sendable private func catchUp() {
    for result in request.value?.takeRemovals() ?? [] {
      counts.withLock { $0.add(SettledEntry(result)) }
      if let onEntry { EntryReport.forEach(about: SettledEntry(result), onEntry) }
    }
  }
}
