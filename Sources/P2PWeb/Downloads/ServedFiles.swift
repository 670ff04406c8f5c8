import P2PSystem

/// How much of each version of a file has left without a gap from its start. A version is known by its entity tag.
final class ServedFiles: Sendable {
  private let ends = Locked<[String: UInt64]>([:])

  func hasServed(_ tag: String, upTo offset: UInt64) -> Bool { ends.withLock { $0[tag, default: 0] >= offset } }

  func note(_ range: Range<UInt64>, of tag: String) {
    ends.withLock { if range.contains($0[tag, default: 0]) { $0.remember(range.upperBound, for: tag) } }
  }
}

extension Dictionary {
  mutating func remember(_ value: Value, for key: Key) {
    if self[key] == nil, count >= WebLimits.rememberedDownloads { remove(at: startIndex) }
    self[key] = value
  }
}
