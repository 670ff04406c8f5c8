import P2PCodec
import P2PSystem
import P2PWire

/// What an earlier run has left of a file. Its manifest is believed only as far as the file bears it out.
package struct KeptPart {
  package let file: any Handle
  let manifest: Manifest
  let log: any Handle
  let logLength: UInt64

  /// Only the chunks that are `wanted` are read.
  package func forEachProvenRange(
    _ noteProgress: @escaping () throws -> Void, wanted: (Range<UInt64>) -> Bool, _ body: (Range<UInt64>) -> Void
  ) throws {
    let scanner = FileScanner(of: file, buffer: Buffer(size: Limits.chunkSizes.upperBound), noteProgress: noteProgress)
    // A manifest that cannot be read proves nothing, which costs a resend.
    try? manifest.forEachRecord(in: log, length: logLength) { record in
      try noteProgress()
      if wanted(record.range), (try? Checksum(of: scanner.read(record.range))) == record.checksum { body(record.range) }
    }
    try noteProgress()
  }

  /// From the file's start, without a gap.
  package func provenLength(_ noteProgress: @escaping () throws -> Void) throws -> UInt64 {
    var length: UInt64 = 0
    try forEachProvenRange(noteProgress, wanted: { $0.contains(length) }, { length = $0.upperBound })
    return length
  }
}

extension Destination {
  /// A mere look, which takes no lock. Nil unless the part is of this very version.
  package func keptPart(of name: Name, in folder: TargetFolder, version: Checksum?) throws -> KeptPart? {
    let key = Stage.Key(folder.path(of: name))
    // A folder that was new when the file was begun had no stage of its own.
    for volume in sequence(first: folder.volume, next: \.outer) {
      guard let stage = try? volume.top.open(Name.stage.path, .folder(following: false)),
        let file = try? stage.open(key.part, .read(following: false)),
        let log = try? stage.open(key.manifest, .read(following: false)),
        let manifest = try? Manifest(readingFrom: log), manifest.version == version
      else { continue }
      return KeptPart(file: file, manifest: manifest, log: log, logLength: try log.status().size)
    }
    return nil
  }
}
