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
  private let folder: any Handle
  /// Hashes of the new one's top names, if some snapshot is not listed.
  private let newNames: Locked<Set<Int>>?

  private static let heading = "p2pcp snapshot-sources 1"

  init(in folder: any Handle, before sourceKeys: [Checksum]) throws {
    let (dates, keys) = (try SnapshotDate.all(in: folder), try Self.readKeys(in: folder))
    (self.dates, self.keys, self.folder, newKeys) = (dates, keys, folder, sourceKeys.map(\.bytes.hex))
    newNames = dates.contains { keys[$0] == nil } ? Locked([]) : nil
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

  func note(top name: Name) { newNames?.withLock { _ = $0.insert(name.hashValue) } }

  /// Once all names are noted: those that have no source which the new one lacks, and how many others there are.
  /// One that is not listed, as after a rename or a copy, is judged by its names.
  var own: (dates: [SnapshotDate], others: Int) {
    let isShared = dates.contains(where: isListedAsOther)
    let own = dates.filter { keys[$0] == nil ? !isShared && holdsOnlyNewNames($0) : !isListedAsOther($0) }
    return (own, dates.count - own.count)
  }

  private func isListedAsOther(_ date: SnapshotDate) -> Bool { keys[date]?.allSatisfy(newKeys.contains) == false }

  private func holdsOnlyNewNames(_ date: SnapshotDate) -> Bool {
    let names = newNames?.value ?? []
    var holdsOther = false
    do {
      try folder.open(date.name.path, .passage).forEachName { if !names.contains($0.hashValue) { holdsOther = true } }
    } catch { return false }
    return !holdsOther
  }

  /// The one to compare with. It is later than `date` only if all are.
  func last(before date: SnapshotDate) -> SnapshotDate? {
    dates.last { $0 < date && !isListedAsOther($0) } ?? dates.last { $0 < date } ?? dates.last
  }

  /// What the file holds once the new snapshot is there.
  func text(adding date: SnapshotDate) -> [UInt8] {
    let known = dates.compactMap { date in keys[date].map { (date, $0) } } + [(date, newKeys)]
    let lines = [Self.heading] + known.map { ([$0.name.description] + $1).joined(separator: " ") }
    return lines.flatMap { Array($0.utf8) + [.newline] }
  }
}
