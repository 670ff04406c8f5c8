import P2PSystem

/// A listener's connections that are not admitted yet.
final class Newcomers: Sendable {
  /// The oldest first.
  private let waiting = Locked<[(socket: Socket, since: Instant)]>([])
  private let limit: Int
  private let changes: ChangeSignal

  /// `changes` is notified whenever one leaves.
  init(limit: Int, changes: ChangeSignal) { (self.limit, self.changes) = (limit, changes) }

  var isFull: Bool { waiting.withLock(\.count) >= limit }

  /// An idle one is pushed out, and so cannot keep an honest peer out. Each first gets the time for a handshake, so that
  /// a crowd of honest peers waits in the kernel's queue instead.
  func makeRoom() {
    func oldest() -> Instant? { waiting.withLock { $0.count < limit ? nil : $0[0].since } }
    while let since = oldest() {
      guard changes.wait(until: since + .seconds(1), for: { oldest() == since ? nil : () }) == nil else { continue }
      waiting.withLock { $0.isEmpty ? nil : $0.removeFirst() }?.socket.interrupt()
    }
  }

  func add(_ socket: Socket) { waiting.withLock { $0.append((socket, Instant.now)) } }

  func forget(_ socket: Socket) {
    waiting.withLock { $0.removeAll { $0.socket.descriptor === socket.descriptor } }
    changes.notify()
  }

  func interruptOldest() { waiting.withLock(\.first)?.socket.interrupt() }
  func interruptAll() { for (socket, _) in waiting.value { socket.interrupt() } }
}
