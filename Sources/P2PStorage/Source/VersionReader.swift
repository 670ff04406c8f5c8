import P2PCodec
import P2PSystem
import P2PWire

/// Reads one version of a file in order, where there can be no second attempt. It throws rather than give the last
/// bytes of a mixture of two.
package final class VersionReader {
  package private(set) var offset: UInt64
  package private(set) var isAtEnd = false
  private var file: SourceFile
  private var range: Range<UInt64>
  private var mayExtend: Bool
  private var hasGrown = false
  private let checksum = RunningChecksum()
  private let folders: FolderCache
  private let shownPath: BytePath
  private let noteProgress: () throws -> Void

  /// Without a `range`, a file that grows is read to a later length, at which it can be shown to have really existed.
  package init(
    _ file: SourceFile, as shownPath: BytePath, range: Range<UInt64>? = nil, through folders: FolderCache,
    noteProgress: @escaping () throws -> Void
  ) {
    (self.file, self.shownPath, self.folders, self.noteProgress) = (file, shownPath, folders, noteProgress)
    (self.range, offset, mayExtend) = (range ?? 0..<file.status.size, range?.lowerBound ?? 0, range == nil)
  }

  /// Returns how many bytes it has put in the buffer.
  package func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    guard !isAtEnd else { return 0 }
    let bytes = buffer.part(from: 0, count: min(buffer.count, (offset..<range.upperBound).count))
    do {
      if try !file.read(through: folders, { try $0.fill(bytes, from: offset) }) { hasGrown = true }
      checksum.update(bytes.readOnly)
      offset += UInt64(bytes.count)
      if hasGrown, offset == range.upperBound { try verify() }
    } catch let failure as SourceFile.ReadFailure {
      throw failure.fault(reading: shownPath)
    }
    isAtEnd = offset == range.upperBound
    return bytes.count
  }

  private func verify() throws {
    let (again, buffer) = (RunningChecksum(), Buffer(size: 1 << 20))
    if exchange(&mayExtend, with: false) {
      file = try file.proven(through: folders, buffer: buffer, noteProgress: noteProgress)
      guard file.status.size >= offset else { throw SourceFile.ReadFailure.changed }
      range = 0..<file.status.size
      guard offset == range.upperBound else { return }
    }
    try file.read(through: folders) {
      try FileScanner(of: $0, buffer: buffer, noteProgress: noteProgress).readAll(in: range, again.update)
    }
    guard again.value == checksum.value else { throw SourceFile.ReadFailure.changed }
    if range == 0..<file.status.size {
      _ = try file.digest(through: folders, buffer: buffer, noteProgress: noteProgress)
    }
  }
}

extension SourceFile.ReadFailure {
  package func fault(reading path: BytePath) -> Fault {
    let cause =
      switch self {
      case .unreadable(let error): "\(error)"
      case .unmeasurable: Self.unmeasurableCause
      case .changed, .vanished: "it changed while it was read"
      }
    return Fault(.source, "the sender cannot read \"\(path)\": \(cause)")
  }
}
