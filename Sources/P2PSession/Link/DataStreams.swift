import P2PSystem
import P2PWire

/// The data streams of a session that are up.
final class DataStreams: Sendable {
  private let open = Locked<[StreamID: (socket: Socket, sends: Bool)]>([:])

  var canSend: Bool { open.withLock { $0.values.contains { $0.sends } } }
  var canReceive: Bool { open.withLock { $0.values.contains { !$0.sends } } }
  var sendingPaths: [Socket.PathStatus] { open.value.values.filter(\.sends).map(\.socket.pathStatus) }

  func contains(_ id: StreamID) -> Bool { open.withLock { $0[id] != nil } }

  /// Returns how many streams now run in that direction.
  func add(_ id: StreamID, _ socket: Socket, sends: Bool) throws -> Int {
    try open.withLock { open in
      let count = open.values.count { $0.sends == sends }
      guard open[id] == nil, count < Limits.streams else {
        throw Fault(.limit, "a session has at most \(Limits.streams) streams in each direction")
      }
      open[id] = (socket, sends)
      return count + 1
    }
  }

  func drop(_ id: StreamID) { open.withLock { $0.removeValue(forKey: id) }?.socket.interrupt() }
  func dropAll() { for id in open.value.keys { drop(id) } }
}
