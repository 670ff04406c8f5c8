import P2PSession
import P2PStorage
import P2PSystem
import P2PWire

extension PeerListener {
  /// Throws for a share that cannot be read. It looks at the disk.
  package func sharedNames() throws -> [RawPath]? {
    try exposed { try openShares()?.names.map { RawPath(path: $0.path) } }
  }

  package func openShares() throws -> (any Shares)? {
    if let loginShare { return loginShare.open(hiding: sessionOptions.ownPaths) }
    guard !shares.isEmpty else { return nil }
    return try SharedFolders(
      shares.map(\.path), excludes: Excludes(lines: shareExcludes.map(\.path)), hiding: sessionOptions.ownPaths)
  }

  /// Without `serve`, or if it may not send, the peer can only read.
  func attend(_ session: PeerSession, shares: (any Shares)?, serve: Serve?) async throws {
    try await withThrowingTaskGroup(of: Void.self) { group in
      if let shares, session.peer.identity.mayRead {
        let server = ShareServer(
          shares: shares, login: loginShare, allowsRemoving: allowsRemoving, session: session, onFetch: onFetch)
        group.addTask { await server.run() }
      }
      let outcome = await Result {
        if let serve, session.peer.maySend { return try await serve(session) }
        let refusal = Fault(.declined, "\"\(options.name)\" only lets this machine read", hint: Hint.letSend)
        for try await offer in session.offers { offer.refuse(with: refusal) }
      }
      // A fetch that the peer has finished, or lost, still has that to report.
      if session.peerState.ending == nil { group.cancelAll() }
      try await group.waitForAll()
      try outcome.get()
    }
  }
}
