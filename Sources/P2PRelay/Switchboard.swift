import P2PSecurity
import P2PSystem
import P2PWire

/// Decides what becomes of each connection, until it is joined with another. No I/O.
///
///     stranger ─┬─ wait ───► waiting
///               ├─ visit ──► visiting ─┐
///               └─ answer ─────────────┴─► joined
package struct Switchboard {
  /// A later connection has a higher number.
  package typealias Line = Int

  /// What TLS has shown of a connection.
  package struct Credentials {
    let key: Fingerprint
    let binding: [UInt8]

    package init(key: Fingerprint, binding: [UInt8]) { (self.key, self.binding) = (key, binding) }
  }

  package enum Action: Equatable {
    case send(RelayFrame, to: Line)
    case close(Line)
    /// Each pair is to be reported with `pairEnded`.
    case join(visitor: Line, listener: Line, Room)
    case tell(RelayEvent)
  }

  private enum Role {
    case stranger
    case waiting(Room, salt: [UInt8], doors: [RelayFrame.Door])
    case visiting(Room, salt: [UInt8], ticket: [UInt8])
  }

  private struct Caller {
    let address: SocketAddress
    var role = Role.stranger
    var deadline: Instant
  }

  private let token: RelayToken
  private let limits: RelayLimits
  private var callers: [Line: Caller] = [:]
  /// By network, the oldest first.
  private var strangers = Groups<[UInt8], Line>()
  private var listeners = Groups<Room, Line>()
  private var pairs = (count: 0, byRoom: [Room: Int]())
  private var visitors: [[UInt8]: Line] = [:]
  private var lastRefusalTold = Instant.longAgo
  private var actions: [Action] = []

  package init(token: RelayToken, limits: RelayLimits) { (self.token, self.limits) = (token, limits) }

  package mutating func takeActions() -> [Action] { exchange(&actions, with: []) }

  /// The oldest stranger makes way, of the network whose strangers have together taken the most time. So slow ones keep
  /// nobody out, whether they come from one network or from many.
  package mutating func arrive(_ line: Line, from address: SocketAddress, at now: Instant) {
    if strangers.count >= limits.strangers {
      let times = strangers.all.map { lines in
        (lines.reduce(Duration.zero) { $0 + (now + RelayLimits.patience - (callers[$1]?.deadline ?? now)) }, lines[0])
      }
      if let (_, oldest) = times.max(by: { ($0.0, $1.1) < ($1.0, $0.1) }) { close(oldest) }
    }
    callers[line] = Caller(address: address, deadline: now + RelayLimits.patience)
    strangers.add(line, to: address.network)
  }

  package mutating func receive(_ frame: RelayFrame, on line: Line, _ credentials: Credentials, at now: Instant) {
    switch (callers[line]?.role, frame) {
    case (.stranger, .wait(let proof, let salt, let doors)) where !doors.isEmpty:
      guard Proof.equal(proof, token.proof(by: .listener, binding: credentials.binding)) else {
        return refuse(line, .wrongToken, at: now)
      }
      wait(line, credentials, salt: salt, doors: doors, at: now)
    case (.stranger, .visit(let room, let door)):
      visit(Room(room), door, from: line, at: now)
    case (.stranger, .answer(let ticket)):
      answer(ticket, on: line)
    case (.waiting, .ping):
      callers[line]?.deadline = now + RelayLimits.silenceOfListener
      actions.append(.send(.ping, to: line))
    default:
      close(line)
    }
  }

  package mutating func close(_ line: Line) {
    guard let caller = remove(line) else { return }
    actions.append(.close(line))
    if case .visiting(let room, _, _) = caller.role { pairEnded(in: room) }
    if case .waiting = caller.role { actions.append(.tell(.left(caller.address, listeners: listeners.count))) }
  }

  package mutating func pairEnded(in room: Room) { count(-1, pairsIn: room) }

  private mutating func count(_ more: Int, pairsIn room: Room) {
    let count = pairs.byRoom[room, default: 0] + more
    pairs.count += more
    pairs.byRoom[room] = count > 0 ? count : nil
  }

  package mutating func closeOverdue(at now: Instant) {
    for (line, caller) in callers where caller.deadline <= now {
      if case .visiting = caller.role { refuse(line, .unanswered, at: now) } else { close(line) }
    }
  }

  private mutating func wait(
    _ line: Line, _ credentials: Credentials, salt: [UInt8], doors: [RelayFrame.Door], at now: Instant
  ) {
    let room = Room(of: credentials.key, salt: salt)
    // A listener whose network has changed is back before its old connection is missed.
    for former in listeners[room] where self.doors(of: former).contains(where: doors.contains) {
      refuse(former, .replaced, at: now)
    }
    guard listeners.count < limits.listeners else { return refuse(line, .full, at: now) }
    guard let address = remove(line)?.address else { return }
    callers[line] = Caller(
      address: address, role: .waiting(room, salt: salt, doors: doors), deadline: now + RelayLimits.silenceOfListener)
    listeners.add(line, to: room)
    actions.append(.send(.waiting(proof: token.proof(by: .relay, binding: credentials.binding)), to: line))
    actions.append(.tell(.waiting(address, listeners: listeners.count)))
  }

  private mutating func visit(_ room: Room?, _ door: RelayFrame.Door, from line: Line, at now: Instant) {
    guard pairs.count < limits.pairs else { return refuse(line, .full, at: now) }
    // Behind the other door is somebody who can say why it is the wrong one.
    guard let room, let host = listeners[room].first(where: { doors(of: $0).contains(door) }) ?? listeners[room].first,
      case .waiting(_, let salt, _) = callers[host]?.role
    else { return refuse(line, .nobodyWaits, at: now) }
    guard pairs.byRoom[room, default: 0] < limits.pairsInRoom else { return refuse(line, .full, at: now) }
    guard let address = remove(line)?.address else { return }
    let ticket = Machine.randomBytes(16)
    callers[line] = Caller(
      address: address, role: .visiting(room, salt: salt, ticket: ticket), deadline: now + RelayLimits.patience)
    visitors[ticket] = line
    count(1, pairsIn: room)
    actions.append(.send(.call(ticket: ticket, visitor: address), to: host))
  }

  private mutating func answer(_ ticket: [UInt8], on line: Line) {
    guard let other = visitors[ticket], let visitor = remove(other),
      case .visiting(let room, let salt, _) = visitor.role,
      let listener = remove(line)
    else { return close(line) }
    actions.append(.send(.joined(salt: salt, seen: listener.address), to: line))
    actions.append(.send(.joined(salt: salt, seen: visitor.address), to: other))
    actions.append(.join(visitor: other, listener: line, room))
  }

  private func doors(of line: Line) -> [RelayFrame.Door] {
    if case .waiting(_, _, let doors) = callers[line]?.role { doors } else { [] }
  }

  private mutating func refuse(_ line: Line, _ refusal: RelayFrame.Refusal, at now: Instant) {
    actions.append(.send(.refused(refusal), to: line))
    if [.wrongToken, .full].contains(refusal), now - lastRefusalTold >= .seconds(1), let caller = callers[line] {
      lastRefusalTold = now
      actions.append(.tell(.refused(caller.address, refusal)))
    }
    close(line)
  }

  private mutating func remove(_ line: Line) -> Caller? {
    guard let caller = callers.removeValue(forKey: line) else { return nil }
    switch caller.role {
    case .stranger: strangers.remove(line, from: caller.address.network)
    case .waiting(let room, _, _): listeners.remove(line, from: room)
    case .visiting(_, _, let ticket): visitors[ticket] = nil
    }
    return caller
  }
}

/// Members by their group, in the order of their coming. A group without members takes no memory.
private struct Groups<Key: Hashable, Member: Equatable> {
  private var groups: [Key: [Member]] = [:]
  private(set) var count = 0

  var all: some Collection<[Member]> { groups.values }
  subscript(key: Key) -> [Member] { groups[key] ?? [] }

  mutating func add(_ member: Member, to key: Key) {
    groups[key, default: []].append(member)
    count += 1
  }

  mutating func remove(_ member: Member, from key: Key) {
    guard let index = groups[key]?.firstIndex(of: member) else { return }
    groups[key]?.remove(at: index)
    if groups[key]?.isEmpty == true { groups[key] = nil }
    count -= 1
  }
}

extension SocketAddress {
  /// One household has one IPv4 address, or up to a /48 of IPv6.
  fileprivate var network: [UInt8] { Array((ip?.bytes ?? []).prefix(6)) }
}
