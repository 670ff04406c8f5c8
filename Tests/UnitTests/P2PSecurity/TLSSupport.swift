import Glibc
import P2PSystem

@testable import P2PSecurity

/// Both ends of a TCP connection on loopback.
struct LoopbackSockets {
  let client: Socket
  let server: Socket

  init() throws {
    let listener = try Socket(listeningOn: SocketAddress(host: "127.0.0.1", port: 0)!)
    client = try Socket(connectingTo: listener.localAddress!)
    try client.finishConnecting(by: .now + .seconds(60))
    guard listener.wait(until: .readable, by: .now + .seconds(60)), let accepted = try listener.accept() else {
      throw SystemError(ETIMEDOUT)
    }
    server = accepted
  }
}

/// Both ends of a TLS connection, for one thread to drive.
struct TLSPair: @unchecked Sendable {
  private struct Handed: @unchecked Sendable { let connection: TLSConnection }

  let client: TLSConnection
  let server: TLSConnection

  init(client: TLSContext? = nil, server: TLSContext? = nil) async throws {
    let sockets = try LoopbackSockets()
    async let accepted = Self.shakeHands(.server, on: sockets.server, server)
    self.client = try await Self.shakeHands(.client, on: sockets.client, client).connection
    try self.client.flushAll()
    self.server = try await accepted.connection
  }

  private static func shakeHands(_ role: TLSConnection.Role, on socket: Socket, _ context: TLSContext?) async throws
    -> Handed
  {
    try await offload("handshake") { Handed(connection: try TLSConnection(role, on: socket, context)) }
  }
}

extension TLSConnection {
  convenience init(
    _ role: Role, on socket: Socket, _ context: TLSContext? = nil, within patience: Duration = .seconds(60)
  ) throws {
    try self.init(
      context: context ?? TLSContext(identity: Identity()), socket: socket, role: role,
      handshakeBy: .now + patience)
  }

  func write(_ bytes: ArraySlice<UInt8>) throws -> Int { try bytes.withUnsafeBytes { try write($0) } }

  func flushAll() throws {
    while unflushed > 0, socket.wait(until: .writable, by: .now + .seconds(60)) { _ = try flush() }
  }

  func read(atMost count: Int) throws -> [UInt8] {
    try [UInt8](unsafeUninitializedCapacity: count) { bytes, filled in
      filled = try read(into: UnsafeMutableRawBufferPointer(bytes).part(from: 0, count: count))
    }
  }

  func read(exactly count: Int) throws -> [UInt8] {
    var bytes: [UInt8] = []
    while bytes.count < count {
      let more = try read(atMost: count - bytes.count)
      guard !more.isEmpty || socket.wait(until: .readable, by: .now + .seconds(60)) else {
        throw SystemError(ETIMEDOUT)
      }
      bytes += more
    }
    return bytes
  }
}
