import CLinux
import Glibc

/// What a file is, whatever it is called.
@usableFromInline package struct FileIdentity: Hashable, Sendable {
  @usableFromInline package var device: UInt64
  @usableFromInline package var inode: UInt64

  @inlinable package static func == (first: Self, second: Self) -> Bool {
    first.inode == second.inode && first.device == second.device
  }

  package init(device: UInt64, inode: UInt64) { (self.device, self.inode) = (device, inode) }
}

package struct FileStatus: Equatable, Sendable {
  package enum Kind: Sendable { case file, folder, link, special }

  package var identity: FileIdentity
  package var mount: UInt64 = 0
  package var size: UInt64 = 0
  package var modified = Timestamp(seconds: 0)
  package var changed = Timestamp(seconds: 0)
  /// When the inode was made, or `changed` on a volume that does not say.
  package var born = Timestamp(seconds: 0)
  package var links: UInt32 = 1
  /// The twelve permission bits.
  package var mode: UInt16
  package var kind: Kind
  package var owner: UInt32 = 0
  package var group: UInt32 = 0
  /// Set if the kind is `special`.
  package var node: SpecialNode?
  /// The bytes that it takes on its volume.
  package var allocated: UInt64 = 0

  /// Whether the file takes less room than its size, and so may have holes.
  package var isSparse: Bool { allocated / 512 < size / 512 }

  package init(identity: FileIdentity, kind: Kind, mode: UInt16) {
    (self.identity, self.kind, self.mode) = (identity, kind, mode)
  }

  init(_ status: linux_status) {
    identity = FileIdentity(device: status.device, inode: status.inode)
    mount = status.mount
    size = status.size
    modified = Timestamp(seconds: status.modified_seconds, nanoseconds: status.modified_nanoseconds)
    changed = Timestamp(seconds: status.changed_seconds, nanoseconds: status.changed_nanoseconds)
    born = Timestamp(seconds: status.born_seconds, nanoseconds: status.born_nanoseconds)
    links = status.links
    mode = UInt16(status.mode & 0o7777)
    allocated = status.blocks &* 512
    kind =
      switch status.mode & S_IFMT {
      case S_IFREG: .file
      case S_IFDIR: .folder
      case S_IFLNK: .link
      default: .special
      }
    (owner, group) = (status.owner, status.group)
    guard kind == .special else { return }
    node = SpecialNode.Kind.allCases.first { $0.typeBits == status.mode & S_IFMT }
      .map { SpecialNode($0, device: status.node_device) }
  }

  /// Whether this is the same file as `earlier`, with nothing done to it since.
  package func isSameVersion(as earlier: FileStatus) -> Bool {
    identity == earlier.identity && size == earlier.size && modified == earlier.modified && changed == earlier.changed
  }

  /// Unlike `isSameVersion`, this ignores the change time, which moves when another name of the file is replaced.
  package func isSameFile(as earlier: FileStatus) -> Bool {
    identity == earlier.identity && size == earlier.size && modified == earlier.modified
  }
}

/// All that there is to a FIFO, a socket or a device.
package struct SpecialNode: Equatable, Sendable {
  package enum Kind: UInt8, CaseIterable, Sendable {
    case fifo, socket, characterDevice, blockDevice

    var typeBits: mode_t { [S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK][Int(rawValue)] }
  }

  package let kind: Kind
  package let device: UInt64

  package init(_ kind: Kind, device: UInt64) { (self.kind, self.device) = (kind, device) }

  package var isDevice: Bool { kind == .characterDevice || kind == .blockDevice }
}

/// What a file gets from the folder in which it is made, and would not get by being moved there.
package struct Inheritance: Equatable, Sendable {
  /// Nil unless the folder is setgid.
  var group: UInt32?
  /// The default ACL and the security label.
  var attributes: [BytePath: [UInt8]] = [:]
  /// Encryption, compression, the folding of letter case and the like.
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
  /// A call that is meant for a link may reach its target instead, as over SFTP.
  package var mayFollowLinks = false

  package init(isNative: Bool, hasReliableVolumeFlush: Bool, mayFoldNames: Bool) {
    self.isNative = isNative
    self.hasReliableVolumeFlush = hasReliableVolumeFlush
    self.mayFoldNames = mayFoldNames
  }
}

/// What Linux can tell of the programs that have a file open for writing.
package enum Writers {
  case present, absent
  /// As for somebody else's file, and on a network volume.
  case unknown
}
