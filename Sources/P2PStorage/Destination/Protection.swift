import P2PSystem

/// What no sender may touch, even inside the receiver's folder. It is known by inode, so no other name gets round it.
package struct Protection: Sendable {
  private var ownFiles: Set<FileIdentity> = []
  private var homes: Set<FileIdentity> = []

  package init() {}

  /// Protects the tool's own files and folders, each link on the way to them, and the dot names in the home folders.
  package init(ownPaths: [BytePath], homes: [BytePath], from root: any Handle) {
    for path in ownPaths {
      var prefix: BytePath = path.isAbsolute ? "/" : ""
      for component in path.components {
        prefix = prefix.appending(component)
        if let link = try? root.status(of: prefix), link.kind == .link { ownFiles.insert(link.identity) }
      }
      if let status = try? root.status(of: path, following: true) { ownFiles.insert(status.identity) }
    }
    self.homes = Set(homes.compactMap { try? root.status(of: $0, following: true)?.identity })
  }

  func check(_ name: Name, inFolder folder: FileIdentity?) throws {
    guard name.bytes.first == .dot else { return }
    if name.description.lowercased().hasPrefix(Stage.name.description) {
      throw Refusal("the receiver keeps names that start with \(Stage.name) for itself")
    }
    if let folder, homes.contains(folder) { throw Refusal("the receiver takes no dot files into its home folder") }
  }

  func check(_ status: FileStatus) throws {
    if ownFiles.contains(status.identity) { throw Refusal("it is part of the receiver's own configuration") }
  }
}
