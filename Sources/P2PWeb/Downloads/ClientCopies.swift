import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// What clients may hold of a file's earlier versions. `curl -C -` asks for the rest without saying of which, so its
/// offset is all that there is to go by.
///
/// It is not kept by address, since a laptop changes that, and it outlasts the listener.
final class ClientCopies: Sendable {
  private struct History {
    var version: UInt64
    /// The downloads that were begun and not finished, of this version and of earlier ones. Their lengths are unknown.
    var unfinished: UInt8 = 0
    var abandoned: UInt8 = 0
    var hasChanged = false
  }

  private let recent = Locked<[Checksum: (UInt64, UInt64)]>([:])
  private let cache = SlotCache()
  private let turn = Locked.turn()

  /// Each costs one refusal.
  private static let mostUnfinished: UInt8 = 8

  func begin(_ file: SourceFile) { update(file) { $0.unfinished = min($0.unfinished + 1, Self.mostUnfinished) } }

  func finish(_ file: SourceFile, at length: UInt64) {
    update(file) { history in
      history.unfinished -= min(history.unfinished, 1)
      if self[file, length] == nil { self[file, length] = (history.version, 0) }
    }
  }

  /// False if so many bytes may be of another version. The length is then known, and is refused from now on.
  func admit(_ file: SourceFile, goingOnFrom length: UInt64) -> Bool {
    update(file) { history in
      let version = self[file, length]?.0
      guard history.hasChanged else { return true }
      guard version ?? history.version == history.version else { return false }
      if history.abandoned == 0, history.unfinished > 0 || version != nil { return true }
      history.abandoned -= min(history.abandoned, 1)
      self[file, length] = (0, 0)
      return false
    }
  }

  private func update<Result>(_ file: SourceFile, _ change: (inout History) -> Result) -> Result {
    turn.withLock { _ in
      let version = file.status.versionKey.low
      var history = History(version: version)
      if let (last, counts) = self[file, nil] {
        let (unfinished, abandoned) = (UInt8(truncatingIfNeeded: counts), UInt8(truncatingIfNeeded: counts >> 8))
        history.hasChanged = last != version || counts >> 16 != 0
        (history.unfinished, history.abandoned) =
          last == version ? (unfinished, abandoned) : (0, min(abandoned &+ unfinished, Self.mostUnfinished))
      }
      let result = change(&history)
      let counts = UInt64(history.unfinished) | UInt64(history.abandoned) << 8 | (history.hasChanged ? 1 << 16 : 0)
      self[file, nil] = (version, counts)
      return result
    }
  }

  /// With a length, the version of a copy that has it. Without one, the file's `History`.
  private subscript(file: SourceFile, length: UInt64?) -> (UInt64, UInt64)? {
    get {
      let key = Self.key(file, length)
      return cache[key] ?? recent.withLock { $0[key] }
    }
    set {
      guard let newValue, case let key = Self.key(file, length) else { return }
      recent.withLock { $0.remember(newValue, for: key) }
      cache[key] = newValue
    }
  }

  private static func key(_ file: SourceFile, _ length: UInt64?) -> Checksum {
    Checksum(of: Array("\(length ?? 0) ".utf8) + file.name.wholePath.bytes)
  }
}
