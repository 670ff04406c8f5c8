import Glibc
import P2PCodec
import P2PSystem
import P2PWire

/// A large file that outlives its transfer, with its manifest and the lock that makes this its only writer.
package struct PartialFile: Sendable {
  package private(set) var file: StagedFile
  /// What the manifest says is there. It is believed only after `forEachRecord` has been checked against the file.
  package private(set) var kept = RangeSet()
  /// What had arrived of another version of the source: of use only as the basis for a delta.
  package private(set) var outdated: StagedFile?
  private let manifest: Manifest
  private let key: Stage.Key
  private var manifestLength: UInt64 = 0
  private var stage: Stage { file.stage }

  /// Each run of data in a sparse file is a range. What lies past this many is sent again, to bound the memory.
  private static let mostKeptRanges = 1 << 15

  /// Nil if another transfer is writing this path.
  package init?(for path: BytePath, size: UInt64, version: Checksum, on stage: Stage) throws {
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
      throw Refusal("a newer p2pcp has left a part of it there; upgrade the receiver to resume it")
    }
  }

  private mutating func takeOver() throws {
    let log = try? stage.folder.open(key.manifest, .update)
    let found = try log.flatMap(Manifest.init(readingFrom:))
    // A power cut can leave a published file with its name in the stage too, and then it must not be changed.
    let part = try? stage.folder.open(key.part, .update).status()
    let isUsable = part.map { $0.kind == .file && $0.links <= 1 } == true
    if isUsable, let log, let found, found.version == manifest.version, found.size == manifest.size,
      found.path == manifest.path
    {
      manifestLength = try log.status().size
      file = StagedFile(key.part, in: stage.folder, of: stage, isReused: true)
      var kept = RangeSet()
      try forEachRecord { if kept.ranges.count < Self.mostKeptRanges { kept.insert($0.range) } }
      self.kept = kept
      return
    }
    try stage.folder.remove(key.manifest)
    guard isUsable else { return try stage.folder.remove(key.part) }
    let temporaryFile = stage.temporaryFile()
    try stage.folder.rename(key.part, to: temporaryFile.path, in: temporaryFile.folder, replacing: true)
    outdated = StagedFile(temporaryFile.path, in: temporaryFile.folder, of: stage, isReused: true)
  }

  /// For a file that is written from start to end with no help from an older one.
  package func preferDirectWrites() {
    file.writesDirectly = stage.traits.favoursDirectWrites && !file.isReused
  }

  /// The records that were there when the file was taken over.
  package func forEachRecord(_ body: (Manifest.Record) throws -> Void) throws {
    guard manifestLength > 0 else { return }
    try manifest.forEachRecord(in: stage.folder.open(key.manifest, .update), length: manifestLength, body)
  }

  /// Only for bytes that have been flushed. If the last checkpoint finds the disk full, it gives up a chunk for room.
  package func record(_ records: [Manifest.Record], flushes: Bool, isLast: Bool = false) throws {
    do {
      try append(records, flushes: flushes)
    } catch let error as SystemError where isLast && [ENOSPC, EDQUOT].contains(error.code) {
      guard let victim = records.last else { throw error }
      try file.open().punchHole(victim.range)
      try append(records.dropLast(), flushes: flushes)
    }
  }

  private func append(_ records: [Manifest.Record], flushes: Bool) throws {
    let log = try stage.folder.open(key.manifest, .updateOrCreate(mode: 0o600))
    let isNew = try log.status().size == 0
    try manifest.append(records, to: log)
    guard flushes else { return }
    try log.flush()
    if isNew { try stage.flushNames() }
  }

  /// Lets go of the lock. What is not kept for a rerun is removed.
  package func close(keeping: Bool) {
    if !keeping { try? stage.remove(key) }
    outdated?.remove()
    stage.release(key)
  }
}

extension Stage.Key {
  init(_ path: BytePath) { self.init(Checksum(of: Array(path.bytes)).bytes) }
}

extension Stage {
  func remove(_ key: Key) throws {
    try folder.remove(key.manifest)
    try folder.remove(key.part)
  }
}
