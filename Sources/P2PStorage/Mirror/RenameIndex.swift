import P2PSystem
import P2PWire

/// A file at the receiver that may be, under another name, the one that is being sent.
package final class LocalCopy: Sendable {
  let name: Name
  package let status: FileStatus
  private let folder: FolderNode
  private let tree: Destination

  package init(_ name: Name, in folder: FolderNode, _ status: FileStatus, of tree: Destination) {
    (self.name, self.folder, self.status, self.tree) = (name, folder, status, tree)
  }

  var home: any Handle { get throws { try tree.folders.open(folder) } }
  package var target: BytePath { get throws { try home.readLink(name.path) } }
  package var metadata: any Metadata { get throws { try home.metadata(of: name.path) } }

  package func open() throws -> any Handle { try home.open(name.path, .read(following: false)) }
}

/// Finds renamed files by size and time, within the folders that are being sent.
///
/// It reads those folders only once a file is missing, the nearest first, and only as far as the missing bytes are worth.
package final class RenameIndex {
  private let destination: Destination
  private let folders: FolderCache
  private var unread: [FolderNode] = []
  private var reading: [(node: FolderNode, handle: any Handle, identity: FileIdentity)] = []
  private var begun: Set<FileIdentity> = []
  private var tops: Set<[Name]> = []
  /// By size, time and name: a file in a folder that was renamed.
  private var moved: [Int: FolderNode] = [:]
  /// By size and time alone.
  private var renamed: [Int: [LocalCopy]] = [:]
  private var renamedCount = 0
  /// As the sender has told them, by the new path.
  private var oldPaths: [[Name]: [Name]] = [:]
  /// How many more names may be looked at.
  private var allowance = 1000
  private var missesInNewFolders = 0
  /// In a round of changes. What is moved into a folder that has just been made gives the sender no event.
  package var expectsRenames = false

  private static let capacity = 1 << 17
  private static let mostAlike = (large: 256, small: 4)
  /// Comparing a smaller file takes as many bytes as sending it.
  private static let smallest: UInt64 = 512
  /// What crosses a fast link in the time of one look.
  private static let bytesPerLook: UInt64 = 512
  /// So many missing files are likely to be the start of a renamed folder, whose other files will repay the search.
  private static let advance = (misses: 8, looks: 20_000)

  package init(in destination: Destination) {
    (self.destination, folders) = (destination, FolderCache(root: destination.folders.root))
  }

  /// A folder that is being sent, by its path.
  package func add(top path: [Name]) {
    guard tops.count < 1024, tops.insert(path).inserted, let (node, _) = folder(at: path[...]) else { return }
    unread.append(node)
  }

  package func add(_ old: [Name], renamedTo new: [Name]) {
    if oldPaths.count < Self.capacity / 4 { oldPaths[new] = old }
  }

  private func folder(at path: ArraySlice<Name>) -> (node: FolderNode, identity: FileIdentity)? {
    guard var identity = destination.root.status?.identity else { return nil }
    var node: FolderNode = destination.root
    for name in path {
      guard let status = try? folders.open(node).status(of: name.path), status.kind == .folder,
        destination.rules.forbidden.allows(name, status, inFolder: identity)
      else { return nil }
      (node, identity) = (FolderNode(parent: node, name: name), status.identity)
    }
    return (node, identity)
  }

  private func isInTop(_ path: [Name]) -> Bool { (0...path.count).contains { tops.contains(Array(path.prefix($0))) } }

  private func oldFile(of path: [Name]) -> LocalCopy? {
    let told = path.indices.reversed().lazy.compactMap { [oldPaths] end in
      oldPaths[Array(path[...end])].map { $0 + path[(end + 1)...] }
    }
    guard let old = told.first, let name = old.last, isInTop(old), let (node, identity) = folder(at: old.dropLast()),
      let status = try? folders.open(node).status(of: name.path), status.kind == .file,
      destination.rules.forbidden.allows(name, status, inFolder: identity)
    else { return nil }
    return LocalCopy(name, in: node, status, of: destination)
  }

  /// A small file is looked for only if its whole folder is new, or it `isLikelyThere`.
  package func candidates(
    for name: Name, in folder: TargetFolder, _ info: FileInfo, isLikelyThere: Bool, noteProgress: () throws -> Void
  ) throws -> [LocalCopy] {
    if !oldPaths.isEmpty, let old = oldFile(of: folder.names + [name]), old.status.size == info.size,
      info.size >= Self.smallest,
      old.status.modified == info.attributes.modified
    {
      return [old]
    }
    let mayBeRenamed = info.size >= Limits.largeFile || isLikelyThere || expectsRenames && folder.isNew
    guard info.size >= Self.smallest, mayBeRenamed || folder.isNew else { return [] }
    guard !begun.isEmpty || !unread.isEmpty else { return [] }
    allowance = min(allowance + Int(info.size / Self.bytesPerLook), 1 << 40)
    if folder.isNew, missesInNewFolders.takeNext() == Self.advance.misses { allowance += Self.advance.looks }
    let (size, modified) = (info.size, info.attributes.modified)
    let key = Self.key(size, modified, name)
    if moved[key] == nil, allowance > 0 { lookFirst(around: folder) }
    while moved[key] == nil, allowance > 0, readOn() { try noteProgress() }
    if let folder = moved[key], let status = try? folders.open(folder).status(of: name.path), status.kind == .file,
      status.size == size, status.modified == modified
    {
      return [LocalCopy(name, in: folder, status, of: destination)]
    }
    return mayBeRenamed ? renamed[Self.key(size, modified, nil)] ?? [] : []
  }

  /// Most things are renamed within their folder.
  private func lookFirst(around folder: TargetFolder) {
    let outer = sequence(first: folder) { $0.parent as? TargetFolder }.first { !$0.isNew }
    guard let outer, let identity = outer.status?.identity, !begun.contains(identity), reading.count < 2,
      isInTop(outer.names)
    else { return }
    begin(outer)
  }

  private func begin(_ node: FolderNode) {
    guard let handle = try? folders.open(node).open(".", .folder(following: false)),
      let identity = try? handle.status().identity, !begun.contains(identity)
    else { return }
    if begun.count < Self.capacity { begun.insert(identity) }
    reading.append((node, handle, identity))
  }

  /// Takes in the next few names. Returns false if there are none. What cannot be read is passed over.
  private func readOn() -> Bool {
    guard let (node, handle, identity) = reading.last else { return unread.popLast().map(begin) != nil }
    let names = (try? handle.nextNames()) ?? []
    if names.isEmpty { reading.removeLast() }
    allowance -= names.count
    for name in names {
      guard let status = try? handle.status(of: name.path),
        destination.rules.forbidden.allows(name, status, inFolder: identity)
      else { continue }
      if status.kind == .folder, unread.count < Self.capacity { unread.append(FolderNode(parent: node, name: name)) }
      guard status.kind == .file, status.size >= Self.smallest else { continue }
      let isLarge = status.size >= Limits.largeFile
      if moved.count < Self.capacity * (isLarge ? 3 : 2) / 2 {
        moved[Self.key(status.size, status.modified, name)] = node
      }
      if renamedCount < Self.capacity / (isLarge ? 4 : 16), case let key = Self.key(status.size, status.modified, nil),
        renamed[key]?.count ?? 0 < (isLarge ? Self.mostAlike.large : Self.mostAlike.small)
      {
        renamed[key, default: []].append(LocalCopy(name, in: node, status, of: destination))
        renamedCount += 1
      }
    }
    return true
  }

  private static func key(_ size: UInt64, _ modified: Timestamp, _ name: Name?) -> Int {
    var hasher = Hasher()
    hasher.combine(size)
    hasher.combine(modified)
    hasher.combine(name.map(SourceListing.hash))
    return hasher.finalize()
  }
}
