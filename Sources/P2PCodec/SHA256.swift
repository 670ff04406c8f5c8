internal import CDigest
import P2PWire

/// One thread at a time.
package final class SHA256 {
  private let context = EVP_MD_CTX_new()

  package init() { precondition(EVP_DigestInit_ex2(context, EVP_sha256(), nil) == 1, "OpenSSL lacks SHA-256") }

  deinit { EVP_MD_CTX_free(context) }

  package func update(_ bytes: UnsafeRawBufferPointer) { EVP_DigestUpdate(context, bytes.baseAddress, bytes.count) }

  /// Also starts the next digest.
  package func finish() -> Digest {
    var bytes = [UInt8](repeating: 0, count: 32)
    EVP_DigestFinal_ex(context, &bytes, nil)
    EVP_DigestInit_ex2(context, nil, nil)
    return bytes.withUnsafeBytes { Digest($0) }
  }
}
