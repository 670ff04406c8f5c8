import P2PSystem

/// A path that is read as a stream when it is named: a FIFO, a device, or a link of the system's such as `/dev/stdin`.
package struct PipeSource: Sendable {
  package let path: BytePath

  /// Nil for what is sent as a file, folder or link. Opens nothing, since that would wake a FIFO's writer.
  package init?(_ path: BytePath, followsLinks: Bool) {
    let root = LinuxHandle.workingFolder
    guard let own = try? root.status(of: path), let target = try? root.status(of: path, following: true) else {
      return nil
    }
    self.path = path
    let isSystemLink = own.kind == .link && Self.holdsSystemLinks(try? path.folder.resolved())
    guard isSystemLink ? target.kind != .folder : (followsLinks ? target : own).kind == .special else { return nil }
  }

  /// A descriptor of this process is shared: a socket cannot be opened by its path, and a FIFO would wait for a new writer.
  package func open() throws(SystemError) -> Descriptor {
    if let number = descriptorNumber { return try Descriptor(duplicating: number) }
    return try Descriptor(reading: path)
  }

  private var descriptorNumber: Int32? {
    guard let folder = try? path.folder.resolved(), let name = path.components.last else { return nil }
    if folder == "/dev", name == "stdin" { return 0 }
    return folder == (try? BytePath("/proc/self/fd").resolved()) ? Int32(name.description) : nil
  }

  /// What such a link says, as `pipe:[7]` or `../../sda`, would mean nothing at the receiver.
  private static func holdsSystemLinks(_ folder: BytePath?) -> Bool {
    guard let names = folder?.components else { return false }
    return names.first == "proc" || names.first == "dev" && !names.starts(with: ["dev", "shm"])
  }
}
