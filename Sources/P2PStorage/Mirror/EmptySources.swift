import P2PSystem
import P2PWire

/// A folder that holds no file at any depth may be a disk that is not mounted, and then its copy is the one that is left.
package struct EmptySources {
  /// What one folder and those under it amount to at the receiver.
  package struct Tally {
    /// The entries that are on the list to delete, and those that have been taken off it again.
    fileprivate var (listed, spared) = (0, 0)
    fileprivate var folders = 0

    package init() {}

    package mutating func add(listed count: Int) { listed += count }

    package mutating func add(inner: Tally) {
      (listed, spared, folders) = (listed + inner.listed, spared + inner.spared, folders + inner.folders + 1)
    }
  }

  /// Below a source, a smaller copy is far more likely a folder that somebody has emptied.
  private static let leastEntries = 100

  private var spared: [(path: [Name], count: Int)] = []

  /// How many of the listed entries stay.
  var count: Int { spared.reduce(0) { $0 + $1.count } }

  /// For each mirrored folder whose source holds no file, after those under it.
  package mutating func judge(_ path: [Name], _ tally: inout Tally, isSource: Bool) {
    guard tally.listed > 0, isSource || tally.listed + tally.spared + tally.folders >= Self.leastEntries else { return }
    (tally.listed, tally.spared) = (0, tally.listed + tally.spared)
    spared.removeAll { $0.path.starts(with: path) }
    spared.append((path, tally.spared))
  }

  func spares(_ path: [Name]) -> Bool { spared.contains { path.starts(with: $0.path) } }

  var results: [LateResult] {
    spared.map { path, count in
      let reason =
        "its source is empty, perhaps because a disk is not mounted, so \(count == 1 ? "1 entry is" : "\(count) entries are") "
        + "not deleted. If it is meant to be empty, add --allow-empty"
      return LateResult(path.isEmpty ? "." : BytePath(path), .failed(reason))
    }
  }
}
