private import CSodium

/// The primitives that come from libsodium.
struct Sodium {
  /// The only instance, so that nothing is called before the library has been set up.
  static let library = Sodium()

  private init() { precondition(sodium_init() >= 0, "libsodium cannot start") }

  var processorHasAES: Bool { processor_has_aes() }

  func sha256(_ message: [UInt8]) -> [UInt8] { output(32) { crypto_hash_sha256($0, message, UInt64(message.count)) } }
  func sha512(_ message: [UInt8]) -> [UInt8] { output(64) { crypto_hash_sha512($0, message, UInt64(message.count)) } }

  func hmacSHA256(key: [UInt8], _ message: [UInt8]) -> [UInt8] {
    var state = crypto_auth_hmacsha256_state()
    crypto_auth_hmacsha256_init(&state, key, key.count)
    crypto_auth_hmacsha256_update(&state, message, UInt64(message.count))
    return output(32) { crypto_auth_hmacsha256_final(&state, $0) }
  }

  func hmacSHA512(key: [UInt8], _ message: [UInt8]) -> [UInt8] {
    var state = crypto_auth_hmacsha512_state()
    crypto_auth_hmacsha512_init(&state, key, key.count)
    crypto_auth_hmacsha512_update(&state, message, UInt64(message.count))
    return output(64) { crypto_auth_hmacsha512_final(&state, $0) }
  }

  func equalInConstantTime(_ first: [UInt8], _ second: [UInt8]) -> Bool {
    first.count == second.count && sodium_memcmp(first, second, first.count) == 0
  }

  func ed25519PublicKey(seed: [UInt8]) -> [UInt8] {
    precondition(seed.count == 32)
    var secret = [UInt8](repeating: 0, count: 64)
    return output(32) { crypto_sign_ed25519_seed_keypair($0, &secret, seed) }
  }

  // The group ristretto255.

  func randomScalar() -> [UInt8] { output(32) { crypto_core_ristretto255_scalar_random($0) } }

  func point(hashing message: [UInt8]) -> [UInt8] {
    output(32) { crypto_core_ristretto255_from_hash($0, sha512(message)) }
  }

  /// Nil if `point` is not the encoding of one, or if the product is the neutral element.
  func multiply(_ point: [UInt8], by scalar: [UInt8]) -> [UInt8]? {
    // libsodium 1.0.18 overlooks the top bit, which would give each point a second encoding.
    guard point.count == 32, point[31] & 0x80 == 0 else { return nil }
    var product = [UInt8](repeating: 0, count: 32)
    return crypto_scalarmult_ristretto255(&product, scalar, point) == 0 ? product : nil
  }

  private func output<Ignored>(_ count: Int, _ fill: (UnsafeMutablePointer<UInt8>) -> Ignored) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: count)
    _ = fill(&bytes)
    return bytes
  }
}
