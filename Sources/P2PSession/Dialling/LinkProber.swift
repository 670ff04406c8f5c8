import P2PSecurity
import P2PSystem
import P2PWire

/// Tries the addresses that the listener has announced, and hands those that lead to it to the `DialledLinks`.
///
/// The addresses are only the peer's word. So there is a bound on how many are ever tried, and on how often.
final class LinkProber: Sendable {
  private struct Trial {
    var count = 0
    var isRunning = false
    var next = Instant.longAgo
  }

  private struct State {
    var announcement: Announcement?
    var addressesSeen: Set<IPAddress> = []
    var isDirect = false
    var trials: [Route: Trial] = [:]
  }

  private let links: DialledLinks
  private let context: TLSContext
  private let interfaces: [String]
  private let state = Locked(State())

  private static let mostAddresses = 256
  private static let mostTrialsAtOnce = 8
  private static let trialTime = Duration.seconds(3)

  init(for links: DialledLinks, context: TLSContext, interfaces: [String]) {
    (self.links, self.context, self.interfaces) = (links, context, interfaces)
  }

  /// The network as it is now. Nil if the session is not to use other links.
  var map: NetworkMap? {
    guard let announcement = state.withLock(\.announcement) else { return nil }
    let map = NetworkMap(own: InterfaceAddress.all, interfaces: interfaces, announcement: announcement) {
      Socket.source(toward: $0)?.ip
    }
    let isDirect = links.all.contains { link in link.path.route.map { map.isDirect(link.id, dialled: $0) } == true }
    return state.withLock { state in
      state.isDirect = state.isDirect || isDirect
      return state.isDirect ? map : nil
    }
  }

  func note(_ announcement: Announcement, for session: Session) {
    let isFirst = state.withLock { state in
      for address in announcement.addresses where state.addressesSeen.count < Self.mostAddresses {
        state.addressesSeen.insert(address.ip)
      }
      let addresses = announcement.addresses.filter { state.addressesSeen.contains($0.ip) }
      let port = state.announcement?.port ?? announcement.port
      return exchange(&state.announcement, with: Announcement(port: port, addresses: addresses)) == nil
    }
    if isFirst { survey(for: session) }
  }

  /// Starts the trials that are due. Never waits.
  func survey(for session: Session) {
    guard let map else { return }
    let (candidates, now) = (map.candidates(beside: links.all), Instant.now)
    let due = state.withLock { state in
      // Otherwise two interfaces at each end of one switch could make three links.
      let untried = candidates.filter { $0.isPromising && state.trials[$0.route]?.count ?? 0 == 0 }
      let room = Self.mostTrialsAtOnce - state.trials.values.count(where: \.isRunning)
      let due = (untried.isEmpty ? candidates : untried).map { ($0.route, state.trials[$0.route] ?? Trial()) }
        .filter { !$1.isRunning && $1.next <= now }.sorted { $0.1.count < $1.1.count }.prefix(room).map(\.0)
      for route in due { state.trials[route, default: Trial()].isRunning = true }
      return due
    }
    for route in due {
      do { try spawn("probe link") { [self] in attempt(route, on: map, for: session) } } catch { endTrial(of: route) }
    }
  }

  private func attempt(_ route: Route, on map: NetworkMap, for session: Session) {
    defer { endTrial(of: route) }
    guard let connection = try? session.dial(.plain(route), context: context, by: .now + Self.trialTime) else { return }
    links.add(route, provedBy: connection, on: map, for: session)
  }

  private func endTrial(of route: Route) {
    state.withLock { state in
      let count = state.trials[route]?.count ?? 0
      state.trials[route] = Trial(count: count + 1, next: .now + .milliseconds(500 << min(count, 4)))
    }
  }
}
