import P2PRelay
import P2PSecurity
import P2PSystem
import P2PWire

/// Plays frames to a relay's switchboard, each on a new connection but for pings.
///
/// No mutation guesses a proof, a room or a ticket, so those whose length is even are replaced by the right ones.
struct FuzzedRelay {
  private static let token = RelayToken(KeyFile())
  private let limits = RelayLimits(descriptors: 16)
  private var switchboard: Switchboard
  private var (open, waiting, pairs): (Set<Int>, Set<Int>, Int) = ([], [], 0)
  private var (room, ticket): (String, [UInt8]) = ("", [])

  init() { switchboard = Switchboard(token: Self.token, limits: limits) }

  mutating func withstands(_ input: [UInt8]) -> Bool {
    var (reader, rest, next, now) = (FrameReader(limit: RelayFrame.largest), input[...], 1, Instant.now)
    while let frame = try? reader.next(RelayFrame.self, reading: { rest.move(into: $0) }) {
      now += .seconds(3)
      switchboard.closeOverdue(at: now)
      let line = frame == .ping ? waiting.max() ?? 0 : next.takeNext()
      if frame != .ping {
        open.insert(line)
        switchboard.arrive(line, from: SocketAddress(host: "192.0.2.1", port: 1)!, at: now)
      }
      let (mended, hasToken) = mend(frame)
      switchboard.receive(mended, on: line, .init(key: .none, binding: []), at: now)
      guard switchboard.takeActions().allSatisfy({ isProper($0, hasToken: hasToken) }) else { return false }
    }
    switchboard.closeOverdue(at: now + .seconds(60))
    return switchboard.takeActions().allSatisfy { isProper($0, hasToken: false) } && open.isEmpty
  }

  private mutating func mend(_ frame: RelayFrame) -> (RelayFrame, hasToken: Bool) {
    switch frame {
    case .wait(let proof, let salt, let doors) where proof.count.isMultiple(of: 2):
      room = Room(of: .none, salt: salt).description
      return (.wait(proof: Self.token.proof(by: .listener, binding: []), salt: salt, doors: doors), true)
    case .visit(let named, let door) where named.count.isMultiple(of: 2): return (.visit(room: room, door), false)
    case .answer(let named) where named.count.isMultiple(of: 2): return (.answer(ticket: ticket), false)
    default: return (frame, false)
    }
  }

  private mutating func isProper(_ action: Switchboard.Action, hasToken: Bool) -> Bool {
    switch action {
    case .send(.waiting, let line):
      waiting.insert(line)
      return hasToken && waiting.count <= limits.listeners
    case .send(.call(let called, _), let line):
      ticket = called
      return waiting.contains(line)
    case .send(_, let line): return open.contains(line)
    case .close(let line):
      waiting.remove(line)
      return open.remove(line) != nil
    case .join(let visitor, let listener, _):
      pairs += 1
      return open.remove(visitor) != nil && open.remove(listener) != nil && pairs <= limits.pairs
    case .tell: return true
    }
  }
}
