import P2PSystem
import P2PWire

/// Something that the user named: where it is here, and what it is called there.
package struct Source: Sendable {
  package let path: BytePath
  /// Empty if a folder's contents are sent without the folder.
  package let names: [Name]
  /// It came from a list, and is only looked at when its turn comes.
  let isListed: Bool
  /// Its size, if it was a regular file when it was named.
  package let fileSize: UInt64?
  /// What it was when it was named, by which a second mention is known.
  package let identity: FileIdentity?
  /// For what a peer reads: the folder that `path` starts from, and what the sharer leaves out inside.
  private(set) var home: FolderNode?
  private(set) var filter = Filter()
  private var sharedName: Name?

  /// Checks that it can be read. A link with a slash behind it is followed; the name `.` stands for a folder's contents.
  ///
  /// The errors that it `postpones` are left for the walk to report, so that other sources can still go.
  package init(
    _ typed: BytePath, as name: BytePath?, followsLinks: Bool, from root: any Handle,
    postponing postpones: [SystemError] = []
  ) throws {
    let bare = BytePath(typed.bytes.lastIndex { $0 != .slash }.map { typed.bytes[...$0] } ?? typed.bytes.prefix(1))
    let sendsContents = name?.isEmpty == false && name?.names == []
    let follows = followsLinks || sendsContents
    path = bare != typed && (try? root.status(of: bare))?.kind == .link ? BytePath(bare.bytes + [.slash]) : bare
    isListed = false
    var found: FileStatus?
    do {
      guard let status = try root.status(of: path, following: follows) else { throw SystemError.notFound }
      found = status
      if status.kind == .file || status.kind == .folder { _ = try root.open(path, .read(following: follows)) }
      if sendsContents, status.kind != .folder {
        throw Fault(.invalidArgument, "\"\(path)\" is not a folder, so it cannot be sent as \".\"")
      }
    } catch let error as SystemError {
      guard postpones.contains(error), !sendsContents, bare.components.last.flatMap({ Name($0) }) != nil else {
        throw Fault(
          .source, "the sender cannot read \"\(path)\": \(error)", hint: "Check the path and its permissions.")
      }
    }
    (identity, fileSize) = (found?.identity, found?.kind == .file ? found?.size : nil)
    names = sendsContents ? [] : [try name.map(Name.init(chosen:)) ?? Self.ownName(of: path)]
  }

  init(listed names: [Name]) {
    (path, self.names, isListed, fileSize, identity) = (names.isEmpty ? "." : BytePath(names), names, true, nil, nil)
  }

  init(
    shared path: BytePath, in home: FolderNode, _ status: FileStatus, named sharedName: Name?, as names: [Name],
    filter: Filter, isListed: Bool
  ) {
    self.sharedName = sharedName
    (self.path, self.home, self.names, self.filter, self.isListed) = (path, home, names, filter, isListed)
    (fileSize, identity) = (status.kind == .file ? status.size : nil, status.identity)
  }

  /// As the user would type it here.
  package var wholePath: BytePath { home?.sourcePath(of: path) ?? path }

  /// The name by which patterns know it.
  var ownName: Name? { names.isEmpty ? nil : sharedName ?? path.components.last.flatMap { Name($0) } ?? names.last }

  /// For a list it is that of the folder from which its paths start. Nil on a volume that may renumber its files.
  func lastingIdentity(through folders: FolderCache) -> Checksum? {
    guard let outer = try? folders.open(home ?? FolderNode()).open(isListed ? "." : path.folder, .passage),
      (try? outer.traits().isNative) == true, let identity = isListed ? try? outer.status().identity : identity
    else { return nil }
    return identity.key
  }

  static func ownName(of path: BytePath) throws -> Name {
    func lastName(_ path: BytePath) -> Name? { path.bytes.split(separator: .slash).last.flatMap { Name(BytePath($0)) } }
    guard let name = try lastName(path) ?? lastName(path.resolved()) else {
      throw Fault(.invalidArgument, "\"\(path)\" has no name of its own", hint: Hint.giveName)
    }
    return name
  }
}

extension Name: Comparable {
  /// A name that the user gave to something.
  package init(chosen path: BytePath) throws {
    guard let names = path.names, names.count == 1 else {
      throw Fault(.invalidArgument, "\"\(path)\" cannot be a file's name", hint: Hint.validName)
    }
    self = names[0]
  }

  package static func < (first: Name, second: Name) -> Bool { first.path.precedes(second.path) }
}
