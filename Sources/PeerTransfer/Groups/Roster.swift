import P2PSession
import P2PSystem

/// Who is in the group, with one session for each key, and what the application has yet to be told of each.
///
/// No event is stored. Each is made when it is asked for, from what waits in a session within that session's own limits.
final class Roster: Sendable {
  private struct Entry {
    enum Told { case nothing, present, away }

    let membership: Membership
    var told = Told.nothing
    /// The number of the next of the session's states to look at.
    var nextState = 0
  }

  private struct State {
    /// The oldest first, also those that are over until `left` has been told.
    var entries: [Entry] = []
    /// Where the search for the next event starts, so that the members take turns.
    var turn = 0
    var outage: String?
    var refusals: [PeerGroup.Event] = []
    var isClosed = false
  }

  let me: Peer
  /// Notified when anything changes here, or in a member's session.
  let changes = ChangeSignal()
  private let state = Locked(State())

  /// How many memberships are kept that have come and gone while nobody read the events, and how many refusals.
  private static let mostUntold = 64

  init(me: Peer) { self.me = me }

  var memberships: [Membership] { state.withLock { $0.entries.map(\.membership) }.filter { !$0.isOver } }

  /// The newcomer takes the place of a session with the same key. If this end `decides`, that is so only for a member
  /// that has restarted, and a second session with the same run is turned away.
  func admit(_ newcomer: Membership, decides: Bool) -> Bool {
    defer { changes.notify() }
    return state.withLock { state in
      guard !state.isClosed else { return false }
      if let former = state.entries.map(\.membership).last(where: { $0.peer == newcomer.peer && !$0.isOver }) {
        if decides, former.run == newcomer.run { return false }
        former.end(because: former.run == newcomer.run ? "it has left the session" : "it has restarted")
      }
      let untold = state.entries.indices.filter {
        state.entries[$0].told == .nothing && state.entries[$0].membership.isOver
      }
      if untold.count >= Self.mostUntold { state.entries.remove(at: untold[0]) }
      state.entries.append(Entry(membership: newcomer))
      return true
    }
  }

  func waitUntilAbsent(_ isMeant: (Membership) -> Bool) async throws {
    // Only the one session is watched, since `changes` is notified for every message of every member.
    while let peerState = memberships.first(where: isMeant)?.session.peerState {
      _ = try await peerState.changes.next { peerState.ending }
    }
  }

  func note(outage: String) {
    state.withLock { $0.outage = outage }
    changes.notify()
  }

  func note(refusalAt address: String, reason: String) {
    state.withLock {
      $0.refusals = $0.refusals.suffix(Self.mostUntold - 1) + [.refused(address: address, reason: reason)]
    }
    changes.notify()
  }

  /// Admits nobody from now on, and ends the events.
  func close() -> [Membership] {
    state.withLock { $0.isClosed = true }
    changes.notify()
    return memberships
  }

  func forgetAll() { state.withLock { $0.entries = [] } }

  func nextEvent() async throws -> PeerGroup.Event? {
    try Task.checkCancellation()
    return try await changes.next { () -> PeerGroup.Event?? in
      if state.withLock(\.isClosed) { return .some(nil) }
      guard let event = state.withLock({ Self.takeEvent(from: &$0) }) else { return .none }
      return event
    }
  }

  private static func takeEvent(from state: inout State) -> PeerGroup.Event? {
    if let reason = state.outage.take() { return .discoveryUnavailable(reason: reason) }
    if !state.refusals.isEmpty { return state.refusals.removeFirst() }
    for step in state.entries.indices {
      let index = (state.turn + step) % state.entries.count
      let peer = state.entries[index].membership.peer
      let mustWait =
        state.entries[index].told == .nothing && state.entries[..<index].contains { $0.membership.peer == peer }
      guard !mustWait, let event = takeEvent(from: &state.entries[index]) else { continue }
      if case .left = event { state.entries.remove(at: index) }
      state.turn = index + 1
      return event
    }
    return nil
  }

  private static func takeEvent(from entry: inout Entry) -> PeerGroup.Event? {
    let (membership, peer) = (entry.membership, entry.membership.peer)
    guard entry.told != .nothing else {
      entry.told = .present
      return .joined(peer)
    }
    // Read first, so that nothing arrives between the last look for a message and `left`.
    let ending = membership.ending
    if entry.told == .away, let back = takeChangeOfState(from: &entry) { return back }
    if let offer = membership.nextOffer() { return .offer(offer, from: peer) }
    if let message = membership.nextMessage() { return .message(message, from: peer) }
    return takeChangeOfState(from: &entry) ?? ending.map { .left(peer, $0) }
  }

  private static func takeChangeOfState(from entry: inout Entry) -> PeerGroup.Event? {
    while let (state, number) = entry.membership.session.peerState.state(numbered: entry.nextState), state != .closed {
      entry.nextState = number + 1
      let told: Entry.Told = state == .connected ? .present : .away
      guard exchange(&entry.told, with: told) != told else { continue }
      return told == .away ? .away(entry.membership.peer) : .back(entry.membership.peer)
    }
    return nil
  }
}
