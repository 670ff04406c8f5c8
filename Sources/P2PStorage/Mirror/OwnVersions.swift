import P2PCodec
import P2PSystem
import P2PWire

/// Remembers which version of each file the rounds of one run have written, so that the next needs no backup of it.
package struct OwnVersions: Sendable {
  private let run: Checksum
  private let cache = SlotCache()

  package init(of run: Checksum) { self.run = run }

  package func add(_ file: FileStatus, at path: BytePath) { cache[key(path)] = (file.linkKey.high, file.linkKey.low) }

  package func contains(_ file: FileStatus, at path: BytePath) -> Bool {
    cache[key(path)].map { Checksum(high: $0, low: $1) } == file.linkKey
  }

  private func key(_ path: BytePath) -> Checksum { Checksum(of: run.bytes + path.bytes) }
}
