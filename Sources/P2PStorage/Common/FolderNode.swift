import P2PSystem

/// A folder of a transfer. Entries point to their folder and it to its own, so none holds a whole path.
package class FolderNode: @unchecked Sendable {
  package let parent: FolderNode?
  /// Nil for the receiver's folder itself.
  package let name: Name?
  /// Where the sender finds it, if not under `name` in `parent`.
  let localPath: BytePath?
  /// What it must still be when it is opened again.
  let identity: FileIdentity?
  /// Only on the way to a listed path: it may be a link, and need not be readable.
  let isPassage: Bool

  init(
    parent: FolderNode? = nil, name: Name? = nil, localPath: BytePath? = nil, identity: FileIdentity? = nil,
    isPassage: Bool = false
  ) {
    self.parent = parent
    self.name = name
    self.localPath = localPath
    self.identity = identity
    self.isPassage = isPassage
  }

  /// Relative to the receiver's folder.
  package func path(of child: Name) -> BytePath {
    BytePath(sequence(first: self, next: \.parent).compactMap(\.name).reversed() + [child])
  }
}

/// Opens folders one step at a time, and keeps the last few open. Work follows the walk, so few are enough.
package final class FolderCache: Sendable {
  let root: any Handle
  let followsLinks: Bool
  private let recent = Locked<[(node: FolderNode, handle: any Handle)]>([])

  package init(root: any Handle, followsLinks: Bool = false) { (self.root, self.followsLinks) = (root, followsLinks) }

  func open(_ node: FolderNode) throws -> any Handle {
    if let known = recent.withLock({ $0.last { $0.node === node }?.handle }) { return known }
    let handle: any Handle
    if let path = node.localPath {
      handle = try root.open(path, .passage)
    } else if let parent = node.parent, let name = node.name {
      handle = try open(parent).open(name.path, node.isPassage ? .passage : .folder(following: followsLinks))
    } else {
      return root
    }
    if let identity = node.identity, try handle.status().identity != identity { throw SystemError.staleHandle }
    remember(handle, as: node)
    return handle
  }

  func remember(_ handle: any Handle, as node: FolderNode) {
    recent.withLock { recent in
      if recent.count == 8 { recent.removeFirst() }
      recent.append((node, handle))
    }
  }
}

extension Name {
  /// Holds the backups of what lies in git repositories, at the top of each mount or subvolume. Beside the original,
  /// git would take `refs/heads/main.~1~` for a broken branch.
  package static let backupFolder = Name(known: ".p2pcp-backups")
}
