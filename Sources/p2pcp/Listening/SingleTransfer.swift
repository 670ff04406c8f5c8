import P2PSystem
import PeerTransfer

/// The rule of `--once`: one peer has the turn, and only a rerun of that peer, once it is lost, takes it over.
final class SingleTransfer: Sendable {
  private final class Turn: Sendable {
    let client: any Client
    let wanted = Promise<Void>()
    let ended = Promise<Void>()

    init(_ client: any Client) { self.client = client }
  }

  /// The exit code of the transfer, once no rerun can change it.
  let outcome = Promise<ExitCode>()
  /// Nil if what was written cannot be written again, so that no rerun is served.
  private let timeout: Duration?
  private let current = Locked<Turn?>(nil)

  init(rerunsWithin timeout: Duration?) { self.timeout = timeout }

  /// Runs `serve` if the client may have the turn, and throws otherwise. `end` must follow either way.
  ///
  /// A transfer that `cameToNothing` gives the turn back, and the listener goes on as if it had never been.
  func admit(
    _ client: any Client, _ report: TransferReport, cameToNothing: @escaping @Sendable () -> Bool,
    _ serve: @escaping @Sendable () async throws -> Void
  ) async throws {
    let turn = Turn(client)
    while let holder = claim(turn) {
      guard outcome.result == nil, try await isLost(holder, to: client) else {
        throw PeerError(.declined, "it serves only one transfer, and already has another")
      }
      holder.wanted.resolve(.success(()))
      try await holder.ended.value
    }
    defer {
      if cameToNothing() {
        current.value = nil
        turn.ended.resolve(.success(()))
      }
    }
    try await race { [timeout] in
      do {
        try await serve()
      } catch let error as PeerError where error.code == .lost {
        // A sender that was interrupted says so at once, and gets the same time to return as one that fell silent.
        guard let timeout, !cameToNothing() else { throw error }
        report.showStatus("waiting for it to be run again…")
        try await Task.sleep(until: (client.lastHeard ?? .now) + timeout, clock: .suspending)
        throw error
      }
    } against: {
      try await turn.wanted.value
      throw PeerError(.lost, "this attempt was interrupted, and the sender has started a new one")
    }
  }

  func end(_ client: any Client, with code: ExitCode) {
    guard let turn = current.value, turn.client === client else { return }
    if code == .lost, turn.wanted.result != nil { current.value = nil } else { outcome.resolve(.success(code)) }
    turn.ended.resolve(.success(()))
  }

  /// Returns who has the turn instead, if anybody.
  private func claim(_ turn: Turn) -> Turn? { current.withLock { $0 == nil ? exchange(&$0, with: turn) : $0 } }

  /// A rerun can arrive before the silence of its first run has been noticed, so this waits for a sign either way.
  private func isLost(_ holder: Turn, to newcomer: any Client) async throws -> Bool {
    guard timeout != nil, newcomer.mayBeRerun(of: holder.client) else { return false }
    // What a dead sender had written may still be arriving.
    return try await !holder.client.isHeard(after: .now + .milliseconds(500))
  }
}
