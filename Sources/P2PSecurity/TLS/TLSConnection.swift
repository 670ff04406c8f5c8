private import COpenSSL
import P2PSystem

/// A TLS connection to a peer that has proved its key. One thread at a time may use it.
///
/// Only the handshake blocks. A failed socket and the end of the stream throw `SystemError`; all else is a `TLSError`.
package final class TLSConnection {
  package enum Role: Sendable { case client, server }

  /// Our own handshake takes under 1 KiB each way. The rest is for later versions' larger key shares.
  private static let handshakeAllowance = 8192

  package let socket: Socket
  package let peerFingerprint: Fingerprint
  /// Set if the server has said that it serves no other.
  package let onlyPurpose: SessionPurpose?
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
  package init(context: TLSContext, socket: Socket, role: Role, handshakeBy deadline: Instant) throws {
    self.socket = socket
    buffers = SocketBuffers(socket)
    ssl = try context.makeSSL()
    do {
      guard let bio = buffers.makeBIO() else { throw TLSError.queued("cannot set up TLS") }
      SSL_set_bio(ssl, bio, bio)
      if role == .client { SSL_set_connect_state(ssl) } else { SSL_set_accept_state(ssl) }
      try Self.shakeHands(ssl, through: buffers, on: socket, by: deadline)
      (onlyPurpose, peerFingerprint) = (try Self.purpose(of: ssl), try Self.identifyPeer(of: ssl))
    } catch {
      SSL_free(ssl)
      throw error
    }
  }

  deinit { SSL_free(ssl) }

  package var unflushed: Int { buffers.unflushed }
  /// On the socket, as is `bytesReceived`.
  package var bytesSent: Int { buffers.bytesSent }
  package var bytesReceived: Int { buffers.bytesReceived }

  /// Lets one system call move 256 KiB instead of one record. That costs memory, which a stranger does not get.
  package func widenForReading() { buffers.widenIncoming() }
  package func widenForWriting() { buffers.widenOutgoing() }

  /// 32 bytes that only the two ends of this very connection know.
  package func exporter(label: String) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: 32)
    let result = SSL_export_keying_material(ssl, &bytes, 32, label, label.utf8.count, nil, 0, 0)
    // Should OpenSSL fail, no proof that is built on this value may hold.
    return result == 1 ? bytes : Machine.randomBytes(32)
  }

  /// Decrypts as much as has arrived and fits. Wait for the socket only after 0: until then more may be buffered.
  package func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    // Bounded, or a peer could keep us in here with records that carry no data.
    buffers.allowance = buffer.count + (1 << 20)
    ERR_clear_error()
    var done = 0
    while done < buffer.count, readFailure == nil {
      let count = SSL_read(ssl, buffer.baseAddress! + done, Int32(clamping: buffer.count - done))
      guard count > 0 else {
        readFailure = Self.failure(of: ssl, result: count, through: buffers, "the TLS connection broke")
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

  private static func shakeHands(
    _ ssl: OpaquePointer, through buffers: SocketBuffers, on socket: Socket, by deadline: Instant
  ) throws {
    buffers.allowance = handshakeAllowance
    ERR_clear_error()
    while case let result = SSL_do_handshake(ssl), result != 1 {
      if let failure = failure(of: ssl, result: result, through: buffers, "the TLS handshake failed") {
        _ = try? buffers.flush(atMost: .max)  // the alert that tells the peer why
        throw failure
      }
      guard buffers.allowance > 0 else { throw TLSError("the peer's TLS handshake is too long") }
      _ = try buffers.flush(atMost: .max)
      guard Instant.now < deadline, socket.wait(until: buffers.unflushed > 0 ? .writable : .readable, by: deadline)
      else { throw SystemError.timedOut }
    }
  }

  private static func purpose(of ssl: OpaquePointer) throws -> SessionPurpose? {
    var (name, nameLength): (UnsafePointer<UInt8>?, UInt32) = (nil, 0)
    SSL_get0_alpn_selected(ssl, &name, &nameLength)
    let chosen = Array(UnsafeBufferPointer(start: name, count: Int(nameLength)))
    let purpose = SessionPurpose.allCases.first { SessionPurpose.protocolName(for: $0) == chosen }
    // OpenSSL lets a peer through that names no application protocol at all.
    guard chosen == SessionPurpose.protocolName(for: purpose) else {
      throw TLSError("the peer speaks TLS, but not p2pcp")
    }
    return purpose
  }

  private static func identifyPeer(of ssl: OpaquePointer) throws -> Fingerprint {
    var (publicKey, length) = ([UInt8](repeating: 0, count: 32), 32)
    guard let certificate = SSL_get0_peer_certificate(ssl), let key = X509_get0_pubkey(certificate),
      EVP_PKEY_get_id(key) == EVP_PKEY_ED25519, EVP_PKEY_get_raw_public_key(key, &publicKey, &length) == 1
    else { throw TLSError.queued("the peer has no Ed25519 identity") }
    return Fingerprint(publicKey: publicKey)
  }

  /// Why a call came to nothing, or nil if it only waits for the peer.
  private static func failure(of ssl: OpaquePointer, result: Int32, through buffers: SocketBuffers, _ what: String)
    -> (any Error)?
  {
    switch SSL_get_error(ssl, result) {
    case SSL_ERROR_WANT_READ: buffers.failure
    case SSL_ERROR_ZERO_RETURN: SystemError.connectionReset
    default: TLSError.queued(what)
    }
  }
}
