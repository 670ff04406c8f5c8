import P2PSystem

/// A folder of a transfer. Entries point to their folder and it to its own, so none holds a whole path.
package class FolderNode: @unchecked Sendable {
  package let parent: FolderNode?
  /// Nil for the receiver's folder itself.
  package let name: Name?
  /// Where the sender finds it, if not under `name` in `parent`.
  let localPath: BytePath?
  /// What `localPath` starts from, if not the working folder.
  let home: FolderNode?
  /// Set for a share, which is reached through nothing but this.
  let held: (any Handle)?
  /// What it must still be when it is opened again.
  let identity: FileIdentity?
  /// Only on the way to a listed path: it may be a link, and need not be readable.
  let isPassage: Bool
  /// What a walk has found it to be.
  let found: FileIdentity?
  /// When it, or a folder above it in the source, was moved to where it is. That leaves its files' change times alone.
  var moved: Timestamp?

  init(
    parent: FolderNode? = nil, name: Name? = nil, localPath: BytePath? = nil, home: FolderNode? = nil,
    held: (any Handle)? = nil, identity: FileIdentity? = nil, found: FileIdentity? = nil, isPassage: Bool = false
  ) {
    self.parent = parent
    self.name = name
    (self.localPath, self.home, self.held) = (localPath, home, held)
    (self.identity, self.found) = (identity, found)
    self.isPassage = isPassage
  }

  /// Relative to the receiver's folder.
  package var names: [Name] { sequence(first: self, next: \.parent).compactMap(\.name).reversed() }
  package func path(of child: Name) -> BytePath { BytePath(names + [child]) }

  /// Where the sender has something that it reaches from here.
  func sourcePath(of child: BytePath) -> BytePath {
    guard let own = localPath ?? name?.path else { return child }
    let path = child == "." ? own : own.appending(child)
    return (localPath == nil ? parent : home)?.sourcePath(of: path) ?? path
  }
}

/// What a peer that reads must not get, whatever the patterns say.
struct Hidden: Sendable {
  let files: Set<FileIdentity>
  /// The folders whose dot names are hidden.
  let homes: Set<FileIdentity>
  /// The reader may know nothing of what lies outside the shares.
  let isConfined: Bool
}

/// Opens folders one step at a time, and keeps the last few open. Work follows the walk, so few are enough.
package final class FolderCache: Sendable {
  let root: any Handle
  let followsLinks: Bool
  /// Nil for sources that this end has chosen itself.
  let hidden: Hidden?
  /// Set for the sources of a move.
  let ownRemovals: OwnRemovals?
  private let recent = Locked<[(node: FolderNode, handle: any Handle)]>([])

  package convenience init(root: any Handle, followsLinks: Bool = false) {
    self.init(root: root, followsLinks: followsLinks, hidden: nil, ownRemovals: nil)
  }

  init(root: any Handle, followsLinks: Bool, hidden: Hidden?, ownRemovals: OwnRemovals?) {
    (self.root, self.followsLinks, self.hidden, self.ownRemovals) = (root, followsLinks, hidden, ownRemovals)
  }

  func hides(_ name: Name?, _ status: FileStatus) -> Bool {
    guard let hidden else { return false }
    return hidden.files.contains(status.identity) || name?.isReserved == true
  }

  func open(_ node: FolderNode) throws -> any Handle {
    if let held = node.held { return held }
    if let known = recent.withLock({ $0.last { $0.node === node }?.handle }) { return known }
    let handle: any Handle
    if let path = node.localPath, node.home == nil {
      handle = try root.open(path, .passage)
    } else if let outer = node.home ?? node.parent, let path = node.localPath ?? node.name?.path {
      handle = try open(outer).open(path, node.isPassage ? .passage : .folder(following: followsLinks))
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
