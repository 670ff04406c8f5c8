import P2PCodec
import P2PSystem
import P2PWire

/// A large file that outlives its transfer, with its manifest and the lock that makes this its only writer.
///
/// Nothing in it changes once `claimPartial` has returned it.
package final class PartialFile: @unchecked Sendable {
  package private(set) var file: StagedFile
  /// What the manifest says is there.
  package private(set) var kept = RangeSet()
  /// What had arrived of another version of the source, or in another stage: of use only as the basis for a delta.
  package fileprivate(set) var outdated: StagedFile?
  private let manifest: Manifest
  private let key: Stage.Key
  private var manifestLength: UInt64 = 0
  private var stage: Stage { file.stage }
  var path: BytePath { manifest.path }

  /// Each run of data in a sparse file is a range. What lies past this many is sent again, to bound the memory.
  private static let mostKeptRanges = 1 << 15

  /// Nil if another transfer is writing this path.
  fileprivate init?(for path: BytePath, size: UInt64, version: Checksum, on stage: Stage) throws {
    key = Stage.Key(path)
    manifest = Manifest(path: path, size: size, version: version)
    file = StagedFile(key.part, in: stage.folder, of: stage)
    guard try stage.claim(key) else {
      stage.announceWaiting()
      return nil
    }
    do {
      try takeOver()
    } catch {
      stage.release(key)
      guard error is Manifest.IsNewer else { throw error }
      throw EntryFailure("a newer p2pcp started this file; upgrade the receiver to resume it")
    }
  }

  private func takeOver() throws {
    let log = try? stage.folder.open(key.manifest, .update)
    let found = try log.flatMap(Manifest.init(readingFrom:))
    let isUsable = stage.hasUsablePart(key)
    if isUsable, let log, let found, found.version == manifest.version, found.size == manifest.size,
      found.path == manifest.path
    {
      manifestLength = try log.status().size
      file = StagedFile(key.part, in: stage.folder, of: stage, isReused: true)
      var kept = RangeSet()
      try manifest.forEachRecord(in: log, length: manifestLength) {
        if kept.ranges.count < Self.mostKeptRanges { kept.insert($0.range) }
      }
      self.kept = kept
    } else {
      outdated = try stage.setAside(key, isUsable: isUsable)
    }
  }

  /// The room that an earlier run's part has. An outdated one gives it up to the new one.
  package var heldBytes: UInt64 { (try? (outdated ?? file).openToRead().status().allocated) ?? 0 }

  /// As it was when the file was taken over.
  package func keptPart() throws -> KeptPart? {
    guard manifestLength > 0, let log = try? stage.folder.open(key.manifest, .update) else { return nil }
    return KeptPart(file: try file.open(), manifest: manifest, log: log, logLength: manifestLength)
  }

  /// Only for bytes that have been flushed. If the disk is too full for the last write to the manifest, this punches
  /// out the last chunk to free space, and records the rest.
  func record(_ records: [Manifest.Record], isLast: Bool) throws {
    do {
      try append(records)
    } catch let error as SystemError where isLast && [.noSpace, .overQuota].contains(error) {
      guard let victim = records.last else { throw error }
      try file.open().punchHole(victim.range)
      try append(records.dropLast())
    }
  }

  private func append(_ records: [Manifest.Record]) throws {
    let log = try stage.folder.open(key.manifest, .updateOrCreate(mode: 0o600))
    let isNew = try log.status().size == 0
    try manifest.append(records, to: log)
    guard stage.flushes else { return }
    try log.flush()
    if isNew { try stage.flushNames() }
  }

  /// Lets go of the lock. What is not kept for a rerun is removed.
  package func close(keeping: Bool) {
    if keeping { stage.trimPart(key) } else { try? stage.remove(key) }
    outdated?.remove()
    stage.release(key)
  }
}

extension Destination {
  /// Nil if another transfer holds the name and it is worth asking again, as it is for as long as that one advances.
  /// `waited` counts from the first try.
  package func claimPartial(
    of name: Name, in folder: TargetFolder, size: UInt64, version: Checksum, waited: Duration,
    noteProgress: () throws -> Void
  ) throws -> PartialFile? {
    let stage = try stage(for: folder, noteProgress: noteProgress)
    guard let partial = try PartialFile(for: folder.path(of: name), size: size, version: version, on: stage) else {
      // A writer that has gone needs time to be missed, and then to make its last checkpoint.
      let standstill = stage.lastProgress(on: Stage.Key(folder.path(of: name))).map { .now - $0 } ?? waited
      if standstill < Limits.silence * 3 { return nil }
      throw EntryFailure.rivalIsWriting
    }
    // Release 1.0 had one stage for each mount. A file from there lacks what `folder` passes on, so it is copied.
    try? withLeftovers(of: name, in: folder, from: folder.volume.outer) { outer, key in
      guard partial.kept.isEmpty, partial.outdated == nil else { return }
      partial.outdated = try outer.setAside(key, isUsable: outer.hasUsablePart(key))
    }
    return partial
  }

  /// Removes what an earlier run left of a file that has now arrived without it.
  package func dropPartial(of name: Name, in folder: TargetFolder) throws {
    try withLeftovers(of: name, in: folder, from: folder.volume) { try $0.remove($1) }
  }

  /// Locks in turn each part of the file that an earlier run left in the stage of `volume`, or of one around it.
  private func withLeftovers(
    of name: Name, in folder: TargetFolder, from volume: Volume?, _ body: (Stage, Stage.Key) throws -> Void
  ) throws {
    guard let volume, !rules.isDryRun else { return }
    try withLeftovers(of: name, in: folder, from: volume.outer, body)
    guard volume.hadStage, let stage = try? openStage(on: volume), !stage.inherited.isEmpty,
      case let key = Stage.Key(folder.path(of: name)), stage.inherited.contains(key), try stage.claim(key)
    else { return }
    defer { stage.release(key) }
    let log = try? stage.folder.open(key.manifest, .update)
    do { _ = try log.flatMap(Manifest.init(readingFrom:)) } catch is Manifest.IsNewer { return }
    try body(stage, key)
  }
}

extension Stage {
  func remove(_ key: Key) throws {
    try folder.remove(key.manifest)
    try folder.remove(key.part)
  }

  /// Gives back the room that was allocated ahead of the writing.
  func trimPart(_ key: Key) {
    guard let part = try? folder.open(key.part, .update), let status = try? part.status(), status.hasRoomAhead else {
      return
    }
    try? part.resize(to: status.size)
  }

  /// A power cut can leave a published file with its name in the stage too, and then it must not be changed.
  fileprivate func hasUsablePart(_ key: Key) -> Bool {
    (try? folder.open(key.part, .update).status()).map { $0.kind == .file && $0.links <= 1 } == true
  }

  /// Frees the key's names. A usable part lives on as a temporary file.
  fileprivate func setAside(_ key: Key, isUsable: Bool) throws -> StagedFile? {
    guard isUsable else {
      try remove(key)
      return nil
    }
    trimPart(key)
    let file = temporaryFile(isReused: true)
    try folder.remove(key.manifest)
    try folder.rename(key.part, to: file.path, in: file.folder, replacing: true)
    return file
  }
}

extension FileStatus {
  /// For a partial file. One with a second name is never changed.
  var hasRoomAhead: Bool { links == 1 && allocated > size + Limits.largeFile }
}
