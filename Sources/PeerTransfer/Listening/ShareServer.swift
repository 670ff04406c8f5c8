import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PWire

/// Answers one reader's listings and fetches, all at once.
struct ShareServer: Sendable {
  let shares: any Shares
  let login: LoginShare?
  let allowsRemoving: Bool
  let session: PeerSession
  let onFetch: (@Sendable (Fetch) async -> Void)?

  private var changes: ChangeSignal { session.peerState.changes }

  /// Returns when the session has ended, and every answer with it.
  func run() async {
    guard let core = session.peerState.session?.core else { return }
    func next() throws -> ReadRequests.Received? {
      guard core.ending.result == nil else { throw CancellationError() }
      return core.requests.nextReceived()
    }
    await withDiscardingTaskGroup { group in
      while let received = try? await changes.next(next) {
        group.addTask {
          do {
            core.requests.finish(received, try await answer(received, core.requests))
          } catch {
            core.requests.finish(received, Fault(ending: error, at: .sender))
          }
        }
      }
    }
  }

  private func answer(_ received: ReadRequests.Received, _ requests: ReadRequests) async throws -> Fault? {
    try login?.check(received.request)
    if received.request.sync.removesSources {
      guard allowsRemoving else {
        throw Fault(.declined, "the share does not allow its files to be removed", hint: Hint.allowRemoving)
      }
      try demand(received.request.comparesContents, else: "a move does not compare contents")
    }
    guard received.request.kind == .fetch || received.request.kind == .fetchListed else {
      try await offload("list") { try list(received, requests) }
      return nil
    }
    let fetch = Fetch(received, try await offload("find") { try shares.plan(for: received.request) }, in: session)
    if let onFetch { await onFetch(fetch) } else { try await fetch.serve() }
    return fetch.ending.value
  }

  /// A page leaves when it is full or has waited a moment, so that even an empty one shows that the walk goes on.
  private func list(_ received: ReadRequests.Received, _ requests: ReadRequests) throws {
    var (page, size, due): ([ListedItem], Int, Instant) = ([], 0, .now + .milliseconds(50))
    func send() throws {
      _ = try changes.wait { () -> Void? in
        guard received.cancellation.result == nil else { throw CancellationError() }
        return requests.send(page, for: received) ? () : nil
      }
      (page, size, due) = ([], 0, .now + .milliseconds(250))
    }
    func sendIfDue() throws { if size > 64 << 10 || Instant.now > due { try send() } }
    try shares.list(received.request, noteProgress: sendIfDue) { item in
      page.append(item)
      size += item.path.bytes.count + 32 + (item.failure?.utf8.count ?? 0)
      try sendIfDue()
    }
    if !page.isEmpty { try send() }
  }
}
