import P2PSystem
import P2PWire
import TestSupport

@testable import P2PExchange
@testable import P2PSession

/// The control connections between two exchanges. It only moves and loses bytes: each end's `Lifecycle` decides when
/// to reconnect, which connection to take, and when the session is over.
final class SimulatedControl {
  private final class Connection {
    let openedAt: Instant
    /// What the dialler's hello says that it has received.
    let framesReceived: UInt64
    var isBroken = false

    init(openedAt: Instant, framesReceived: UInt64) {
      (self.openedAt, self.framesReceived) = (openedAt, framesReceived)
    }
  }

  private final class End {
    let exchange: SessionCore
    var connection: Connection?
    /// On their way to this end.
    var bytes: [UInt8] = []
    var reader = FrameReader(limit: Limits.frame)
    var framesReported: UInt64 = 0
    var deadline: Instant?

    init(_ exchange: SessionCore, _ connection: Connection) {
      (self.exchange, self.connection) = (exchange, connection)
    }

    func attach(_ next: Connection, peerHasReceived count: UInt64) throws {
      (connection, bytes, reader, deadline) = (next, [], FrameReader(limit: Limits.frame), nil)
      try exchange.reconnected(peerHasReceived: count)
    }
  }

  var breaks: () -> Bool = { false }
  var onFrame: (ControlFrame) -> Void = { _ in }
  /// The dialler has lost its connection, and drops its streams.
  var onLoss: () -> Void = {}
  private let scheduler: Scheduler
  private let ends: (dialler: End, listener: End)
  /// The hellos that the listener has yet to read. The dialler waits only for the answer to `awaited`.
  private var hellos: [Connection] = []
  private var awaited: Connection?
  private var tries = 0

  private var dice: Dice { scheduler.dice }
  var dialler: SessionCore { ends.dialler.exchange }
  var listener: SessionCore { ends.listener.exchange }

  init(_ scheduler: Scheduler) {
    self.scheduler = scheduler
    nonisolated(unsafe) let time = scheduler
    let first = Connection(openedAt: .at(0), framesReceived: 0)
    func end() -> End { End(SessionCore(features: .supported, timeout: .seconds(600), clock: { time.now }), first) }
    ends = (end(), end())
  }

  var steps: [(role: String, step: () throws -> Bool)] {
    [
      ("control", { [self] in try serve(ends.dialler, peer: ends.listener) }),
      ("control", { [self] in try serve(ends.listener, peer: ends.dialler) }),
      ("control", { [self] in try dial() || accept() }),
    ]
  }

  private func serve(_ end: End, peer: End) throws -> Bool {
    guard let connection = end.connection else {
      guard let deadline = end.deadline, scheduler.now > deadline else { return false }
      finish(end)
      return true
    }
    if connection.isBroken, end.bytes.isEmpty {
      // The listener may go on believing in a dead connection until the next one comes.
      guard end === ends.dialler || hellos.isEmpty || dice.chance(0.5) else { return false }
      lose(end)
      return true
    }
    if try transmit(from: end, to: peer, on: connection) || deliver(to: end) { return true }
    end.exchange.noteContact()  // An idle peer's heartbeats.
    guard [.finish, .abandon].contains(end.exchange.checkConnection()) else { return false }
    finish(end)
    return true
  }

  private func transmit(from end: End, to peer: End, on connection: Connection) throws -> Bool {
    end.exchange.incoming.reportReceived()
    let (frame, received) = (end.exchange.control.state.withLock { $0.log.nextToSend() }, end.exchange.framesReceived)
    let isClosing = end.exchange.ending.result != nil
    var bytes = frame ?? []
    if frame == nil ? isClosing && received != end.framesReported : dice.chance(0.2) {
      bytes += ControlFrame.heartbeat(Heartbeat(framesReceived: received, diskStall: .zero, load: Load())).encoded
      end.framesReported = received
    }
    guard !bytes.isEmpty else { return false }
    guard !connection.isBroken else { return true }
    peer.bytes += bytes
    if breaks() {
      connection.isBroken = true
      for side in [end, peer] { side.bytes.removeLast(dice.number(0...side.bytes.count)) }
    } else if dice.chance(0.5) {
      _ = try deliver(to: peer)
    }
    return true
  }

  private func deliver(to end: End) throws -> Bool {
    guard !end.bytes.isEmpty else { return false }
    let (bytes, last) = (end.bytes, dice.chance(0.7) ? end.bytes.count : dice.number(1...end.bytes.count))
    var start = 0
    func read(into room: UnsafeMutableRawBufferPointer) -> Int {
      let count = min(room.count, last - start)
      bytes.withUnsafeBytes { room.copyMemory(from: $0.part(from: start, count: count)) }
      start += count
      return count
    }
    end.bytes = Array(bytes[last...])
    end.exchange.noteContact()
    while !end.exchange.peerHasLeft, let frame = try end.reader.next(ControlFrame.self, reading: read) {
      onFrame(frame)
      try end.exchange.handle(frame)
    }
    return true
  }

  private func lose(_ end: End) {
    if end.exchange.ending.result != nil { scheduler.note("lost while closing") }
    end.connection?.isBroken = true
    (end.connection, end.bytes, end.deadline) = (nil, [], end.exchange.connectionLost())
    if end.deadline == nil { finish(end) }
    if end === ends.dialler { onLoss() }
  }

  private func finish(_ end: End) {
    end.connection?.isBroken = true
    (end.connection, end.deadline) = (nil, nil)
    end.exchange.lifecycle.withLock { $0.close() }
    end.exchange.end(Fault(.lost, "the session was closed"))
  }

  private func dial() -> Bool {
    guard ends.dialler.deadline != nil, awaited == nil || dice.chance(0.2) else { return false }
    awaited?.isBroken = true
    tries += 1
    let connection = Connection(openedAt: .at(Double(tries)), framesReceived: dialler.framesReceived)
    hellos.append(connection)
    awaited = connection
    return true
  }

  private func accept() throws -> Bool {
    // A hello that the dialler has given up may take any time to arrive.
    guard !hellos.isEmpty, awaited != nil || dice.chance(0.05) else { return false }
    let hello = hellos.remove(at: dice.number(0...hellos.count - 1))
    let isAwaited = hello === awaited && ends.dialler.deadline != nil
    if hello === awaited { awaited = nil }
    if listener.lifecycle.withLock({ $0.admitsReturn(openedAt: hello.openedAt) }) {
      if ends.listener.connection != nil {
        scheduler.note("replaced unnoticed")
        lose(ends.listener)
      }
    } else if !isAwaited {
      scheduler.note("delayed hello refused")
      return true
    }
    guard listener.lifecycle.withLock(\.phase) == .reconnecting else {
      if isAwaited { finish(ends.dialler) }
      return true
    }
    try ends.listener.attach(hello, peerHasReceived: hello.framesReceived)
    if isAwaited {
      try ends.dialler.attach(hello, peerHasReceived: listener.framesReceived)
    } else {
      hello.isBroken = true
    }
    return true
  }
}
