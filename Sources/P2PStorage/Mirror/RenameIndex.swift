import P2PSystem
import P2PWire

/// A file at the receiver that may be, under another name, the one that is being sent.
package struct LocalCopy: Sendable {
  let name: Name
  let folder: FolderNode
  package let status: FileStatus

  package init(_ name: Name, in folder: FolderNode, _ status: FileStatus) {
    (self.name, self.folder, self.status) = (name, folder, status)
  }

  package func open(in destination: Destination) throws -> any Handle {
    try destination.folders.open(folder).open(name.path, .read(following: false))
  }
}

/// Finds renamed files by size and time, within the folders that are being sent.
///
/// It reads those folders only once a file is missing, and only as far as the missing bytes are worth.
package final class RenameIndex {
  private let destination: Destination
  private let folders: FolderCache
  private var unread: [FolderNode] = []
  private var reading: (node: FolderNode, handle: any Handle, identity: FileIdentity)?
  private var tops: Set<[Name]> = []
  /// By size, time and name: a file in a folder that was renamed.
  private var moved: [Int: FolderNode] = [:]
  /// By size and time alone, which only for large files is worth a comparison.
  private var renamed: [Int: (folder: FolderNode, name: Name)] = [:]
  /// How many more names may be looked at.
  private var allowance = 20_000

  private static let capacity = 1 << 17
  /// Comparing a smaller file takes as many bytes as sending it.
  private static let smallest: UInt64 = 512
  /// What crosses a fast link in the time of one look.
  private static let bytesPerLook: UInt64 = 512

  package init(in destination: Destination) {
    (self.destination, folders) = (destination, FolderCache(root: destination.folders.root))
  }

  /// A folder that is being sent, by its path.
  package func add(top path: [Name]) {
    guard tops.count < 1024, tops.insert(path).inserted else { return }
    var (node, identity): (FolderNode, FileIdentity?) = (destination.root, destination.root.status?.identity)
    for name in path {
      guard let outer = identity, let status = try? folders.open(node).status(of: name.path), status.kind == .folder,
        destination.rules.forbidden.allows(name, status, inFolder: outer)
      else { return }
      (node, identity) = (FolderNode(parent: node, name: name), status.identity)
    }
    unread.append(node)
  }

  /// A small file is looked for only if its whole folder is new.
  package func candidate(for name: Name, _ info: FileInfo, inNewFolder: Bool, noteProgress: () throws -> Void) throws
    -> LocalCopy?
  {
    let isLarge = info.size >= Limits.largeFile
    guard isLarge || inNewFolder && info.size >= Self.smallest else { return nil }
    allowance = isLarge ? max(allowance, 1 << 40) : allowance + Int(info.size / Self.bytesPerLook)
    guard reading != nil || !unread.isEmpty || !moved.isEmpty else { return nil }
    let (size, modified) = (info.size, info.attributes.modified)
    let key = Self.key(size, modified, name)
    while moved[key] == nil, allowance > 0, readOn() { try noteProgress() }
    let found = moved[key].map { ($0, name) } ?? (isLarge ? renamed[Self.key(size, modified, nil)] : nil)
    guard let (folder, name) = found, let status = try? folders.open(folder).status(of: name.path),
      status.kind == .file, status.size == size, status.modified == modified
    else { return nil }
    return LocalCopy(name, in: folder, status)
  }

  /// Takes in the next few names. Returns false if there are none. What cannot be read is passed over.
  private func readOn() -> Bool {
    guard let (node, handle, identity) = reading else {
      guard let node = unread.popLast() else { return false }
      let handle = try? folders.open(node).open(".", .folder(following: false))
      reading = try? handle.map { (node, $0, try $0.status().identity) }
      return true
    }
    let names = (try? handle.nextNames()) ?? []
    if names.isEmpty { reading = nil }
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
      if isLarge, renamed.count < Self.capacity / 2 {
        renamed[Self.key(status.size, status.modified, nil)] = (node, name)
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
