import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

/// Reads a range of one version of a file, in order. It throws rather than give the last bytes of a mixture of two.
final class FileReader: ResponseStream {
  private let file: SourceFile
  private let path: BytePath
  private let folders: FolderCache
  private let range: Range<UInt64>
  private let timer: DiskTimer
  private let onRead: (Range<UInt64>) -> Void
  private var offset: UInt64
  /// Of all the readings, folded together.
  private var checksum = Checksum(high: 0, low: 0)
  private var hasGrown = false

  /// `onRead` hears, each time, all of `range` that has been read so far.
  init(
    _ file: SourceFile, at path: BytePath, range: Range<UInt64>, through folders: FolderCache, timer: DiskTimer,
    onRead: @escaping (Range<UInt64>) -> Void = { _ in }
  ) {
    (self.timer, self.onRead) = (timer, onRead)
    (self.file, self.path, self.range, self.folders, offset) = (file, path, range, folders, range.lowerBound)
  }

  /// The buffer must hold a `WebLimits.block`, or all that is left: a second reading must be cut as the first was.
  func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    let bytes = buffer.part(from: 0, count: min(buffer.count, count(from: offset)))
    guard !bytes.isEmpty else { return 0 }
    do {
      if try !file.read(through: folders, { try $0.fill(bytes, from: offset) }) { hasGrown = true }
      checksum = Self.fold(checksum, bytes.readOnly)
      offset += UInt64(bytes.count)
      if hasGrown, offset == range.upperBound { try readAgain() }
    } catch let failure as SourceFile.ReadFailure {
      let cause = if case .unreadable(let error) = failure { "\(error)" } else { "it has changed while it was read" }
      throw Fault(.source, "the sender cannot read \"\(path)\": \(cause)", hint: "Download it again.")
    }
    onRead(range.lowerBound..<offset)
    return bytes.count
  }

  private func count(from start: UInt64) -> Int { min(WebLimits.block, (start..<range.upperBound).count) }

  /// A file that has only grown goes out as it was when it was opened.
  private func readAgain() throws {
    let room = Buffer(size: WebLimits.block)
    var again = Checksum(high: 0, low: 0)
    try file.read(through: folders) { file in
      for start in stride(from: range.lowerBound, to: range.upperBound, by: WebLimits.block) {
        let bytes = room.prefix(count(from: start))
        try timer.noteProgress()
        try file.fill(bytes, from: start)
        again = Self.fold(again, bytes.readOnly)
      }
    }
    guard again == checksum else { throw SourceFile.ReadFailure.changed }
    guard range == 0..<file.status.size else { return }
    _ = try file.digest(through: folders, buffer: Buffer(size: 1 << 20), noteProgress: timer.noteProgress)
  }

  private static func fold(_ earlier: Checksum, _ bytes: UnsafeRawBufferPointer) -> Checksum {
    Checksum(of: earlier.bytes + Checksum(of: bytes).bytes)
  }
}
