private import COpenSSL
import P2PSystem

/// What all of an identity's connections share, in either role.
///
/// Both ends must show an Ed25519 certificate and prove that they hold its key. Any key passes: whether its holder is
/// welcome is decided afterwards, by its fingerprint.
package final class TLSContext: @unchecked Sendable {
  let service: TLSService
  private let context: OpaquePointer

  package convenience init(identity: Identity, servingOnly purpose: SessionPurpose? = nil) throws {
    try self.init(identity: identity, hasAES: Sodium.library.processorHasAES, for: .sessions(only: purpose))
  }

  /// For the connections between a relay and its users, at either end. They are many and idle, and so keep no buffers.
  package static func forRelay(identity: Identity) throws -> TLSContext {
    let made = try TLSContext(identity: identity, hasAES: Sodium.library.processorHasAES, for: .relay)
    openssl_set_mode(made.context, Int(SSL_MODE_RELEASE_BUFFERS))
    return made
  }

  init(identity: Identity, hasAES: Bool, for service: TLSService = .sessions(only: nil)) throws {
    // OpenSSL's clean-up at exit would free its tables under threads that are still at work.
    OPENSSL_init_ssl(UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
    ERR_clear_error()
    guard let context = SSL_CTX_new(TLS_method()) else { throw Self.failure }
    (self.context, self.service) = (context, service)
    try dropSystemDefaults()
    try restrictAlgorithms(hasAES: hasAES)
    try offerApplicationProtocols()
    try present(identity)
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nil)
    // This takes the place of the checks of chain and dates, so a wrong clock does no harm.
    SSL_CTX_set_cert_verify_callback(context, { _, _ in 1 }, nil)
    openssl_set_max_certificate_list(context, 2048)
    SSL_CTX_set_num_tickets(context, 0)
  }

  deinit { SSL_CTX_free(context) }

  /// OpenSSL takes milliseconds to set itself up, and more to decode its first certificate. A program that will soon
  /// need it can have both done on spare cores. Errors wait for the real use.
  package static func warmUp() {
    try? spawn("warm up") {
      guard let own = try? TLSContext(identity: Identity()) else { return }
      X509_free(X509_dup(SSL_CTX_get0_certificate(own.context)))
    }
  }

  /// A new `SSL`, for the caller to free.
  func makeSSL() throws -> OpaquePointer {
    guard let ssl = SSL_new(context) else { throw TLSError.queued("cannot set up TLS") }
    return ssl
  }

  /// A new context has the settings of `openssl.cnf`, which are meant for other protocols. The options can turn off
  /// TLS 1.3, padding outgrows the room that `SocketBuffers` keeps, and names of authorities outgrow the handshake's.
  private func dropSystemDefaults() throws {
    SSL_CTX_clear_options(context, .max)
    try check(SSL_CTX_set_block_padding(context, 0))
    SSL_CTX_set0_CA_list(context, nil)
  }

  private func restrictAlgorithms(hasAES: Bool) throws {
    let suites = ["TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256"]
    try check(openssl_set_min_version(context, TLS1_3_VERSION))
    try check(openssl_set_max_version(context, TLS1_3_VERSION))
    try check(openssl_set_groups(context, "X25519"))
    try check(openssl_set_signature_algorithms(context, "ed25519"))
    try check(SSL_CTX_set_ciphersuites(context, (hasAES ? suites : suites.reversed()).joined(separator: ":")))
    // Together these choose ChaCha20 if either end puts it first.
    SSL_CTX_set_options(context, openssl_server_preference | openssl_prioritize_chacha)
  }

  private static func protocolList(_ names: [[UInt8]]) -> [UInt8] { names.flatMap { [UInt8($0.count)] + $0 } }

  /// Each `TLSHandshake` keeps this object alive for the callback.
  private func offerApplicationProtocols() throws {
    let offered = Self.protocolList(service.offeredNames)
    guard SSL_CTX_set_alpn_protos(context, offered, UInt32(offered.count)) == 0 else { throw Self.failure }
    SSL_CTX_set_alpn_select_cb(
      context,
      { _, chosen, chosenLength, list, listLength, owner in
        let ours = TLSContext.protocolList(
          Unmanaged<TLSContext>.fromOpaque(owner!).takeUnretainedValue().service.servedNames)
        // OpenSSL points into its first list, so that must be the peer's, which outlives this call.
        var match: UnsafeMutablePointer<UInt8>?
        guard
          SSL_select_next_proto(&match, chosenLength, list, listLength, ours, UInt32(ours.count))
            == OPENSSL_NPN_NEGOTIATED
        else { return SSL_TLSEXT_ERR_ALERT_FATAL }
        chosen?.pointee = UnsafePointer(match)
        return SSL_TLSEXT_ERR_OK
      }, Unmanaged.passUnretained(self).toOpaque())
  }

  /// The certificate is only a wrapper for the key, and says nothing else about this machine.
  private func present(_ identity: Identity) throws {
    let key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nil, identity.seed, identity.seed.count)
    let certificate = X509_new()
    defer {
      EVP_PKEY_free(key)
      X509_free(certificate)
    }
    guard let key, let certificate else { throw Self.failure }
    let name = X509_get_subject_name(certificate)
    try check(X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_ASC, "p2pcp", -1, -1, 0))
    try check(X509_set_issuer_name(certificate, name))
    try check(ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1))
    try check(ASN1_TIME_set_string(X509_getm_notBefore(certificate), "700101000000Z"))
    try check(ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z"))
    try check(X509_set_pubkey(certificate, key))
    try check(X509_sign(certificate, key, nil))
    try check(SSL_CTX_use_certificate(context, certificate))
    try check(SSL_CTX_use_PrivateKey(context, key))
    openssl_set_mode(context, Int(SSL_MODE_NO_AUTO_CHAIN))
  }

  /// Setting up depends on nothing but OpenSSL's configuration, whose providers and security level are respected.
  private static var failure: SecurityError {
    let message = TLSError.queued("cannot set up TLS 1.3 with Ed25519 and X25519").description
    let file = CONF_get1_default_config_file()
    defer { openssl_free(file) }
    let name = file.map { BytePath(cString: $0).description } ?? "openssl.cnf"
    return SecurityError(message, hint: "Allow them in \(name), or name another such file in OPENSSL_CONF.")
  }

  private func check(_ result: some SignedInteger) throws {
    guard result > 0 else { throw Self.failure }
  }
}
