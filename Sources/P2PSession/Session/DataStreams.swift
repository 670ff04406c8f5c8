import P2PSystem
import P2PWire

/// What other threads know of a data stream.
final class DataStream: Sendable {
  let id: StreamID
  let socket: Socket
  let link: LinkID
  let isRelayed: Bool
  let sends: Bool
  let pace = Locked(Pace.full)
  /// It has found no chunk to take.
  let isIdle = Locked(false)

  init(_ id: StreamID, on connection: Connection, sends: Bool) {
    (self.id, socket, link, self.sends) = (id, connection.socket, connection.link, sends)
    isRelayed = connection.way.isRelayed
  }
}

/// The data streams of a session that are up.
final class DataStreams: Sendable {
  private let open = Locked<[StreamID: DataStream]>([:])
  private let lastID = Locked<StreamID>(0)

  var all: [DataStream] { open.withLock { Array($0.values) } }
  var canSend: Bool { open.withLock { $0.values.contains { $0.sends } } }
  var canReceive: Bool { open.withLock { $0.values.contains { !$0.sends } } }
  var sendingPaths: [Socket.PathStatus] { all.filter(\.sends).map(\.socket.pathStatus) }

  func contains(_ id: StreamID) -> Bool { open.withLock { $0[id] != nil } }

  /// For the dialler, which numbers the streams.
  func unusedID() -> StreamID { lastID.withLock { $0.takeNext() + 1 } }

  /// Returns how many streams now run in that direction.
  func add(_ stream: DataStream) throws -> Int {
    try open.withLock { open in
      let count = open.values.count { $0.sends == stream.sends }
      guard open[stream.id] == nil, count < Limits.streams else {
        throw Fault(.limit, "a session has at most \(Limits.streams) streams in each direction")
      }
      open[stream.id] = stream
      return count + 1
    }
  }

  func drop(_ id: StreamID) { open.withLock { $0.removeValue(forKey: id) }?.socket.interrupt() }
  func drop(on link: LinkID) { for stream in all where stream.link == link { drop(stream.id) } }
  func dropAll() { for stream in all { drop(stream.id) } }
}
