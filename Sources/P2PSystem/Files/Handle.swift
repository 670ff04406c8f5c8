import Glibc

/// An open file or folder: the one seam between this program and a disk, where tests put a disk that fails.
///
/// Calls on a folder take a path relative to it, and follow no link in its last component unless they say so.
package protocol Handle: ReadableFile {
  func setMode(_ mode: UInt16) throws(SystemError)
  func setModified(_ time: Timestamp) throws(SystemError)
  /// Puts this file, or this folder's names, on the disk. Fails with `EINVAL` where the volume has no way to.
  ///
  /// A write-back that failed before this handle was opened may go unreported.
  func flushOrFail() throws(SystemError)
  /// Puts everything of this file system on the disk. See `VolumeTraits.hasReliableVolumeFlush`.
  func flushVolume() throws(SystemError)
  func traits() throws(SystemError) -> VolumeTraits
  /// Nil if more may fit than the volume says, as where it compresses.
  var freeSpace: UInt64? { get }
  /// Its own, or by name that of something in it that must not be opened. `following` is for reading only.
  func metadata(of path: BytePath?, following: Bool) -> any Metadata

  // A file.

  /// False if the process is short of descriptors.
  var isCheapToKeep: Bool { get }
  var writers: Writers { get }
  /// The last call on a handle that has written: network and FUSE volumes may report a failed write only here.
  func close() throws(SystemError)
  func write(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws(SystemError)
  func resize(to size: UInt64) throws(SystemError)
  func punchHole(_ range: Range<UInt64>) throws(SystemError)
  /// Makes this file share all the blocks of another. Returns false where the volume cannot.
  func clone(_ source: any Handle) -> Bool
  /// As `write`, but the pages leave the cache once the disk has them. Returns false if the kernel or volume keeps them.
  func writeUncached(_ bytes: UnsafeRawBufferPointer, at offset: UInt64) throws(SystemError) -> Bool
  /// Makes the next reading come from the disk and not from the cache, and has the disk begin with it.
  func fetchAnew()
  /// These three only make things faster, and promise nothing.
  func startWriteBack()
  /// Drops the pages that the disk has.
  func dropFromCache()
  /// Allocates blocks in one go, and leaves the size as it is.
  func reserve(_ range: Range<UInt64>)
  /// Locks one byte for this handle, until it closes. Returns false if another holds it and `wait` is false.
  @discardableResult func lock(byte: UInt64, _ kind: LockKind, wait: Bool) throws(SystemError) -> Bool

  // A folder.

  /// Whether this process may make something in it.
  var isWritable: Bool { get }
  /// `status` is its own.
  func inheritance(_ status: FileStatus) -> Inheritance
  func open(_ path: BytePath, _ access: Access) throws(SystemError) -> any Handle
  /// Nil if there is no such name.
  func status(of path: BytePath, following: Bool) throws(SystemError) -> FileStatus?
  /// The next few names, in no order; none at the end.
  func nextNames() throws(SystemError) -> [Name]
  /// Returns false if the name is taken.
  @discardableResult func makeFolder(_ path: BytePath, mode: UInt16) throws(SystemError) -> Bool
  func makeLink(_ path: BytePath, to target: BytePath) throws(SystemError)
  /// Only its owner can open it.
  func makeNode(_ path: BytePath, _ node: SpecialNode) throws(SystemError)
  func readLink(_ path: BytePath) throws(SystemError) -> BytePath
  func setModified(of path: BytePath, _ time: Timestamp) throws(SystemError)
  /// Gives a file a second name.
  func hardLink(_ path: BytePath, as newPath: BytePath, in folder: any Handle) throws(SystemError)
  func rename(_ path: BytePath, to newPath: BytePath, in folder: any Handle, replacing: Bool) throws(SystemError)
  /// A name that is already gone is no error.
  func remove(_ path: BytePath, isFolder: Bool) throws(SystemError)
}

/// The owner, the mode and the extended attributes of a file, folder or link.
package protocol Metadata {
  func attributeNames() throws(SystemError) -> [BytePath]
  func attribute(_ name: BytePath) throws(SystemError) -> [UInt8]
  /// Nil removes it.
  func setAttribute(_ name: BytePath, to value: [UInt8]?) throws(SystemError)
  /// Nil leaves that one as it is.
  func setOwner(_ owner: UInt32?, group: UInt32?) throws(SystemError)
  /// By name this follows a link, so it is only for a folder in which nobody else can write.
  func setMode(_ mode: UInt16) throws(SystemError)
}

package enum LockKind: Sendable { case shared, exclusive, none }

package enum Access: Equatable, Sendable {
  case folder(following: Bool)
  /// A folder that is only passed through, and need not be readable. Follows links.
  case passage
  /// Never waits, even if the name has become a FIFO.
  case read(following: Bool)
  case update
  case create(mode: UInt16)
  case updateOrCreate(mode: UInt16)
}

extension Handle {
  package var metadata: any Metadata { metadata(of: nil, following: false) }
  package func metadata(of path: BytePath) -> any Metadata { metadata(of: path, following: false) }
  package func status(of path: BytePath) throws(SystemError) -> FileStatus? { try status(of: path, following: false) }
  package func remove(_ path: BytePath) throws(SystemError) { try remove(path, isFolder: false) }

  /// For what does no harm on a volume that cannot flush it, as many cannot flush a folder.
  package func flush() throws(SystemError) {
    do { try flushOrFail() } catch { if error.code != EINVAL { throw error } }
  }

  package func write(_ bytes: [UInt8], at offset: UInt64) throws {
    try bytes.withUnsafeBytes { try write($0, at: offset) }
  }

  /// At most `count` bytes.
  package func read(_ count: Int, at offset: UInt64) throws -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: count)
    bytes.removeLast(count - (try bytes.withUnsafeMutableBytes { try read(into: $0, at: offset) }))
    return bytes
  }

  package func forEachName(_ body: (Name) throws -> Void) throws {
    let listing = try open(".", .folder(following: false))
    while case let names = try listing.nextNames(), !names.isEmpty { try names.forEach(body) }
  }

  /// Opens a folder that the user named, making what is missing of its path, durably.
  package func makeFolders(_ path: BytePath, mode: UInt16) throws(SystemError) -> any Handle {
    var folder = try open(path.isAbsolute ? "/" : ".", .passage)
    for component in path.components {
      if try folder.status(of: component) == nil, try folder.makeFolder(component, mode: mode) {
        do throws(SystemError) {
          try folder.open(".", .folder(following: false)).flush()
        } catch {
          guard error.code == EACCES else { throw error }  // A drop box can be written, and not opened.
        }
      }
      folder = try folder.open(component, .passage)
    }
    return try folder.open(".", .folder(following: false))
  }
}
