private import COpenSSL
import P2PSystem

/// One end of DTLS 1.2 with a pre-shared key, without a socket. One thread at a time may use it.
///
/// The caller carries the handshake over a reliable connection, so neither timers nor cookies are needed.
package final class DatagramCipher {
  package private(set) var isEstablished = false
  private let key: [UInt8]
  private let ssl: OpaquePointer

  /// The key must be random, as one from a TLS exporter is: a recorded handshake lets anybody test guesses at it.
  package init(key: [UInt8], role: TLSConnection.Role) throws {
    ERR_clear_error()
    guard let context = Self.context, let ssl = SSL_new(context) else { throw TLSError.queued("cannot set up DTLS") }
    (self.key, self.ssl) = (key, ssl)
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()))
    SSL_set_ex_data(ssl, 0, Unmanaged.passUnretained(self).toOpaque())
    openssl_set_mtu(ssl, 1400)
    if role == .client { SSL_set_connect_state(ssl) } else { SSL_set_accept_state(ssl) }
  }

  deinit { SSL_free(ssl) }

  /// Takes the peer's records, of which a client has none at first, and returns those that answer them.
  package func shakeHands(_ records: [UInt8]) throws -> [UInt8] {
    supply(records)
    let result = SSL_do_handshake(ssl)
    isEstablished = result == 1
    guard isEstablished || SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ else {
      throw TLSError.queued("the DTLS handshake failed")
    }
    return takeOutput()
  }

  package func seal(_ plain: [UInt8]) -> [UInt8]? {
    ERR_clear_error()
    _ = takeOutput()
    return SSL_write(ssl, plain, Int32(plain.count)) > 0 ? takeOutput() : nil
  }

  /// Nil for a datagram that is forged, damaged or has come before.
  package func open(_ datagram: [UInt8]) -> [UInt8]? {
    guard Self.isOneRecord(datagram) else { return nil }
    supply(datagram)
    var plain = datagram
    let count = SSL_read(ssl, &plain, Int32(datagram.count))
    return count > 0 ? Array(plain.prefix(Int(count))) : nil
  }

  /// Whether it has the form of what `seal` makes. OpenSSL 3.0 takes a record that is shorter than its tag for a fatal
  /// error, and would find further records behind the first, or inside one whose header it rejects.
  private static func isOneRecord(_ datagram: [UInt8]) -> Bool {
    let (headerSize, tagSize) = (13, 16)
    // Application data, DTLS 1.2, epoch 1. The sequence number and the length follow.
    let start: [UInt8] = [23, 0xFE, 0xFD, 0, 1]
    return datagram.count > headerSize + tagSize && datagram.starts(with: start)
      && Int(datagram[11]) << 8 | Int(datagram[12]) == datagram.count - headerSize
  }

  private func supply(_ bytes: [UInt8]) {
    BIO_write(SSL_get_rbio(ssl), bytes, Int32(bytes.count))
    ERR_clear_error()
  }

  private func takeOutput() -> [UInt8] { takeBytes(from: SSL_get_wbio(ssl)) }

  private static func copyKey(of ssl: OpaquePointer?, to buffer: UnsafeMutablePointer<UInt8>?, room: UInt32) -> UInt32 {
    let key = Unmanaged<DatagramCipher>.fromOpaque(SSL_get_ex_data(ssl, 0)).takeUnretainedValue().key
    guard key.count <= room else { return 0 }
    buffer?.update(from: key, count: key.count)
    return UInt32(key.count)
  }

  /// Never changed once it is made. Nil if OpenSSL's configuration forbids the algorithms.
  nonisolated(unsafe) private static let context: OpaquePointer? = {
    guard let context = SSL_CTX_new(DTLS_method()) else { return nil }
    SSL_CTX_clear_options(context, .max)
    SSL_CTX_set_options(context, openssl_plain_datagrams)
    SSL_CTX_set_psk_client_callback(context) { ssl, _, identity, _, key, room in
      identity?.pointee = 0
      return DatagramCipher.copyKey(of: ssl, to: key, room: room)
    }
    SSL_CTX_set_psk_server_callback(context) { ssl, _, key, room in DatagramCipher.copyKey(of: ssl, to: key, room: room)
    }
    guard openssl_set_min_version(context, DTLS1_2_VERSION) > 0, openssl_set_max_version(context, DTLS1_2_VERSION) > 0,
      openssl_set_groups(context, "X25519") > 0, SSL_CTX_set_cipher_list(context, "ECDHE-PSK-CHACHA20-POLY1305") > 0
    else {
      SSL_CTX_free(context)
      return nil
    }
    return context
  }()
}

/// Empties a BIO that lies in memory.
func takeBytes(from bio: OpaquePointer?) -> [UInt8] {
  let count = BIO_ctrl_pending(bio)
  var bytes = [UInt8](repeating: 0, count: count)
  if count > 0 { BIO_read(bio, &bytes, Int32(count)) }
  return bytes
}
