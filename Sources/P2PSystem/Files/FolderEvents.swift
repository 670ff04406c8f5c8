import Glibc

/// What happens in folders, as inotify tells it.
package final class FolderEvents {
  package typealias WatchID = Int32

  package struct Event {
    package enum Kind {
      case written, closed, touched, created, movedIn, movedOut, deleted
      /// The watched folder itself has been moved, removed or unmounted.
      case displaced
      case watchEnded
      /// The queue was full, so that others are lost.
      case overflow
    }

    package let kind: Kind
    package let watch: WatchID
    /// Nil if it is about the watched folder itself.
    package let name: Name?
    package let isFolder: Bool
    /// Equal for the two halves of a rename.
    package let cookie: UInt32
  }

  package let descriptor: Descriptor
  private let buffer = Buffer(size: 64 << 10)

  private static let kinds: [(mask: Int32, kind: Event.Kind)] = [
    (IN_MODIFY, .written), (IN_CLOSE_WRITE, .closed), (IN_ATTRIB, .touched), (IN_CREATE, .created),
    (IN_MOVED_TO, .movedIn), (IN_MOVED_FROM, .movedOut), (IN_DELETE, .deleted),
    (IN_MOVE_SELF | IN_DELETE_SELF | IN_UNMOUNT, .displaced), (IN_IGNORED, .watchEnded), (IN_Q_OVERFLOW, .overflow),
  ]

  package init() throws(SystemError) {
    descriptor = Descriptor(owning: try systemCall { inotify_init1(O_NONBLOCK | O_CLOEXEC) })
  }

  /// A folder has one ID, by whatever path. Throws `noSpace` if the user has no watches left.
  package func watch(_ folder: BytePath) throws(SystemError) -> WatchID {
    let mask = Self.kinds.reduce(IN_ONLYDIR | IN_EXCL_UNLINK) { $0 | $1.mask }
    return try systemCall { folder.withCString { inotify_add_watch(descriptor.number, $0, UInt32(mask)) } }
  }

  package func forget(_ watch: WatchID) { inotify_rm_watch(descriptor.number, watch) }

  /// All that has happened before this call. It never waits, and under a flood it ends after a full queue.
  package func forEachEvent(_ body: (Event) -> Void) {
    for _ in 0..<128 {
      guard let count = try? systemCall({ read(descriptor.number, buffer.bytes.baseAddress, buffer.bytes.count) })
      else {
        return
      }
      var offset = 0
      while offset < count {
        let header = buffer.bytes.loadUnaligned(fromByteOffset: offset, as: inotify_event.self)
        let name = buffer.bytes[(offset + MemoryLayout<inotify_event>.size)...].prefix(Int(header.len))
        offset = name.endIndex
        guard let kind = Self.kinds.first(where: { header.mask & UInt32($0.mask) != 0 })?.kind else { continue }
        body(
          Event(
            kind: kind, watch: header.wd, name: Name(BytePath(name.prefix { $0 != 0 })),
            isFolder: header.mask & UInt32(IN_ISDIR) != 0, cookie: header.cookie))
      }
    }
  }
}
