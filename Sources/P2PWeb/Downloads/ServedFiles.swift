import P2PSystem

/// What has been downloaded, for the requests that go on from there. A version of a file is known by its entity tag.
final class ServedFiles: Sendable {
  private struct Copy: Hashable {
    let client: String
    let path: BytePath
  }

  /// How much of each version has left without a gap from its start.
  private let ends = Locked<[String: UInt64]>([:])
  /// `curl -C -` asks for the rest without saying of which version.
  private let tags = Locked<[Copy: String]>([:])

  func hasServed(_ tag: String, upTo offset: UInt64) -> Bool { ends.withLock { $0[tag, default: 0] >= offset } }

  func note(_ range: Range<UInt64>, of tag: String) {
    ends.withLock { if range.contains($0[tag, default: 0]) { $0.remember(range.upperBound, for: tag) } }
  }

  func hasOtherVersion(_ client: String, of path: BytePath, than tag: String) -> Bool {
    tags.withLock { $0[Copy(client: client, path: path)] ?? tag != tag }
  }

  func note(_ client: String, gets path: BytePath, as tag: String) {
    tags.withLock { $0.remember(tag, for: Copy(client: client, path: path)) }
  }
}

extension Dictionary {
  fileprivate mutating func remember(_ value: Value, for key: Key) {
    if self[key] == nil, count >= WebLimits.rememberedDownloads { remove(at: startIndex) }
    self[key] = value
  }
}
