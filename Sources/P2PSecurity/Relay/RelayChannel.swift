import P2PSystem
import P2PWire

/// The frames between a relay and one of its users, at either end. One thread at a time may use it.
///
/// It takes no byte past a frame from the socket, so what follows the last is left for whoever has the socket next.
package final class RelayChannel {
  /// What binds a proof to this connection and no other (RFC 9266).
  package let binding: [UInt8]
  private let tls: TLSConnection
  private var frames = FrameReader(limit: RelayFrame.largest)

  package init(after handshake: TLSHandshake) throws {
    tls = try TLSConnection(after: handshake)
    tls.stopReadingAhead()
    binding = tls.binding
  }

  package var socket: Socket { tls.socket }
  package var peer: Fingerprint { tls.peerFingerprint }

  /// Frames are few and small, so a socket that has no room for one has a peer that does not read.
  package func send(_ frame: RelayFrame) throws {
    let bytes = frame.encoded
    let count = try bytes.withUnsafeBytes(tls.write)
    _ = try tls.flush()
    guard count == bytes.count, tls.unflushed == 0 else { throw SystemError.timedOut }
  }

  package func frameAtHand() throws -> RelayFrame? { try frames.next(reading: tls.read) }

  /// Nil at the deadline.
  package func receive(by deadline: Instant) throws -> RelayFrame? {
    while true {
      if let frame = try frameAtHand() { return frame }
      guard Instant.now < deadline, socket.wait(until: .readable, by: deadline) else { return nil }
    }
  }
}
