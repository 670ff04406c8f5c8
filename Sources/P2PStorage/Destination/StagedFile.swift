import Glibc
import P2PSystem
import P2PWire

/// A file that is being written out of sight. It is opened for each write, so that any number can be under way.
package final class StagedFile: @unchecked Sendable {
  let path: BytePath
  let folder: any Handle
  let stage: Stage
  /// An earlier run has written to it, so its holes may hold anything.
  let isReused: Bool
  /// Under the stage's lock. It is made only once: to make it again after somebody removed it would leave holes.
  private var isMade: Bool
  /// Whether to write past the page cache. That saves a copy, and the flush then has nothing left to do. It is only
  /// safe while nothing reads the file, and no page is shared with an ordinary write. Set before the first write.
  var writesDirectly = false

  init(_ path: BytePath, in folder: any Handle, of stage: Stage, isReused: Bool = false) {
    self.path = path
    self.folder = folder
    self.stage = stage
    self.isReused = isReused
    isMade = isReused
  }

  /// The permissions that a file gets from a program with no wishes of its own.
  package var defaultMode: UInt16 { stage.creatableMode & 0o666 }

  /// Makes the finished file in one go: the way of every small file.
  package func create(_ bytes: UnsafeRawBufferPointer, _ attributes: Attributes) throws {
    let file = try folder.open(path, .create(mode: attributes.mode))
    stage.making.withLock { _ in isMade = true }
    try file.write(bytes, at: 0)
    if attributes.mode & ~stage.creatableMode != 0 { try file.setMode(attributes.mode, on: stage.traits) }
    try file.setModified(attributes.modified)
  }

  package func createLink(to target: BytePath, modified: Timestamp) throws {
    try folder.makeLink(path, to: target)
    try folder.setModified(of: path, modified)
  }

  package func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws {
    let isAligned = (Int(offset) | bytes.count | Int(bitPattern: bytes.baseAddress)) % Access.directAlignment == 0
    if writesDirectly, isAligned {
      try makeOnce()
      do {
        return try folder.open(path, .updateDirectly).write(bytes, at: offset)
      } catch {
        guard error.code == EINVAL else { throw error }  // The volume is mounted in a way that rules it out.
      }
    }
    let file = try open()
    try file.write(bytes, at: offset)
    file.startWriteBack(offset..<offset + UInt64(bytes.count))
  }

  /// With `keepingHoles`, pages of zeros are left out.
  package func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64, keepingHoles: Bool) throws {
    guard keepingHoles, !isReused else { return try write(bytes, at: offset) }
    let (file, page) = (try open(), Access.directAlignment)
    var (start, end) = (0, 0)
    while end < bytes.count {
      let next = min(bytes.count, end + page - (Int(offset) + end) % page)
      if bytes.part(from: end, count: next - end).isAllZero {
        try file.write(bytes.part(from: start, count: end - start), at: offset + UInt64(start))
        start = next
      }
      end = next
    }
    try file.write(bytes.part(from: start), at: offset + UInt64(start))
  }

  package func writeHole(_ range: Range<UInt64>) throws {
    guard isReused else { return }
    let file = try open()
    guard (try? file.punchHole(range)) == nil else { return }
    let zeros = Buffer(size: 1 << 20)
    let end = min(range.upperBound, try file.status().size)
    for offset in stride(from: range.lowerBound, to: end, by: zeros.bytes.count) {
      try file.write(zeros.prefix(min(zeros.bytes.count, Int(end - offset))).readOnly, at: offset)
    }
  }

  /// After the last `write`.
  package func finish(size: UInt64, _ attributes: Attributes) throws {
    let file = try open()
    if try file.status().size != size { try file.resize(to: size) }
    // A rerun could not open it again under such a mode, so the long part of the flush comes first.
    if attributes.mode & 0o600 != 0o600, size > Limits.largeFile { try file.flush() }
    try file.setMode(attributes.mode, on: stage.traits)
    try file.setModified(attributes.modified)
  }

  package func open() throws -> any Handle {
    try makeOnce()
    return try folder.open(path, .update)
  }

  package func openToRead() throws(SystemError) -> any Handle { try folder.open(path, .read(following: false)) }

  package func remove() { try? folder.remove(path) }

  private func makeOnce() throws {
    try stage.making.withLock { _ in
      if !isMade { _ = try folder.open(path, .create(mode: 0o600)) }
      isMade = true
    }
  }
}

extension Handle {
  /// Volumes such as exFAT have no modes, and say so with an error.
  func setMode(_ mode: UInt16, on traits: VolumeTraits) throws {
    do { try setMode(mode) } catch {
      guard !traits.isNative, [EPERM, ENOSYS, EOPNOTSUPP].contains(error.code) else { throw error }
    }
  }
}
