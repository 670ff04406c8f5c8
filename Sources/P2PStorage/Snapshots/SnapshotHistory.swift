import P2PSystem
import P2PWire

/// The snapshots that a folder has had before a new one. Several jobs may use one folder, and none must push out
/// another's: a snapshot is of other sources if it has names, and shares none with the new one.
final class SnapshotHistory: Sendable {
  private let folder: any Handle
  private let dates: [SnapshotDate]
  private let unrelated: Locked<(dates: [SnapshotDate], looks: Int)>

  /// After so many, the rest count as those of other sources.
  private static let mostLooks = 100_000

  init(in folder: any Handle) throws {
    (self.folder, dates) = (folder, try SnapshotDate.all(in: folder))
    unrelated = Locked((dates, 0))
  }

  /// The one to compare with. It is later than `date` only if all are.
  func last(before date: SnapshotDate, holding names: [Name]) -> SnapshotDate? {
    let older = dates.filter { $0 < date }
    return older.last { candidate in names.contains { holds(candidate, $0) } } ?? older.last ?? dates.last
  }

  /// For each name directly in the new snapshot.
  func note(_ name: Name) {
    unrelated.withLock { unrelated in
      guard unrelated.looks < Self.mostLooks else { return }
      unrelated.looks += unrelated.dates.count
      unrelated.dates.removeAll { holds($0, name) }
    }
  }

  /// Those of the same sources, and how many others there are.
  func sorted() -> (own: [SnapshotDate], others: Int) {
    let others = Set(
      unrelated.value.dates.filter {
        (try? open($0).nextNames().isEmpty) != true
      })
    return (dates.filter { !others.contains($0) }, others.count)
  }

  private func open(_ date: SnapshotDate) throws -> any Handle {
    try folder.open(date.name.path, .folder(following: false))
  }

  private func holds(_ date: SnapshotDate, _ name: Name) -> Bool {
    (try? open(date).status(of: name.path)) != nil
  }
}
