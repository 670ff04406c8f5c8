import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// Which versions of a file each address may hold a part of. `curl -C -` asks for the rest without saying of which.
///
/// It outlasts the listener, since a download is often resumed after a restart.
final class ClientCopies: Sendable {
  struct Copy {
    fileprivate let latest, earlier, anybodys: Checksum
    fileprivate let version, size: UInt64

    init(of file: SourceFile, at client: String) {
      func key(_ role: String) -> Checksum { Checksum(of: Array("\(role) ".utf8) + file.name.wholePath.bytes) }
      (latest, earlier, anybodys) = (key("latest \(client)"), key("earlier \(client)"), key("latest"))
      (version, size) = (file.status.versionKey.low, file.status.size)
    }
  }

  private typealias Part = (version: UInt64, length: UInt64)

  /// Nobody can tell how much of an unfinished download the client has stored.
  private static let anyLength = UInt64.max

  private let parts = Locked<[Checksum: Part]>([:])
  private let cache = SlotCache()

  func begin(_ copy: Copy) {
    if let last = self[copy.latest], last.version != copy.version, self[copy.earlier]?.length != Self.anyLength {
      self[copy.earlier] = last
    }
    for key in [copy.latest, copy.anybodys] { self[key] = (copy.version, Self.anyLength) }
  }

  func finish(_ copy: Copy) {
    if self[copy.latest]?.version == copy.version { self[copy.latest] = (copy.version, copy.size) }
  }

  /// False if so many bytes may be of another version. Then the client is told, and is refused until it starts again.
  func admit(_ copy: Copy, goingOnFrom offset: UInt64) -> Bool {
    // A client that is not known may have had another address.
    let last = self[copy.latest] ?? self[copy.anybodys]
    if last?.version ?? copy.version == copy.version, ![offset, Self.anyLength].contains(self[copy.earlier]?.length) {
      return true
    }
    for key in [copy.latest, copy.earlier] { self[key] = (0, 0) }
    return false
  }

  private subscript(key: Checksum) -> Part? {
    get { parts.withLock { $0[key] } ?? cache?[key] }
    set {
      guard let newValue else { return }
      parts.withLock { $0.remember(newValue, for: key) }
      cache?[key] = newValue
    }
  }
}
