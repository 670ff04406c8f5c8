private import COpenSSL
import P2PSystem

/// The start of a `TLSConnection`, in steps that never block.
package final class TLSHandshake {
  /// Our own handshake takes under 1 KiB each way. The rest is for later versions' larger key shares.
  private static let allowance = 8192

  let context: TLSContext
  let socket: Socket
  let buffers: SocketBuffers
  let ssl: OpaquePointer

  /// `serverName` is for firewalls that go by it.
  package init(context: TLSContext, socket: Socket, role: TLSConnection.Role, serverName: String? = nil) throws {
    (self.context, self.socket, buffers, ssl) = (context, socket, SocketBuffers(socket), try context.makeSSL())
    guard let bio = buffers.makeBIO() else { throw TLSError.queued("cannot set up TLS") }
    SSL_set_bio(ssl, bio, bio)
    if role == .client { SSL_set_connect_state(ssl) } else { SSL_set_accept_state(ssl) }
    if let serverName { openssl_set_server_name(ssl, serverName) }
    buffers.allowance = Self.allowance
  }

  deinit { SSL_free(ssl) }

  /// Goes as far as it can. Returns what the socket must become before the next step, or nil after the last.
  package func advance() throws -> Descriptor.Readiness? {
    ERR_clear_error()
    guard case let result = SSL_do_handshake(ssl), result != 1 else { return nil }
    if let failure = failure(result: result, "the TLS handshake failed") {
      _ = try? buffers.flush(atMost: .max)  // the alert that tells the peer why
      throw failure
    }
    guard buffers.allowance > 0 else { throw TLSError("the peer's TLS handshake is too long") }
    _ = try buffers.flush(atMost: .max)
    return buffers.unflushed > 0 ? .writable : .readable
  }

  /// `socket.interrupt()` ends the wait.
  package func finish(by deadline: Instant) throws {
    while let readiness = try advance() {
      guard Instant.now < deadline, socket.wait(until: readiness, by: deadline) else { throw SystemError.timedOut }
    }
  }

  func purpose() throws -> SessionPurpose? {
    var (name, nameLength): (UnsafePointer<UInt8>?, UInt32) = (nil, 0)
    SSL_get0_alpn_selected(ssl, &name, &nameLength)
    let chosen = Array(UnsafeBufferPointer(start: name, count: Int(nameLength)))
    // OpenSSL lets a peer through that names no application protocol at all.
    guard context.service.offeredNames.contains(chosen) else { throw TLSError("the peer speaks TLS, but not p2pcp") }
    return SessionPurpose.allCases.first { SessionPurpose.protocolName(for: $0) == chosen }
  }

  func identifyPeer() throws -> Fingerprint {
    var (publicKey, length) = ([UInt8](repeating: 0, count: 32), 32)
    guard let certificate = SSL_get0_peer_certificate(ssl), let key = X509_get0_pubkey(certificate),
      EVP_PKEY_get_id(key) == EVP_PKEY_ED25519, EVP_PKEY_get_raw_public_key(key, &publicKey, &length) == 1
    else { throw TLSError.queued("the peer has no Ed25519 identity") }
    return Fingerprint(publicKey: publicKey)
  }

  /// Why a call came to nothing, or nil if it only waits for the peer.
  func failure(result: Int32, _ what: String) -> (any Error)? {
    switch SSL_get_error(ssl, result) {
    case SSL_ERROR_WANT_READ: buffers.failure
    case SSL_ERROR_ZERO_RETURN: SystemError.connectionReset
    default: TLSError.queued(what)
    }
  }
}
