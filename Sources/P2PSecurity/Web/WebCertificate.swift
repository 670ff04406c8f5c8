private import COpenSSL
import P2PSystem

/// What the gateway shows to browsers, which take no Ed25519: a certificate and its key, both as PEM.
package struct WebCertificate: Sendable {
  package let chain: String
  package let key: String
  /// The SHA-256 of the certificate, in hex, as a browser shows it.
  package let fingerprint: String
  /// The SHA-256 of its public key, by which curl can know it.
  package let publicKeyDigest: [UInt8]
  /// Those of its alternative names that name one host.
  package let hostNames: [String]
  private let addresses: [String]
  let hasExpired: Bool

  private static let largestFile = 1 << 20
  private static let hint = "Give a certificate and its key as PEM files, the key without a passphrase."

  /// The user's own. `chain` may hold the intermediate certificates after the first.
  package init(chain: BytePath, key: BytePath) throws {
    try self.init(chain: Self.read(chain), key: Self.read(key), subjects: ("\(chain)", "\(key)"), hint: Self.hint)
  }

  init(chain: String, key: String, subjects: (chain: String, key: String), hint: String) throws {
    let certificate = Self.reading(chain) { PEM_read_bio_X509($0, nil, nil, nil) }
    // Without a callback, OpenSSL would ask for a passphrase on the terminal.
    let privateKey = Self.reading(key) { PEM_read_bio_PrivateKey($0, nil, { _, _, _, _ in -1 }, nil) }
    defer {
      X509_free(certificate)
      EVP_PKEY_free(privateKey)
      ERR_clear_error()
    }
    guard let certificate else { throw SecurityError("\(subjects.chain) holds no certificate", hint: hint) }
    guard let privateKey else { throw SecurityError("\(subjects.key) holds no key that can be read", hint: hint) }
    guard X509_check_private_key(certificate, privateKey) == 1 else {
      throw SecurityError("the key in \(subjects.key) is not that of the certificate in \(subjects.chain)", hint: hint)
    }
    (self.chain, self.key) = (chain, key)
    fingerprint = Sodium.library.sha256(Self.written { i2d_X509_bio($0, certificate) }).hex
    publicKeyDigest = Sodium.library.sha256(Self.written { i2d_PUBKEY_bio($0, privateKey) })
    hasExpired = X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0

    let list = X509_get_ext(certificate, X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1))
    let printed = Self.written { output in list.map { X509V3_EXT_print(output, $0, 0, 0) } ?? 0 }
    let names = printable(printed).split(separator: ",").map(\.trimmed)
    func values(_ label: String) -> [String] {
      names.filter { $0.hasPrefix(label) }.map { String($0.dropFirst(label.count)) }
    }
    hostNames = values("DNS:").filter { !$0.contains("*") }
    addresses = values("IP Address:").compactMap { SocketAddress(host: $0, port: 0)?.host }
  }

  package func names(address: String) -> Bool { addresses.contains(address) }

  /// The lines of the file, however an editor has saved them.
  private static func read(_ path: BytePath) throws -> String {
    do {
      let buffer = Buffer(size: largestFile)
      let count = try Descriptor(reading: path).fill(buffer.bytes)
      let lines = try TextLines(Array(buffer.prefix(count))).map { String(decoding: $0.text, as: UTF8.self).trimmed }
      return lines.filter { !$0.isEmpty }.map { $0 + "\n" }.joined()
    } catch {
      throw SecurityError("cannot read \(path): \(error)", hint: hint)
    }
  }

  private static func reading(_ text: String, _ read: (OpaquePointer?) -> OpaquePointer?) -> OpaquePointer? {
    text.withCString { start in
      let input = BIO_new_mem_buf(start, -1)
      defer { BIO_free(input) }
      return read(input)
    }
  }

  /// What `write` has given to OpenSSL's stream.
  static func written(_ write: (OpaquePointer?) -> Int32) -> [UInt8] {
    let output = BIO_new(BIO_s_mem())
    defer { BIO_free(output) }
    return write(output) > 0 ? takeBytes(from: output) : []
  }
}
