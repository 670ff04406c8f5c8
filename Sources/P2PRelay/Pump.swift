import P2PSecurity
import P2PSystem

/// Carries the bytes of all joined connections, on one thread.
///
/// It holds none itself: a byte stays in the socket that it came to until the other socket has taken it. So a slow reader
/// slows its writer down, and costs the relay no memory.
final class Pump: @unchecked Sendable {
  typealias End = (socket: Socket, address: SocketAddress)

  private enum Flow: Equatable { case awaitsBytes, awaitsRoom, awaitsTurn, ended }

  private final class Pair {
    /// The visitor, then the listener.
    let ends: [End]
    let room: Room
    /// By the end that the bytes come from.
    var flows = [Flow.awaitsBytes, .awaitsBytes]
    var bytes = 0
    var lastProgress = Instant.now

    init(_ ends: [End], in room: Room) { (self.ends, self.room) = (ends, room) }
  }

  private let bytesPerSecond: Int?
  private let onEvent: @Sendable (RelayEvent) -> Void
  private let poller: Poller
  private let wakeup: Wakeup
  private let arrivals = Locked<[Pair]>([])
  private let ended = Locked<[Room]>([])

  // Only for the pump's thread. A token is twice the number of a pair, plus the index of one of its ends.
  private let buffer = Buffer(size: 128 << 10)
  private var pairs: [Int: Pair] = [:]
  private var nextPair = 1
  private var limiters: [Room: (limiter: RateLimiter, pairs: Int)] = [:]
  private var turns: [(token: Int, time: Instant)] = []

  /// For what is left in one direction when the other has ended.
  private static let lingering = Duration.seconds(10)

  /// The rate is that of each room, both directions together.
  init(bytesPerSecond: Int?, onEvent: @escaping @Sendable (RelayEvent) -> Void) throws {
    (self.bytesPerSecond, self.onEvent, poller, wakeup) = (bytesPerSecond, onEvent, try Poller(), try Wakeup())
    try poller.watch(wakeup.descriptor, for: .readable, as: 0)
  }

  func add(visitor: End, listener: End, in room: Room) {
    arrivals.withLock { $0.append(Pair([visitor, listener], in: room)) }
    wakeup.signal()
  }

  /// The room of each pair that has ended since the last call.
  func takeEnded() -> [Room] { ended.withLock { exchange(&$0, with: []) } }

  func run(until isClosed: () -> Bool) {
    var nextSweep = Instant.now
    while !isClosed() {
      for event in poller.wait(until: turns.map(\.time).min() ?? nextSweep) { note(event) }
      let now = Instant.now
      for turn in exchange(&turns, with: []) {
        if turn.time <= now { move(turn.token, at: now) } else { turns.append(turn) }
      }
      guard now >= nextSweep else { continue }
      nextSweep = now + .seconds(1)
      for (number, pair) in pairs {
        if now - pair.lastProgress > (pair.flows.contains(.ended) ? Self.lingering : RelayLimits.silenceOfPair) {
          end(number)
        }
      }
    }
  }

  private func note(_ event: Poller.Event) {
    guard event.token != 0 else {
      wakeup.clear()
      return arrivals.withLock { exchange(&$0, with: []) }.forEach(start)
    }
    guard let pair = pairs[event.token / 2] else { return }
    if event.isReadable, pair.flows[event.token % 2] == .awaitsBytes { queue(event.token, of: pair) }
    if event.isWritable, pair.flows[1 - event.token % 2] == .awaitsRoom { queue(event.token ^ 1, of: pair) }
  }

  private func start(_ pair: Pair) {
    let number = nextPair.takeNext()
    pairs[number] = pair
    if let bytesPerSecond { limiters[pair.room, default: (RateLimiter(bytesPerSecond: bytesPerSecond), 0)].pairs += 1 }
    do {
      for (index, end) in pair.ends.enumerated() {
        end.socket.preferBBR()
        end.socket.limitUnsentBytes(to: 2 * buffer.bytes.count)
        try poller.watch(end.socket.descriptor, for: .changes, as: 2 * number + index)
      }
    } catch { end(number) }
  }

  private func queue(_ token: Int, of pair: Pair) {
    pair.flows[token % 2] = .awaitsTurn
    turns.append((token, limiters[pair.room]?.limiter.charge(0) ?? .longAgo))
  }

  private func move(_ token: Int, at now: Instant) {
    guard let pair = pairs[token / 2] else { return }
    let (side, share) = (token % 2, limiters[pair.room])
    let (source, sink) = (pair.ends[side].socket, pair.ends[1 - side].socket)
    // Every connection of a room gets its turn within a tenth of a second, so that heartbeats pass.
    let most = share.map { max($0.limiter.slice * 8 / max($0.pairs, 8), 256) } ?? .max
    do {
      let count = try source.peek(into: buffer.prefix(min(most, buffer.bytes.count)))
      guard count > 0 else { return pair.flows[side] = .awaitsBytes }
      let taken = try sink.send(buffer.prefix(count).readOnly)
      if taken > 0 {
        try source.discard(taken)
        share?.limiter.charge(taken)
        (pair.bytes, pair.lastProgress) = (pair.bytes + taken, now)
      }
      if taken < count { pair.flows[side] = .awaitsRoom } else { queue(token, of: pair) }
    } catch {
      sink.descriptor.closeForWriting()
      (pair.flows[side], pair.lastProgress) = (.ended, now)
      if pair.flows[1 - side] == .ended { end(token / 2) }
    }
  }

  private func end(_ number: Int) {
    guard let pair = pairs.removeValue(forKey: number) else { return }
    limiters[pair.room]?.pairs -= 1
    ended.withLock { $0.append(pair.room) }
    if limiters[pair.room]?.pairs == 0 { limiters[pair.room] = nil }
    onEvent(.carried(bytes: pair.bytes, visitor: pair.ends[0].address, listener: pair.ends[1].address))
  }
}
