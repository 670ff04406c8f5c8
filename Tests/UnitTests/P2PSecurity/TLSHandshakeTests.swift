import COpenSSL
import Glibc
import P2PSystem
import TestSupport
import Testing

@testable import P2PSecurity

@Suite struct TLSHandshakeTests {
  /// Why our end refuses a peer that is like us but for `quirk`, or nil if it does not.
  private func refusal(by role: TLSConnection.Role, ofPeerWith quirk: @escaping @Sendable (OpaquePointer) -> Void)
    async throws -> String?
  {
    let (sockets, context) = (try LoopbackSockets(), try TLSContext(identity: Identity()))
    let ssl = UInt(bitPattern: try context.makeSSL())
    try spawn("peer") {
      let ssl = OpaquePointer(bitPattern: ssl)!
      defer { SSL_free(ssl) }
      SSL_set_fd(ssl, sockets.client.descriptor.number)
      if role == .server { SSL_set_connect_state(ssl) } else { SSL_set_accept_state(ssl) }
      quirk(ssl)
      while SSL_get_error(ssl, SSL_do_handshake(ssl)) == SSL_ERROR_WANT_READ,
        sockets.client.wait(until: .readable, by: .now + .seconds(60))
      {}
    }
    return try await failure(of: role, on: sockets.server).map { "\($0)" }
  }

  private func failure(of role: TLSConnection.Role, on socket: Socket, within patience: Duration = .seconds(60))
    async throws
    -> (any Error)?
  {
    do {
      try await offload("handshake") { try TLSConnection(role, on: socket, within: patience).flushAll() }
      return nil
    } catch {
      return error
    }
  }

  private func refusal(ofBytes bytes: [UInt8]) async throws -> TLSError? {
    let sockets = try LoopbackSockets()
    #expect(try bytes.withUnsafeBytes { try sockets.client.send($0) } == bytes.count)
    defer { withExtendedLifetime(sockets) {} }
    return try await failure(of: .server, on: sockets.server) as? TLSError
  }

  @Test func eachEndLearnsTheOthersKey() async throws {
    let (alpha, beta) = (Identity(), Identity())
    let pair = try await TLSPair(client: TLSContext(identity: alpha), server: TLSContext(identity: beta))
    #expect(pair.client.peerFingerprint == beta.fingerprint)
    #expect(pair.server.peerFingerprint == alpha.fingerprint)
    #expect(pair.client.bytesSent < 1024 && pair.server.bytesSent < 1024)
    #expect(pair.server.unflushed == 0, "no tickets follow the handshake")
  }

  @Test func exportersAgreeWithinAConnectionAndLabelOnly() async throws {
    let context = try TLSContext(identity: Identity())
    let first = try await TLSPair(client: context, server: context)
    let second = try await TLSPair(client: context, server: context)
    let value = first.client.exporter(label: "one")
    #expect(value.count == 32 && value == first.server.exporter(label: "one"))
    #expect(value != first.server.exporter(label: "two") && value != second.server.exporter(label: "one"))
  }

  @Test(arguments: [true, false], [true, false])
  func chaChaIsChosenIfEitherEndLacksAES(client: Bool, server: Bool) async throws {
    let pair = try await TLSPair(
      client: TLSContext(identity: Identity(), hasAES: client), server: TLSContext(identity: Identity(), hasAES: server)
    )
    let cipher = withExtendedLifetime(pair) {
      String(cString: SSL_CIPHER_get_name(SSL_get_current_cipher(pair.client.ssl)))
    }
    #expect(cipher == (client && server ? "TLS_AES_128_GCM_SHA256" : "TLS_CHACHA20_POLY1305_SHA256"))
  }

  @Test(arguments: [TLSConnection.Role.server, .client])
  func aPeerOnTheStockSocketBIOIsAccepted(role: TLSConnection.Role) async throws {
    #expect(try await refusal(by: role) { _ in } == nil)
  }

  @Test func aClientWithoutACertificateIsRefused() async throws {
    #expect(try await refusal(by: .server) { SSL_certs_clear($0) }?.contains("did not return a certificate") == true)
  }

  @Test func anotherApplicationProtocolIsRefused() async throws {
    let other = try await refusal(by: .server) { SSL_set_alpn_protos($0, "\u{8}p2pcp/10", 9) }
    #expect(other?.contains("no application protocol") == true)
    #expect(try await refusal(by: .server) { SSL_set_alpn_protos($0, nil, 0) }?.contains("not p2pcp") == true)
    let silent = try await refusal(by: .client) { SSL_CTX_set_alpn_select_cb(SSL_get_SSL_CTX($0), nil, nil) }
    #expect(silent?.contains("not p2pcp") == true)
  }

  @Test func aLaterVersionMayOfferOursAmongOthers() async throws {
    #expect(try await refusal(by: .server) { SSL_set_alpn_protos($0, "\u{7}p2pcp/2\u{7}p2pcp/1", 16) } == nil)
  }

  @Test func tls12IsRefused() async throws {
    let refusal = try await refusal(by: .server) { ssl in
      for bound in [SSL_CTRL_SET_MIN_PROTO_VERSION, SSL_CTRL_SET_MAX_PROTO_VERSION] {
        SSL_ctrl(ssl, bound, Int(TLS1_2_VERSION), nil)
      }
    }
    #expect(refusal?.contains("unsupported protocol") == true)
  }

  @Test func garbageIsRefused() async throws {
    var random = SeededGenerator(seed: 1)
    for bytes in [Array("GET / HTTP/1.1\r\n\r\n".utf8), random.bytes(500), [UInt8](repeating: 0, count: 100)] {
      #expect(try await refusal(ofBytes: bytes) != nil)
    }
  }

  @Test func aLongHelloIsCutOff() async throws {
    let (record, hello): ([UInt8], [UInt8]) = ([22, 3, 1, 0x40, 0], [1, 0, 0xFF, 0])
    let refusal = try await refusal(ofBytes: record + hello + [UInt8](repeating: 0, count: 9000))
    #expect(refusal?.description.contains("too long") == true)
  }

  @Test func silenceEndsAtTheDeadlineOrOnInterruption() async throws {
    let sockets = try LoopbackSockets()
    #expect(
      try await failure(of: .server, on: sockets.server, within: .milliseconds(50)) as? SystemError
        == SystemError(ETIMEDOUT))
    try spawn("interrupter") {
      Machine.sleep(.milliseconds(50))
      sockets.server.interrupt()
    }
    #expect(try await failure(of: .server, on: sockets.server) as? SystemError == SystemError(ECONNRESET))
  }
}
