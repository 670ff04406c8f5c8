import P2PSystem
import P2PWire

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

  /// Of anything in or under a folder.
  static func lastChange(under path: BytePath, in parent: any Handle, depth: Int = 0) -> Timestamp? {
    guard let status = try? parent.status(of: path) else { return nil }
    guard status.kind == .folder, depth < Limits.depth, let folder = try? parent.open(path, .passage) else {
      return status.changed
    }
    var last = status.changed
    try? folder.forEachName { last = max(last, lastChange(under: $0.path, in: folder, depth: depth + 1) ?? last) }
    return last
  }

  fileprivate struct Version: Equatable {
    let identity: FileIdentity
    let size: UInt64
    let changed: Timestamp
  }

  static let rest = Duration.seconds(1)
  /// A new folder that has no such file, and never rests, is taken to get none after so long.
  static let patience = Duration.seconds(30)

  /// Only for folders that have such files, or have been in doubt.
  private var folders: [Path: (versions: [Version], since: Instant, seen: Instant)] = [:]

  /// Returns since when the rules are as they are. `isFresh` if they may just have changed, should they be unknown.
  /// `filled` is when a folder that may yet get some has last changed.
  mutating func note(_ look: Look, at path: Path, isFresh: Bool, filled: Instant?, _ now: Instant) -> Instant {
    let known = folders[path]
    guard known != nil || isFresh || filled != nil || !look.versions.isEmpty else { return .longAgo }
    let hasChanged = look.isBeingWritten || known.map { $0.versions != look.versions } ?? isFresh
    let since = hasChanged ? now : max(known?.since ?? .longAgo, filled ?? .longAgo)
    folders[path] = (look.versions, since, now)
    return since
  }

  /// After a walk of everything that began then.
  mutating func forgetUnseen(since start: Instant) { folders = folders.filter { $1.seen >= start } }
}
