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

  private static let heading = "p2pcp snapshot-sources 1"

  init(in folder: any Handle, before sourceKeys: [Checksum]) throws {
    (dates, keys, newKeys) = (
      try SnapshotDate.all(in: folder), try Self.readKeys(in: folder), sourceKeys.map(\.bytes.hex)
    )
  }

  private static func readKeys(in folder: any Handle) throws -> [SnapshotDate: [String]] {
    guard let status = try folder.status(of: Name.snapshotSources.path) else { return [:] }
    let unreadable = Fault(
      .destination, "the receiver's \(Name.snapshotSources) is damaged, or from a newer p2pcp",
      hint: "Without that file, all the snapshots there count as those of the next source.")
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

  /// Those that have no source which the new one lacks, as far as is known.
  var own: [SnapshotDate] { dates.filter { keys[$0]?.allSatisfy(newKeys.contains) != false } }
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
