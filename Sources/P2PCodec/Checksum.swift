internal import CXXHash
import P2PWire

extension Checksum {
  package init(of bytes: UnsafeRawBufferPointer) {
    _ = Self.dispatcherIsReady
    let hash = xxhash_128(bytes.baseAddress, bytes.count)
    self.init(high: hash.high64, low: hash.low64)
  }

  package init(of bytes: [UInt8]) { self = bytes.withUnsafeBytes { Checksum(of: $0) } }

  /// xxHash picks its vector code during the first long input, and must not do that on two threads at once.
  fileprivate static let dispatcherIsReady: Void = { _ = xxhash_128([UInt8](repeating: 0, count: 1024), 1024) }()
}

/// The `Checksum` of bytes that come in pieces, however those are cut.
package final class RunningChecksum {
  private let state = XXH3_createState()

  package init() {
    _ = Checksum.dispatcherIsReady
    XXH3_128bits_reset(state)
  }

  deinit { XXH3_freeState(state) }

  package func update(_ bytes: UnsafeRawBufferPointer) { xxhash_128_update(state, bytes.baseAddress, bytes.count) }

  package var value: Checksum {
    let hash = XXH3_128bits_digest(state)
    return Checksum(high: hash.high64, low: hash.low64)
  }
}
