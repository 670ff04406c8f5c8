import P2PSystem

/// Sockets that other threads are waiting on, so that all those waits can be ended at once.
package final class SocketGroup: Sendable {
  private let state = Locked<(sockets: [Socket], isClosed: Bool)>(([], false))

  /// Notified when the group is closed.
  let changes = ChangeSignal()

  var isClosed: Bool { state.withLock(\.isClosed) }

  func holding<Result>(_ socket: Socket, _ body: () throws -> Result) throws -> Result {
    try state.withLock { state in
      if state.isClosed { throw CancellationError() }
      state.sockets.append(socket)
    }
    defer { state.withLock { $0.sockets.removeAll { $0.descriptor === socket.descriptor } } }
    return try body()
  }

  /// Ends the waits, and refuses any socket from now on.
  package func close() {
    state.withLock { $0.isClosed = true }
    for socket in state.withLock(\.sockets) { socket.interrupt() }
    changes.notify()
  }
}
