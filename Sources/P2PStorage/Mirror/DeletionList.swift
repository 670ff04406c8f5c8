import P2PSystem
import P2PWire

/// What a mirror will delete, each folder after all that it holds. Nothing is changed while it is drawn up.
package final class DeletionList {
  struct Item {
    let path: [Name]
    let inode: UInt64
  }

  /// Why some names are not on the list, for the caller to report and clear.
  package var remarks: [LateResult] = []
  /// A surplus entry that was made since then is not deleted.
  package var sparesNewerThan: Timestamp?
  private(set) var count = 0
  private let destination: Destination
  private let spool = Spool()
  private var unread: ArraySlice<UInt8> = []

  package init(for destination: Destination) { self.destination = destination }

  /// Adds what the folder has and its source lacks, and returns how many entries that is.
  package func survey(_ folder: TargetFolder, against listing: SourceListing, noteProgress: () throws -> Void) throws
    -> Int
  {
    guard listing.isWhole.value, !folder.isNew, let status = folder.status else { return 0 }
    let (before, way) = (count, folder.names)
    try attempt(way) {
      let handle = try destination.folders.open(folder)
      try noteProgress()
      let filter = listing.filter
      var isSpared: Bool? = listing.contains(.snapshotSources) ? false : nil
      try listing.forEachSurplusName(in: handle) {
        isSpared = isSpared ?? sparesSnapshots(in: handle, at: way)
        guard isSpared == false else { return }
        _ = try add(way + [$0], in: handle, status, filter: filter, isOutermost: true, noteProgress)
      }
    }
    return count - before
  }

  /// Adds a folder that is in the way of a file. Returns false if some of it must stay, and the folder with it.
  package func add(_ name: Name, in folder: TargetFolder, filter: Filter, noteProgress: () throws -> Void) throws
    -> Bool
  {
    guard let status = folder.status else { return true }
    return try add(folder.names + [name], in: destination.folders.open(folder), status, filter: filter, noteProgress)
  }

  func next() throws -> Item? {
    while !unread.dropFirst(8).contains(0) {
      guard let run = try spool.nextRun() else { return nil }
      unread += run
    }
    let inode = unread.prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
    let path = unread.dropFirst(8).prefix { $0 != 0 }
    unread = unread.dropFirst(9 + path.count)
    return Item(path: BytePath(path).names ?? [], inode: inode)
  }

  /// Returns whether the name will be free. What is excluded or protected, and other mounts, stay without a word. A folder
  /// that stays for their sake is named, if it `isOutermost`.
  private func add(
    _ path: [Name], in home: any Handle, _ outer: FileStatus, filter: Filter, isOutermost: Bool = false,
    _ noteProgress: () throws -> Void
  ) throws -> Bool {
    try noteProgress()
    var willGo = false
    try attempt(path) {
      let name = path[path.count - 1]
      guard let status = try home.status(of: name.path) else { return willGo = true }
      if isOutermost, let time = sparesNewerThan, (time...max(time, .now)).contains(status.born) { return }
      // What a transfer has left unfinished in a folder goes with that folder.
      if !isOutermost, name == .stage || name.isMark { return willGo = true }
      guard status.mount == outer.mount, destination.rules.forbidden.allows(name, status, inFolder: outer.identity)
      else { return }
      switch filter.verdict(on: name, isFolder: status.kind == .folder) {
      case .included: break
      case .excluded: return
      case .ambiguous(let reason): return remarks.append(LateResult(BytePath(path), .failed(reason)))
      }
      if status.kind == .folder {
        guard path.count <= Limits.depth else { throw SystemError.nameTooLong }
        let folder = try FolderEdit(name, in: home, needing: destination.rules.isDryRun ? 0 : 0o500)
        defer { folder.lock() }
        guard !sparesSnapshots(in: folder.handle, at: path) else { return }
        let (inner, earlierRemarks) = (filter.entering(name), remarks.count)
        var isEmptied = true
        while case let names = try folder.handle.nextNames(), !names.isEmpty {
          for name in names where try !add(path + [name], in: folder.handle, status, filter: inner, noteProgress) {
            isEmptied = false
          }
        }
        if !isEmptied, isOutermost, remarks.count == earlierRemarks {
          let reason = "it is not deleted, because something in it is excluded, ignored or protected"
          remarks.append(LateResult(BytePath(path), .skipped(reason)))
        }
        guard isEmptied else { return }
      }
      do {
        try spool.append(withUnsafeBytes(of: status.identity.inode.bigEndian, Array.init) + BytePath(path).bytes + [0])
      } catch {
        throw Fault(writing: "the list of what to delete to its temporary folder", error)
      }
      (count, willGo) = (count + 1, true)
    }
    return willGo
  }

  /// For a folder whose source holds no snapshots. It is far more likely that an option has been forgotten, than that all
  /// the history is meant to go.
  private func sparesSnapshots(in folder: any Handle, at path: [Name]) -> Bool {
    guard folder.holdsSnapshots else { return false }
    let reason = "it holds snapshots, and its source does not, so nothing is deleted in it. To make one, add --snapshot"
    remarks.append(LateResult(path.isEmpty ? "." : BytePath(path), .failed(reason)))
    return true
  }

  private func attempt(_ path: [Name], _ body: () throws -> Void) throws {
    do { try body() } catch let error as SystemError {
      remarks.append(
        LateResult(BytePath(path), .failed("the receiver cannot list it to delete its extra files: \(error)")))
    }
  }
}
