import P2PSecurity
import P2PSystem
import P2PWire

extension Dialler {
  /// Opens a session, and pairs first if need be. `pairingCode` is told the attempt and who had the address before.
  package func connect(
    patience: Duration?, within limit: Duration = .seconds(60), pairingCode: @Sendable (Int, String?) async -> String?
  ) async throws -> PeerState {
    let deadline = Instant.now + (patience.map { min(max($0, .zero), .forever) } ?? min(settings.timeout, limit))
    do {
      return try await start { try self.open(by: deadline, persists: patience != nil) }
    } catch let stranger as NeedsCode {
      var failure = stranger.formerPeer.map { Fault.keyChanged(of: $0, at: stranger.address) }
      guard stranger.isPairingOpen else { throw failure ?? .notPaired(with: target.shown) }
      for attempt in 1...CodeTries.limit {
        guard let typed = await pairingCode(attempt, stranger.formerPeer) else { break }
        do {
          guard let code = PairingCode(typed) else { throw Fault(.wrongSecret, "a pairing code has six digits") }
          return try await start { try self.pair(stranger, code: code) }
        } catch let fault as Fault where fault.code == .wrongSecret {
          let closed = Fault(fault.code, fault.text, hint: Hint.codeWithdrawn)
          failure = attempt < CodeTries.limit ? fault : closed
        }
      }
      try Task.checkCancellation()
      throw failure ?? stranger.refusal
        ?? Fault(.notTrusted, "this machine is not paired with \"\(target.shown)\" yet", hint: Hint.askForCode)
    }
  }

  func start(_ open: @escaping @Sendable () throws -> (Connection, PeerIdentity)) async throws -> PeerState {
    // Only the connection is made on another thread. A cancelled task leaves that behind, and it closes by itself.
    let (connection, peer, room) = try await offload("dial") { [self] in
      let (connection, peer) = try open()
      return (connection, peer, try? ownRoom(toTellOn: connection))
    }
    let peerState = PeerState(peer: peer, settings: settings)
    do {
      try DiallerRole.start(connection, dialler: self, peerState: peerState, telling: room)
    } catch {
      peerState.release()
      throw error
    }
    return peerState
  }

  /// So that a peer which may send here, and has a relay, finds this machine once it waits there too.
  private func ownRoom(toTellOn connection: Connection) throws -> Room? {
    guard connection.features.contains(.relays), connection.announcedRelay != nil, let home,
      try home.peers().record(with: connection.tls.peerFingerprint)?.maySend == true
    else { return nil }
    return try OwnRoom.room(named: settings.name, in: home)
  }
}
