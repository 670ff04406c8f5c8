import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PWire

/// A reader's request for something that is shared, and is there. Serve it once; one that is not served is declined.
public final class Fetch: Sendable {
  /// The reader's session.
  public let session: PeerSession
  private let received: ReadRequests.Received
  private let plan: Walk.Plan
  private let isAnswered = Locked(false)
  /// What the reader is told once `PeerListener.onFetch` has returned.
  let ending = Locked<Fault?>(Fault(.declined, "the peer has declined the request"))

  init(_ received: ReadRequests.Received, _ plan: Walk.Plan, in session: PeerSession) {
    (self.received, self.plan, self.session) = (received, plan, session)
  }

  /// The first few names at the top level.
  public var names: [RawPath] { plan.proposal.names.map { RawPath(path: $0.path) } }
  /// How many names there are at the top level.
  public var count: Int { plan.proposal.count }
  /// The reader only wants to know what it would get.
  public var isDryRun: Bool { received.request.isDryRun }

  /// Sends it, as `PeerSession.send` would.
  @discardableResult
  public func serve(
    onEntry: (@Sendable (EntryReport) -> Void)? = nil, progress: (@Sendable (TransferProgress) -> Void)? = nil
  )
    async throws -> TransferSummary
  {
    try await exposed {
      guard isAnswered.withLock({ $0.turnOn() }) else {
        throw Fault(.invalidArgument, "the fetch has been answered already")
      }
      var options = SendOptions()
      (options.isDryRun, options.comparesContents) = (isDryRun, received.request.comparesContents)
      options.minimumAge = received.request.walk.minimumAge
      var observer = TransferObserver(reporting: onEntry, progress: progress)
      observer.onEntry = { [own = observer.onEntry, requests = session.peerState.session?.core.requests, received] in
        if $0.isFollowUp { requests?.tellRemoval($0, for: received) }
        own?($0)
      }
      let operation = SendOperation(
        peerState: session.peerState, sendPlan: try SendPlan([], options: options), observer: observer)
      session.peerState.session?.adopt(received.request.tuning)
      do {
        let summary = try await operation.send(plan, answering: received.id, showsTotal: received.request.wantsTotal)
        ending.value = nil
        return TransferSummary(summary)
      } catch {
        ending.value = Fault(ending: error, at: .sender)
        throw error
      }
    }
  }

  /// Tells the reader why it is not served.
  package func decline(reason: String) {
    if isAnswered.withLock({ $0.turnOn() }) { ending.value = Fault(.declined, reason) }
  }
}
