import P2PSystem

/// Notices when the `.gitignore` files that hold in a folder change. While an editor or git replaces one, its rules are
/// missing for a moment, so a round must not trust them until they have rested.
struct IgnoreFiles {
  typealias Path = PendingChanges.Path

  /// The files as they are now.
  struct Look {
    fileprivate var versions: [Version] = []
    fileprivate var isBeingWritten = false

    /// With those `above` the folder, or else only its own.
    init(in folder: BytePath, above: Bool) {
      let depth = above ? (try? folder.resolved().components.count) ?? 0 : 0
      for path in (0...depth).map({ folder.appending(BytePath(String(repeating: "../", count: $0) + ".gitignore")) }) {
        guard let status = try? LinuxHandle.workingFolder.status(of: path), status.kind == .file else { continue }
        versions.append(Version(identity: status.identity, size: status.size, changed: status.changed))
        if (try? LinuxHandle.workingFolder.open(path, .read(following: false)))?.writers == .present {
          isBeingWritten = true
        }
      }
    }

    var lastChange: Timestamp? { versions.map(\.changed).max() }
  }

  fileprivate struct Version: Equatable {
    let identity: FileIdentity
    let size: UInt64
    let changed: Timestamp
  }

  static let rest = Duration.seconds(1)

  /// Only for folders that have such files, or have been in doubt.
  private var folders: [Path: (versions: [Version], since: Instant, seen: Instant)] = [:]

  /// Returns since when the rules are as they are. `isFresh` if they may just have changed, should they be unknown.
  mutating func note(_ look: Look, at path: Path, isFresh: Bool, _ now: Instant) -> Instant {
    let known = folders[path]
    guard known != nil || isFresh || !look.versions.isEmpty else { return .longAgo }
    let hasChanged = look.isBeingWritten || known.map { $0.versions != look.versions } ?? isFresh
    let since = hasChanged ? now : known?.since ?? .longAgo
    folders[path] = (look.versions, since, now)
    return since
  }

  /// After a walk of everything that began then.
  mutating func forgetUnseen(since start: Instant) { folders = folders.filter { $1.seen >= start } }
}
