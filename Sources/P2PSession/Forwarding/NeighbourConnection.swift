import P2PSecurity
import P2PSystem
import P2PWire

/// A connection between two receivers of the same files, once both have proved the ticket.
struct NeighbourConnection {
  let connection: Connection
  /// Enough to ask for every piece of a window at once.
  private var frames = FrameReader(limit: 32 << 10)

  /// A neighbour is near or of no use, and the sender has other ways.
  private static let timeToConnect = Duration.milliseconds(1500)

  init(_ connection: Connection) { self.connection = connection }

  init(dialling socket: Socket, with ticket: Ticket, context: TLSContext) throws {
    try socket.finishConnecting(by: .now + Self.timeToConnect)
    connection = try Connection(socket, context: context, role: .client, by: .now + Limits.silence)
    do {
      _ = try connection.join(proving: ticket.secret) {
        .neighbour(shelf: ticket.shelf, holder: ticket.holder, proof: $0)
      }
    } catch is Fault { throw SystemError.accessDenied }
  }

  /// Nil if no whole frame has come.
  mutating func nextFrame() throws -> NeighbourFrame? {
    try frames.next(NeighbourFrame.self, reading: connection.tls.read)
  }

  func send(_ frame: NeighbourFrame, payload: [UInt8] = []) throws {
    try connection.send([frame.encoded, payload], patience: Limits.silence)
  }

  /// Returns false at the deadline.
  func wait(orUntil wakeup: Wakeup, by deadline: Instant) -> Bool {
    let events = [connection.socket.descriptor, wakeup.descriptor].map { ($0, Descriptor.Readiness.readable) }
    return Descriptor.wait(for: events, until: deadline) != nil
  }

}
