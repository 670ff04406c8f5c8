import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// A TLS connection that can wait. It belongs to one thread at a time; any other may only `interrupt` its socket.
package final class Connection: @unchecked Sendable {
  let tls: TLSConnection
  package let socket: Socket
  let role: TLSConnection.Role
  let way: Way
  let localAddress: SocketAddress?
  /// Through a relay, the dialler has the relay's, and the listener the relay's word for the dialler's.
  let remoteAddress: SocketAddress?
  let link: LinkID
  let openedAt = Instant.now
  let binding: [UInt8]
  /// Those that both ends have, once the peer has named its own.
  private(set) var features: Features = []
  /// What the listener calls itself, and where it says that it waits, once it has admitted this end.
  private(set) var announcedName: String?
  private(set) var announcedRelay: RelayURL?
  private var handshakeFrames = FrameReader(limit: Limits.handshakeFrame)
  private var counted = (sent: 0, received: 0)

  /// In words that are true at both ends.
  static let tooOld = Fault(
    .other, "p2pcp 1.0 is too old to work with this release", hint: "Upgrade the end that runs 1.0.")

  init(_ socket: Socket, way: Way = .plain, context: TLSContext, role: TLSConnection.Role, by deadline: Instant) throws
  {
    (self.socket, self.role, self.way) = (socket, role, way)
    socket.preferBBR()
    let next = socket.remoteAddress
    localAddress = socket.localAddress
    remoteAddress = if case .relayed(_, let visitor?) = way { visitor } else { next }
    link = LinkID(local: localAddress?.ip, remote: next?.ip)
    tls = try TLSConnection(context: context, socket: socket, role: role, handshakeBy: deadline)
    binding = tls.binding
  }

  /// The other end's, if this connection has gone straight to it or come straight from it.
  var plainAddress: SocketAddress? { way == .plain ? remoteAddress : nil }

  /// Sends frames of the handshake, in one packet.
  package func send(_ frames: Handshake...) throws {
    try send([frames.flatMap(\.encoded)], patience: Limits.admissionTime)
  }

  /// Throws if the peer takes nothing for so long.
  func send(_ parts: [[UInt8]], patience: Duration) throws {
    func flush() throws {
      while tls.unflushed > 0 {
        if try tls.flush() == 0, !socket.wait(until: .writable, by: .now + patience) { throw SystemError.timedOut }
      }
    }
    for part in parts { try part.withUnsafeBytes { try write($0, makingRoom: flush) } }
    try flush()
  }

  /// At least one byte. Only the time spent waiting here counts as silence, so a slow disk is never taken for it.
  func read(into buffer: UnsafeMutableRawBufferPointer, _ timer: ActivityTimer) throws -> Int {
    while true {
      if case let count = try tls.read(into: buffer), count > 0 { return count }
      timer.begin(.link)
      guard socket.wait(until: .readable, by: .now + Limits.silence) else { throw SystemError.timedOut }
      timer.begin(.processor)
    }
  }

  func fill(_ buffer: UnsafeMutableRawBufferPointer, _ timer: ActivityTimer) throws {
    var filled = 0
    while filled < buffer.count { filled += try read(into: buffer.part(from: filled), timer) }
  }

  /// Shows that this end knows a secret, in a way that holds on no other connection.
  func proof(of secret: [UInt8], by prover: TLSConnection.Role? = nil) -> [UInt8] {
    Proof.make(key: secret, (prover ?? role == .client ? "dialler" : "listener").utf8 + binding)
  }

  func peerKnows(_ secret: [UInt8], by proof: [UInt8]) -> Bool {
    Proof.equal(proof, self.proof(of: secret, by: role == .client ? .server : .client))
  }

  /// The dialler's way into what a secret admits to. Returns the count of frames that the listener has received.
  func join(proving secret: [UInt8], as claim: (_ proof: [UInt8]) -> Handshake.Claim) throws -> UInt64 {
    try send(.hello(.supported, claim(proof(of: secret))))
    guard case .joined(let proof, let count) = try receive(by: .now + Limits.silence), peerKnows(secret, by: proof)
    else { throw Fault(.notTrusted, "the peer does not know this session") }
    return count
  }

  func receive(by deadline: Instant = .now + Limits.admissionTime) throws -> Handshake {
    while true {
      if let frame = try handshakeFrames.next(Handshake.self, reading: tls.read) {
        if case .admitted(_, let name, let url) = frame {
          (announcedName, announcedRelay) = (name, url.flatMap { RelayURL($0) })
        }
        switch frame {
        case .hello(let named, _), .challenge(let named, _, _, _), .admitted(let named, _, _):
          features = named.intersection(.supported)
          guard features.contains(.required) else { throw Self.tooOld }
        default: break
        }
        return frame
      }
      guard Instant.now < deadline, socket.wait(until: .readable, by: deadline) else { throw SystemError.timedOut }
    }
  }

  /// Encrypts all of the bytes. `makingRoom` is called whenever what has been gathered must first be sent.
  package func write(_ bytes: UnsafeRawBufferPointer, makingRoom: () throws -> Void) throws {
    var rest = bytes
    while !rest.isEmpty {
      let count = try tls.write(rest)
      if count == 0 { try makingRoom() }
      rest = rest.part(from: count)
    }
  }

  /// Adds what has crossed the socket since the last call.
  package func count(in traffic: Locked<Traffic>) {
    let (sent, received) = (tls.bytesSent - counted.sent, tls.bytesReceived - counted.received)
    guard sent + received > 0 else { return }
    counted = (tls.bytesSent, tls.bytesReceived)
    traffic.withLock { traffic in
      traffic.add(sent: sent, received: received, at: localAddress)
      if way.isRelayed { traffic.relayed += sent + received }
    }
  }
}
