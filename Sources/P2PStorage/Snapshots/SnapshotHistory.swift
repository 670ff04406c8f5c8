import P2PSystem
import P2PWire

/// The snapshots that a folder has had before a new one. Several jobs may use one folder, and none must push out
/// another's, so `.snapshot-sources` has the `Proposal.sourceKeys` of each:
///
///     p2pcp snapshot-sources 1
///     DATE KEY...
struct SnapshotHistory: Sendable {
  private let dates: [SnapshotDate]
  private let keys: [SnapshotDate: [String]]
  private let newKeys: [String]
  /// Those that have no source which the new one lacks.
  let own: [SnapshotDate]

  private static let heading = "p2pcp snapshot-sources 1"

  /// One that is not listed, as after a rename or a copy, is judged by the `names` of the new one's sources.
  init(in folder: any Handle, before sourceKeys: [Checksum], named names: [Name]) throws {
    let (dates, keys) = (try SnapshotDate.all(in: folder), try Self.readKeys(in: folder))
    let newKeys = sourceKeys.map(\.bytes.hex)
    let isShared = dates.contains { keys[$0]?.allSatisfy(newKeys.contains) == false }
    own = dates.filter {
      keys[$0]?.allSatisfy(newKeys.contains) ?? (!isShared && Self.holds($0, in: folder, only: names))
    }
    (self.dates, self.keys, self.newKeys) = (dates, keys, newKeys)
  }

  /// Without `names` the new one is of a folder's contents, which may have had any.
  private static func holds(_ date: SnapshotDate, in folder: any Handle, only names: [Name]) -> Bool {
    guard !names.isEmpty else { return true }
    var holdsOther = false
    do {
      try folder.open(date.name.path, .passage).forEachName { holdsOther = holdsOther || !names.contains($0) }
    } catch { return false }
    return !holdsOther
  }

  private static func readKeys(in folder: any Handle) throws -> [SnapshotDate: [String]] {
    guard let status = try folder.status(of: Name.snapshotSources.path) else { return [:] }
    let unreadable = Fault(
      .destination, "the receiver's \(Name.snapshotSources) is damaged, or from a newer p2pcp",
      hint: "Without that file, --keep cannot tell apart two jobs whose sources have the same names.")
    guard status.kind == .file, status.size < 64 << 20,
      let text = try? TextLines(
        folder.open(Name.snapshotSources.path, .read(following: false)).read(Int(status.size), at: 0))
    else { throw unreadable }
    let lines = text.map { printable($0.text.trimmed(while: \.isBlank)) }.filter { !$0.isEmpty }
    guard lines.first == heading else { throw unreadable }
    return try lines.dropFirst().reduce(into: [:]) { keys, line in
      let words = line.split(separator: " ").map(String.init)
      guard let date = Name(BytePath(words[0])).flatMap(SnapshotDate.init) else { throw unreadable }
      keys[date] = Array(words.dropFirst())
    }
  }

  var otherCount: Int { dates.count - own.count }

  /// The one to compare with. It is later than `date` only if all are.
  func last(before date: SnapshotDate) -> SnapshotDate? {
    own.last { $0 < date } ?? dates.last { $0 < date } ?? dates.last
  }

  /// What the file holds once the new snapshot is there.
  func text(adding date: SnapshotDate) -> [UInt8] {
    let known = dates.compactMap { date in keys[date].map { (date, $0) } } + [(date, newKeys)]
    let lines = [Self.heading] + known.map { ([$0.name.description] + $1).joined(separator: " ") }
    return lines.flatMap { Array($0.utf8) + [.newline] }
  }
}
