import CLinux
import Glibc

/// A file's time, to the nanosecond that `Date` would lose.
package struct Timestamp: Hashable, Sendable {
  package var seconds: Int64
  package var nanoseconds: UInt32

  package init(seconds: Int64, nanoseconds: UInt32 = 0) { (self.seconds, self.nanoseconds) = (seconds, nanoseconds) }

  package static var now: Timestamp {
    var time = timespec()
    clock_gettime(CLOCK_REALTIME, &time)
    return Timestamp(seconds: Int64(time.tv_sec), nanoseconds: UInt32(time.tv_nsec))
  }

  package static func - (end: Self, start: Self) -> Duration {
    .seconds(end.seconds) - .seconds(start.seconds) + .nanoseconds(Int(end.nanoseconds) - Int(start.nanoseconds))
  }
}

/// What a file is, whatever it is called.
package struct FileIdentity: Hashable, Sendable {
  package var device: UInt64
  package var inode: UInt64

  package init(device: UInt64, inode: UInt64) { (self.device, self.inode) = (device, inode) }
}

package struct FileStatus: Equatable, Sendable {
  package enum Kind: Sendable { case file, folder, link, special }

  package var identity: FileIdentity
  package var mount: UInt64 = 0
  package var size: UInt64 = 0
  package var modified = Timestamp(seconds: 0)
  package var changed = Timestamp(seconds: 0)
  package var links: UInt32 = 1
  /// The twelve permission bits.
  package var mode: UInt16
  package var kind: Kind
  /// Whether the file takes less room than its size, and so may have holes.
  package var isSparse = false

  package init(identity: FileIdentity, kind: Kind, mode: UInt16) {
    (self.identity, self.kind, self.mode) = (identity, kind, mode)
  }

  init(_ status: linux_status) {
    identity = FileIdentity(device: status.device, inode: status.inode)
    mount = status.mount
    size = status.size
    modified = Timestamp(seconds: status.modified_seconds, nanoseconds: status.modified_nanoseconds)
    changed = Timestamp(seconds: status.changed_seconds, nanoseconds: status.changed_nanoseconds)
    links = status.links
    mode = UInt16(status.mode & 0o7777)
    isSparse = status.blocks < status.size / 512
    kind =
      switch status.mode & S_IFMT {
      case S_IFREG: .file
      case S_IFDIR: .folder
      case S_IFLNK: .link
      default: .special
      }
  }

  /// Whether this is the same file as `earlier`, with nothing done to it since.
  package func isSameVersion(as earlier: FileStatus) -> Bool {
    identity == earlier.identity && size == earlier.size && modified == earlier.modified && changed == earlier.changed
  }
}

/// What a file gets from the folder in which it is made, and would not get by being moved there.
package struct Inheritance: Equatable, Sendable {
  /// Nil unless the folder is setgid.
  var group: UInt32?
  /// The default ACL and the security label.
  var attributes: [[UInt8]] = []
  /// Encryption, compression and the like.
  var flags: Int32 = 0
  /// Whose quota the file counts against. A rename cannot cross from one project to another.
  var project: UInt32 = 0

  package init() {}
}

/// What can be relied on in a folder's file system.
package struct VolumeTraits: Sendable {
  /// A local file system of Linux's own, with modes, times and lasting inode numbers.
  package var isNative: Bool
  /// `flushVolume` reports every write-back that has failed since its handle was opened, so one call serves any
  /// number of files.
  package var hasReliableVolumeFlush: Bool
  /// Two spellings, such as `Notes` and `notes`, may name one file.
  package var mayFoldNames: Bool

  package init(isNative: Bool, hasReliableVolumeFlush: Bool, mayFoldNames: Bool) {
    self.isNative = isNative
    self.hasReliableVolumeFlush = hasReliableVolumeFlush
    self.mayFoldNames = mayFoldNames
  }
}
