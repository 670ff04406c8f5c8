import P2PSecurity
import P2PSystem
import P2PWire
import Testing

@testable import P2PRelay

private struct Board {
  let token = RelayToken(KeyFile())
  let identity = Identity()
  let salt = [UInt8](repeating: 7, count: 16)
  var now = Instant.now
  var switchboard: Switchboard
  private var next = 1

  /// For 8 listeners, 4 strangers and 8 pairs, 4 of them in one room.
  init() { switchboard = Switchboard(token: token, limits: RelayLimits(descriptors: 32)) }

  var room: Room { Room(of: identity.fingerprint, salt: salt) }

  mutating func arrive(from host: String = "192.0.2.1") -> Int {
    switchboard.arrive(next, from: SocketAddress(host: host, port: 1)!, at: now)
    return next.takeNext()
  }

  /// On a new connection, whose binding is its number. Returns the frames that follow, by connection.
  mutating func say(key: Fingerprint? = nil, _ frame: (_ binding: [UInt8]) -> RelayFrame) -> (
    line: Int, [Int: RelayFrame]
  ) {
    let line = arrive()
    let binding = [UInt8(line)]
    switchboard.receive(frame(binding), on: line, .init(key: key ?? identity.fingerprint, binding: binding), at: now)
    return (line, frames())
  }

  mutating func frames() -> [Int: RelayFrame] {
    switchboard.takeActions().reduce(into: [:]) { if case .send(let frame, let line) = $1 { $0[line] = frame } }
  }

  mutating func wait(_ doors: [RelayFrame.Door] = [.receiver], key: Fingerprint? = nil) -> (
    line: Int, [Int: RelayFrame]
  ) {
    say(key: key) { [token, salt] in .wait(proof: token.proof(by: .listener, binding: $0), salt: salt, doors: doors) }
  }

  /// Who is called, or else why nobody is.
  mutating func visit(_ door: RelayFrame.Door = .receiver) -> (called: Int?, ticket: [UInt8], refusal: RelayFrame?) {
    let (line, frames) = say { [room] _ in .visit(room: room.description, door) }
    for (called, frame) in frames { if case .call(let ticket, _) = frame { return (called, ticket, nil) } }
    return (nil, [], frames[line])
  }
}

struct SwitchboardTests {
  @Test func aProofHoldsOnlyOnItsOwnConnectionAndInItsOwnDirection() {
    var board = Board()
    let (token, salt) = (board.token, board.salt)
    let replayed = board.say { _ in .wait(proof: token.proof(by: .listener, binding: [9]), salt: salt, doors: [.sharer])
    }
    let reflected = board.say { .wait(proof: token.proof(by: .relay, binding: $0), salt: salt, doors: [.sharer]) }
    for (line, frames) in [replayed, reflected] { #expect(frames == [line: .refused(.wrongToken)]) }
    #expect(board.visit().refusal == .refused(.nobodyWaits))
  }

  @Test func anotherKeyWithTheTokenAndTheSaltDoesNotGetTheRoom() {
    var board = Board()
    let owner = board.wait().line
    _ = board.wait(key: Identity().fingerprint)
    #expect(board.visit().called == owner)
  }

  @Test func aListenerReplacesItselfButNotTheOneAtTheOtherDoor() {
    var board = Board()
    let first = board.wait().line
    #expect(board.visit(.sharer).called == first)
    let (sharer, second) = (board.wait([.sharer]).line, board.wait())
    #expect(second.1[first] == .refused(.replaced) && second.1[sharer] == nil)
    #expect([board.visit(.sharer).called, board.visit(.receiver).called] == [sharer, second.line])
  }

  @Test func aTicketJoinsOnce() {
    var board = Board()
    _ = board.wait()
    let ticket = board.visit().ticket
    #expect(board.say { _ in .answer(ticket: ticket.reversed()) }.1.isEmpty)
    #expect(board.say { _ in .answer(ticket: ticket) }.1.count == 2)
    #expect(board.say { _ in .answer(ticket: ticket) }.1.isEmpty)
  }

  @Test func aFullRoomHasSpaceAgainWhenCallsLapseOrPairsEnd() {
    var board = Board()
    _ = board.wait()
    let tickets = (0..<4).map { _ in board.visit().ticket }
    _ = board.say { _ in .answer(ticket: tickets[0]) }
    #expect(board.visit().refusal == .refused(.full))
    board.now += RelayLimits.patience
    board.switchboard.closeOverdue(at: board.now)
    #expect(Array(board.frames().values) == Array(repeating: .refused(.unanswered), count: 3))
    #expect((0..<4).map { _ in board.visit().called != nil } == [true, true, true, false])
    board.switchboard.pairEnded(in: board.room)
    #expect(board.visit().called != nil)
  }

  @Test func listenersAreLimitedAndASilentOneIsDropped() {
    var board = Board()
    let lines = (0..<8).map { _ in board.wait(key: Identity().fingerprint).line }
    #expect(Array(board.wait().1.values) == [.refused(.full)])
    board.now += RelayLimits.silenceOfListener
    board.switchboard.receive(.ping, on: lines[0], .init(key: .none, binding: []), at: board.now)
    board.switchboard.closeOverdue(at: board.now)
    let actions = board.switchboard.takeActions()
    #expect(lines.filter { !actions.contains(.close($0)) } == [lines[0]])
  }

  @Test func aCrowdFromOneNetworkPushesOutOnlyItself() {
    var board = Board()
    let honest = board.arrive()
    let crowd = (1...3).map { board.arrive(from: "2001:db8:0:\($0)::1") }
    board.now += .seconds(1)
    for _ in 0..<2 { _ = board.arrive(from: "2001:db8::2") }
    #expect(board.switchboard.takeActions() == crowd.prefix(2).map { .close($0) })
    board.switchboard.closeOverdue(at: board.now + RelayLimits.patience)
    #expect(board.switchboard.takeActions().contains(.close(honest)))
  }

  @Test func slowStrangersFromManyNetworksMakeWayForABurstFromOne() {
    var board = Board()
    let crowd = (1...4).map { board.arrive(from: "198.51.100.\($0)") }
    board.now += .seconds(1)
    for _ in crowd {
      _ = board.arrive()
      board.now += .milliseconds(50)
    }
    #expect(board.switchboard.takeActions() == crowd.map { .close($0) })
  }
}
