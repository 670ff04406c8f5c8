private import COpenSSL
import P2PSystem

/// A TLS connection to a peer that has proved its key. One thread at a time may use it.
///
/// Only the handshake blocks. A failed socket and the end of the stream throw `SystemError`; all else is a `TLSError`.
package final class TLSConnection {
  package enum Role: Sendable { case client, server }

  package let peerFingerprint: Fingerprint
  /// Set if the server has said that it serves no other.
  package let onlyPurpose: SessionPurpose?
  /// It owns the other two.
  private let handshake: TLSHandshake
  private let buffers: SocketBuffers
  let ssl: OpaquePointer
  private var recordsUnderKey = 0
  /// Kept for the next `read` when there were still good bytes to deliver.
  private var readFailure: (any Error)?

  /// OpenSSL never changes keys by itself, and AES-GCM is safe for 2^24.5 records.
  var recordsPerKey = 1 << 22

  /// Shakes hands. `socket.interrupt()` ends the wait.
  ///
  /// A client's last flight is left unflushed, to travel with its first frame. So a client cannot tell from this call
  /// that the server has accepted it.
  package convenience init(context: TLSContext, socket: Socket, role: Role, handshakeBy deadline: Instant) throws {
    let handshake = try TLSHandshake(context: context, socket: socket, role: role)
    try handshake.finish(by: deadline)
    try self.init(after: handshake)
  }

  init(after handshake: TLSHandshake) throws {
    (self.handshake, buffers, ssl) = (handshake, handshake.buffers, handshake.ssl)
    (onlyPurpose, peerFingerprint) = (try handshake.purpose(), try handshake.identifyPeer())
  }

  package var socket: Socket { handshake.socket }
  package var unflushed: Int { buffers.unflushed }
  /// On the socket, as is `bytesReceived`.
  package var bytesSent: Int { buffers.bytesSent }
  package var bytesReceived: Int { buffers.bytesReceived }

  /// Lets one system call move 256 KiB instead of one record. That costs memory, which a stranger does not get.
  package func widenForReading() { buffers.widenIncoming() }
  package func widenForWriting() { buffers.widenOutgoing() }
  func stopReadingAhead() { buffers.readsAhead = false }

  /// 32 bytes that only the two ends of this very connection know.
  package func exporter(label: String) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: 32)
    let result = SSL_export_keying_material(ssl, &bytes, 32, label, label.utf8.count, nil, 0, 0)
    // Should OpenSSL fail, no proof that is built on this value may hold.
    return result == 1 ? bytes : Machine.randomBytes(32)
  }

  /// What binds a proof to this connection and no other (RFC 9266).
  package var binding: [UInt8] { exporter(label: "EXPORTER-Channel-Binding") }

  /// Decrypts as much as has arrived and fits. Wait for the socket only after 0: until then more may be buffered.
  package func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    // Bounded, or a peer could keep us in here with records that carry no data.
    buffers.allowance = buffer.count + (1 << 20)
    ERR_clear_error()
    var done = 0
    while done < buffer.count, readFailure == nil {
      let count = SSL_read(ssl, buffer.baseAddress! + done, Int32(clamping: buffer.count - done))
      guard count > 0 else {
        readFailure = handshake.failure(result: count, "the TLS connection broke")
        break
      }
      done += Int(count)
    }
    if done == 0, let readFailure { throw readFailure }
    return done
  }

  /// How much more the socket must deliver, at the least, before `count` plain bytes can be read.
  package func bytesMissing(toRead count: Int) -> Int {
    let encrypted = max(0, count - Int(SSL_pending(ssl)))
    let records = (encrypted + SocketBuffers.recordSize - 1) / SocketBuffers.recordSize
    return encrypted + records * SocketBuffers.recordOverhead - buffers.undecrypted
  }

  /// Encrypts as many whole records as there is room for, and returns the plain bytes taken: 0 means flush first.
  package func write(_ bytes: UnsafeRawBufferPointer) throws -> Int {
    ERR_clear_error()
    var done = 0
    while case let count = min(bytes.count - done, SocketBuffers.recordSize), count > 0,
      buffers.hasRoom(forRecordOf: count)
    {
      if recordsUnderKey >= recordsPerKey {
        guard SSL_key_update(ssl, SSL_KEY_UPDATE_NOT_REQUESTED) == 1 else {
          throw TLSError.queued("cannot update the TLS key")
        }
        recordsUnderKey = 0
      }
      guard SSL_write(ssl, bytes.baseAddress! + done, Int32(count)) == count else {
        throw TLSError.queued("the TLS connection broke")
      }
      recordsUnderKey += 1
      done += count
    }
    return done
  }

  /// One `send`. Returns the bytes that the kernel took.
  package func flush(atMost most: Int = .max) throws -> Int { try buffers.flush(atMost: most) }
}
