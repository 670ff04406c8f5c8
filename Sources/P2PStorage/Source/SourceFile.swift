import Glibc
import P2PCodec
import P2PSystem
import P2PWire

/// One version of a regular file. It is opened for each reading and checked after it, so it holds no descriptor.
package final class SourceFile: Sendable {
  package enum Trouble: Error {
    case changed
    case vanished
    case unreadable(SystemError)
  }

  package let status: FileStatus
  private let folder: Place
  private let path: BytePath
  /// A checksum of this version's last bytes, once known. A file that still has them, and more, may have only grown.
  private let tail: Locked<Checksum?>?

  /// A write within one tick of the kernel's clock may leave the times as they were.
  private static let clockTick: Seconds = 0.01

  init(_ path: BytePath, in folder: Place, status: FileStatus, tail: Checksum? = nil) {
    self.path = path
    self.folder = folder
    self.status = status
    self.tail = tail != nil || status.size > Limits.chunkSizes.lowerBound ? Locked(tail) : nil
  }

  package var info: FileInfo {
    var info = FileInfo(attributes: Attributes(status), size: status.size, version: nil, isSparse: status.isSparse)
    guard info.isLarge else { return info }
    let times = [status.modified, status.changed].flatMap { [UInt64(bitPattern: $0.seconds), UInt64($0.nanoseconds)] }
    info.version = ([status.identity.inode, status.size] + times).map(\.bigEndian).withUnsafeBytes(Checksum.init(of:))
    return info
  }

  /// Runs `body` on the open file, then makes sure that what it read belongs to this version.
  ///
  /// Returns false if the file has grown meanwhile. What was read is then right only if a second reading agrees.
  @discardableResult
  package func read(through folders: FolderCache, _ body: (any Handle) throws -> Void) throws -> Bool {
    try opened(through: folders) { file in
      let age = Machine.wallTime - status.changed.wallTime
      if age > -Self.clockTick { Machine.sleep(Self.clockTick - age) }
      try body(file)
      let knownTail = tail?.value
      let newTail = tail != nil && knownTail == nil ? try Self.tail(of: file, size: status.size) : nil
      let now = try file.status()
      if now.isSameVersion(as: status) {
        if let newTail { tail?.value = newTail }
        return true
      }
      guard now.identity == status.identity, now.size > status.size, let knownTail,
        try Self.tail(of: file, size: status.size) == knownTail
      else { throw Trouble.changed }
      return false
    }
  }

  /// The version that has the name now.
  package func current(through folders: FolderCache) throws -> SourceFile {
    try opened(through: folders) { file in
      let status = try file.status()
      guard status.kind == .file else { throw Trouble.vanished }
      return SourceFile(path, in: folder, status: status, tail: try? Self.tail(of: file, size: status.size))
    }
  }

  private func opened<Result>(through folders: FolderCache, _ body: (any Handle) throws -> Result) throws -> Result {
    do {
      return try body(folders.open(folder).open(path, .read(following: folders.followsLinks)))
    } catch let error as SystemError {
      throw [ENOENT, ENOTDIR].contains(error.code) ? Trouble.vanished : Trouble.unreadable(error)
    } catch is Contents.Truncated {
      throw Trouble.changed
    }
  }

  private static func tail(of file: any Handle, size: UInt64) throws -> Checksum {
    let count = min(size, 4096)
    return try withUnsafeTemporaryAllocation(byteCount: Int(count), alignment: 8) { bytes in
      let bytes = bytes.part(from: 0, count: Int(count))
      try file.fill(bytes, from: size - count)
      return Checksum(of: bytes.readOnly)
    }
  }
}

extension SourceFile.Trouble {
  /// How the entry ends if there is no further attempt.
  package var outcome: Outcome {
    switch self {
    case .changed: .failed("it changed at the sender during each of \(Limits.attempts) readings")
    case .vanished: .skipped("it vanished at the sender")
    case .unreadable(let error): .failed("the sender cannot read it: \(error)")
    }
  }
}
