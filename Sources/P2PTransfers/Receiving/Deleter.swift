import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// A mirror's part of publishing: lists what each settled folder has too much, and deletes that at the very end.
final class Deleter {
  private let receiver: FileReceiver
  private let context: ReceiveContext
  private let deletion: Deletion
  private var hasSurveyedRoot = false
  private var unnamedExtras = 0

  /// Nil unless the transfer deletes.
  init?(_ receiver: FileReceiver, _ context: ReceiveContext) {
    guard context.terms.sync.deletes else { return nil }
    (self.receiver, self.context) = (receiver, context)
    deletion = Deletion(in: context.destination, limit: context.terms.sync.mostDeletions)
    // A round that overtakes this one brings names that this one has not listed.
    if context.terms.run != nil { deletion.list.sparesNewerThan = .now }
  }

  func survey(_ folder: OpenFolder, _ noteProgress: () throws -> Void) throws {
    guard let listing = folder.listing else { return }
    let count = try deletion.list.survey(folder.target, against: listing, noteProgress: noteProgress)
    folder.extraEntries.add(listed: count)
    if count > 0 { folder.holdsDifference = true }
    if !folder.sourceHoldsFile, !context.terms.safeguards.allowsEmpty {
      deletion.emptySources.judge(folder.target.names, &folder.extraEntries, isSource: listing.isTop)
    }
    folder.location?.folder.extraEntries.add(inner: folder.extraEntries)
    report(exchange(&deletion.list.remarks, with: []))
  }

  /// Nothing is deleted in the nearest folder that is mirrored.
  func spare(around folder: OpenFolder) {
    sequence(first: folder, next: \.location?.folder).first { $0.listing != nil }?.listing?.isWhole.value = false
  }

  /// Whether the file that has made way for this folder is deleted with the rest, and is no backup.
  func takesDisplacedFile(of folder: OpenFolder) -> Bool {
    guard folder.target.displaced != nil, !context.destination.rules.keepsBackups, !context.terms.verifies,
      let listing = folder.location?.folder.listing
    else { return false }
    deletion.displacers.append((folder.target, listing))
    return true
  }

  /// For a file whose name a folder has. Its own outcome is told once that has been deleted.
  func makeWay(for ready: ReadyFile, _ noteProgress: () throws -> Void) throws -> Outcome {
    let (name, folder) = (ready.location.name, ready.location.folder)
    guard let filter = folder.listing?.filter,
      try deletion.list.add(name, in: folder.target, filter: filter, noteProgress: noteProgress)
    else { return Deletion.folderStays }
    deletion.successors.append(Deletion.Successor(ready.file, as: name, in: folder.target, size: ready.size))
    return .passed
  }

  /// Deletes the next page. Returns false once all is done and flushed.
  func advance(_ noteProgress: () throws -> Void) throws -> Bool {
    if hasSurveyedRoot.turnOn() { try survey(context.root, noteProgress) }
    if try deletion.advance(noteProgress: noteProgress).map(report) != nil { return true }
    if case let count = exchange(&unnamedExtras, with: 0), count > 0 {
      let reason =
        "the copy has \(count) extra \(count == 1 ? "entry" : "entries"); the receiver shows names only with --allow delete"
      receiver.report([LateResult(".", .differs(.extra, reason))])
    }
    return false
  }

  private func report(_ results: [LateResult]) {
    guard context.terms.verifies else { return receiver.report(results) }
    guard context.terms.namesExtraEntries else { return unnamedExtras += results.count }
    receiver.report(
      results.map { result in
        if case .failed = result.outcome { return result }
        return LateResult(result.path, .differs(.extra, "it is not in the source"), size: result.size)
      })
  }
}
