import P2PSecurity
import P2PSystem
import P2PWire

/// The links that a dialler uses for one session. Each gets as many streams as a single link would.
final class DialledLinks: Sendable {
  private struct State {
    var control: DialledLink?
    var others: [DialledLink] = []
    /// For each link, by whether they send.
    var streamsWanted: [Bool: Int] = [:]

    var all: [DialledLink] { ([control].compactMap { $0 } + others).filter { !$0.isRetired } }
  }

  private let context: TLSContext
  private let relay: RelayRoute?
  private let state = Locked(State())

  private static let most = 8

  init(control: Connection, relay: RelayRoute?, context: TLSContext) {
    (self.context, self.relay) = (context, relay)
    state.withLock { $0.control = controlLink(control) }
  }

  /// The link of the control connection is first.
  var all: [DialledLink] { state.withLock(\.all) }

  func provideStreams(_ count: Int, sending: Bool, for session: Session) {
    state.withLock { state in
      state.streamsWanted[sending] = max(state.streamsWanted[sending] ?? 0, count)
      startMissingStreams(state, for: session)
    }
  }

  /// Takes up a route that has led to the peer, unless another has brought its interfaces into use meanwhile.
  func add(_ route: Route, provedBy connection: Connection, on map: NetworkMap, for session: Session) {
    state.withLock { state in
      guard state.all.count < Self.most, map.candidates(beside: state.all).contains(where: { $0.route == route })
      else { return }
      let link = DialledLink(connection, path: .plain(route), context: context)
      state.others = state.others.filter { !$0.isRetired } + [link]
      startMissingStreams(state, for: session)
    }
  }

  /// If the control connection has returned over another link, its former one is given up.
  func noteControl(_ connection: Connection, on map: NetworkMap?, for session: Session) {
    guard let arrived = controlLink(connection) else { return }
    state.withLock { state in
      let former = state.control
      let known =
        former?.path == arrived.path && former?.id == arrived.id
        ? former : state.others.first { map?.ends(of: $0) == map?.ends(of: arrived) }
      state.control = known?.takeControl() == true ? known : arrived
      state.others.removeAll { $0 === known }
      if former !== state.control { former?.retire() }
      startMissingStreams(state, for: session)
    }
  }

  private func controlLink(_ connection: Connection) -> DialledLink? {
    guard let path = Path(of: connection, relay: relay) else { return nil }
    let link = DialledLink(connection, path: path, context: context)
    _ = link.takeControl()
    return link
  }

  private func startMissingStreams(_ state: State, for session: Session) {
    let links = state.all
    for (sending, wanted) in state.streamsWanted {
      for link in links {
        let room = Limits.streams - links.reduce(0) { $0 + $1.streamCount(sending: sending) }
        link.addStreams(max(min(wanted - link.streamCount(sending: sending), room), 0), sending: sending, for: session)
      }
    }
  }
}

extension NetworkMap {
  func ends(of link: DialledLink) -> Ends? { link.path.route.map { ends(of: link.id, dialled: $0) } }
  func candidates(beside links: [DialledLink]) -> [Candidate] { candidates(beside: links.compactMap(ends)) }
}
