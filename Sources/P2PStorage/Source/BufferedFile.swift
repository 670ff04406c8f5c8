import P2PSystem

/// One reading, to its end, of a file whose size says nothing of its contents: in `/proc`, `/sys` and some FUSE volumes.
///
/// It is kept in memory, because the size must be announced first and a second reading may give other bytes.
final class BufferedFile: ReadableFile {
  /// For all the snapshots of a process. Some files in `/proc` have no end to speak of.
  static let budget = 128 << 20
  private static let held = Locked(0)

  /// The file's, with the true size and the time of the reading: the file's own time does not move with its contents.
  let fileStatus: FileStatus
  private let bytes: [UInt8]

  /// Nil if the file is as long as it says, or is merely being written.
  init?(ifMisreported file: any Handle) throws {
    var status = try file.status()
    guard status.kind == .file, try !file.ends(at: status.size), try file.status().isSameVersion(as: status) else {
      return nil
    }
    let buffer = Buffer(size: 1 << 20)
    var bytes: [UInt8] = []
    while case let count = try file.read(into: buffer.bytes, at: UInt64(bytes.count)), count > 0 {
      guard Self.held.value + bytes.count + count <= Self.budget else { throw SourceFile.ReadFailure.unmeasurable }
      bytes += buffer.prefix(count)
      if count < buffer.bytes.count { break }
    }
    guard try file.status().isSameVersion(as: status) else { return nil }
    (status.size, status.allocated, status.modified) = (UInt64(bytes.count), UInt64(bytes.count), .now)
    Self.held.withLock { $0 += bytes.count }
    (fileStatus, self.bytes) = (status, bytes)
  }

  deinit { Self.held.withLock { $0 -= bytes.count } }

  func status() -> FileStatus { fileStatus }

  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: UInt64) -> Int {
    let part = bytes.dropFirst(Int(offset)).prefix(buffer.count)
    part.withUnsafeBytes(buffer.copyMemory)
    return part.count
  }

  func nextData(from offset: UInt64) -> Range<UInt64>? { offset < fileStatus.size ? offset..<fileStatus.size : nil }
}

extension ReadableFile {
  /// Whether there is a byte before `size`, and none after.
  func ends(at size: UInt64) throws -> Bool {
    // Some of the kernel's files give nothing to a reader with little room.
    try withUnsafeTemporaryAllocation(byteCount: 1024, alignment: 8) { room in
      try read(into: room, at: max(size, 1) - 1) == min(size, 1)
    }
  }

  func isEmpty(from offset: UInt64) throws -> Bool {
    try withUnsafeTemporaryAllocation(byteCount: 1, alignment: 1) { try read(into: $0, at: offset) == 0 }
  }
}
