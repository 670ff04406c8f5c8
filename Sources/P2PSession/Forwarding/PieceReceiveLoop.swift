import P2PCodec
import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// Gets from one neighbour the pieces that the sender has ordered from it.
struct PieceReceiveLoop {
  private var line: NeighbourConnection
  private let supplier: Forwarder.Supplier
  private let forwarder: Forwarder
  private let timer: ActivityTimer
  private let hasher = SHA256()
  private var asked: Set<PieceID> = []

  /// A connection without work is kept this long, since the next pieces most often go the same way.
  private static let longestIdleness = Duration.seconds(3)

  init(_ line: NeighbourConnection, from supplier: Forwarder.Supplier, for forwarder: Forwarder, _ timer: ActivityTimer)
  {
    (self.line, self.supplier, self.forwarder, self.timer) = (line, supplier, forwarder, timer)
  }

  /// Returns when there is nothing more to fetch.
  mutating func run() throws {
    line.connection.tls.widenForReading()
    var (lastHeard, lastBusy) = (Instant.now, Instant.now)
    while true {
      supplier.wakeup.clear()
      try askForWhatIsOrdered()
      if !asked.isEmpty { lastBusy = .now }
      if Instant.now - lastBusy > Self.longestIdleness, forwarder.hangUp(on: supplier) { return }
      timer.begin(.link)
      switch try line.nextFrame() {
      case .piece(let piece, let size): try receive(piece, size: size)
      case .idle: break
      case .ask: throw Fault.violation("a neighbour that supplies asks for pieces")
      case nil:
        guard line.wait(orUntil: supplier.wakeup, by: lastHeard + Limits.silence) else { throw SystemError.timedOut }
        continue
      }
      lastHeard = .now
    }
  }

  private mutating func askForWhatIsOrdered() throws {
    let ordered = forwarder.pieces(orderedFrom: supplier)
    if case let new = ordered.subtracting(asked), !new.isEmpty { try line.send(.ask(new.sorted())) }
    asked = ordered
  }

  private mutating func receive(_ piece: PieceID, size: Int) throws {
    let payload = try [UInt8](unsafeUninitializedCapacity: size) { buffer, count in
      try line.connection.fill(UnsafeMutableRawBufferPointer(buffer).part(from: 0, count: size), timer)
      count = size
    }
    asked.remove(piece)
    timer.begin(.processor)
    payload.withUnsafeBytes(hasher.update)
    try forwarder.store(piece, payload, digest: hasher.finish(), timer)
  }
}
