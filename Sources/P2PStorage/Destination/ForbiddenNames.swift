import P2PSystem

/// What no sender may touch, even inside the receiver's folder. It is known by inode, so no other name gets round it.
package struct ForbiddenNames: Sendable {
  /// These lists are short, and to search them costs each entry less than to hash it.
  private(set) var ownFiles: [FileIdentity] = []
  /// By folder, the paths from there. One counts even while nothing has it, since what a sender put there would be
  /// believed. The missing folders on its way may be made, and then pass the rest of it on.
  private let ownPaths = Locked<[(folder: FileIdentity, path: ArraySlice<Name>)]>([])
  /// The folders that take no dot names.
  private(set) var homes: Set<FileIdentity> = []

  /// The kernel gives up after as many.
  private static let mostLinks = 40
  package static let reason = "it is part of the receiver's own configuration"

  package init() {}

  /// Protects the tool's own files and folders, each link on the way to them, and the dot names in the home folders.
  package init(ownPaths paths: [BytePath], homes: [BytePath], from root: any Handle) {
    for path in paths {
      protect(path, from: root)
      // A file in the folder may have another name, or be a link too, as into a repository of dot files.
      guard let folder = try? root.open(path, .folder(following: true)) else { continue }
      try? folder.forEachName { name in
        if (try? folder.status(of: name.path))?.kind != .folder { protect(name.path, from: folder) }
      }
    }
    self.homes = Set(homes.compactMap { try? root.status(of: $0, following: true)?.identity })
  }

  /// Lets dot names into one folder, even if it is a home folder.
  package mutating func allowDotNames(in folder: FileIdentity) { homes.remove(folder) }

  /// Follows the path as the kernel does, and protects each link and the end. No sender can replace a folder.
  private mutating func protect(_ path: BytePath, from start: any Handle) {
    if let end = try? start.status(of: path, following: true) { ownFiles.append(end.identity) }
    var (folder, steps, linksLeft) = (start, path.steps[...], Self.mostLinks)
    while let step = steps.popFirst() {
      let status = try? folder.status(of: step)
      if status?.kind == .folder, let inner = try? folder.open(step, .passage) {
        folder = inner
        continue
      }
      if let status { ownFiles.append(status.identity) }
      if let name = Name(step), let node = try? folder.status().identity {
        let rest = steps.compactMap { Name($0) }
        let path = status == nil && rest.count == steps.count ? [name] + rest : [name]
        ownPaths.withLock { $0.append((node, path[...])) }
      }
      guard status?.kind == .link, linksLeft > 0, let target = try? folder.readLink(step) else { return }
      (steps, linksLeft) = ((target.steps + Array(steps))[...], linksLeft - 1)
    }
  }

  func noteEntering(_ name: Name, inFolder outer: FileIdentity?, as folder: FileIdentity) {
    guard let outer else { return }
    ownPaths.withLock { paths in
      for own in paths where own.folder == outer && own.path.first == name {
        if !paths.contains(where: { $0 == (folder, own.path.dropFirst()) }) {
          paths.append((folder, own.path.dropFirst()))
        }
      }
    }
  }

  func check(_ name: Name, inFolder folder: FileIdentity?, isFolder: Bool = false) throws {
    try ownPaths.withLock { paths in
      for own in paths where own.folder == folder && own.path.first == name && (own.path.count == 1 || !isFolder) {
        throw EntryFailure(Self.reason)
      }
    }
    guard name.bytes.first == .dot else { return }
    if name.isReserved {
      throw EntryFailure("names that start with \(Name.stage) are reserved at the receiver")
    }
    if let folder, homes.contains(folder) {
      throw EntryFailure(
        "the receiver refuses dot files directly in a home folder, and when it was started without a folder")
    }
  }

  func allows(_ name: Name, _ status: FileStatus, inFolder folder: FileIdentity) -> Bool {
    (try? check(name, inFolder: folder)) != nil && !ownFiles.contains(status.identity)
  }

  func check(_ status: FileStatus) throws {
    if ownFiles.contains(status.identity) { throw EntryFailure(Self.reason) }
  }
}

extension BytePath {
  fileprivate var steps: [BytePath] { isAbsolute ? ["/"] + components : components }
}
