import P2PSystem
import P2PWire

/// One folder that a login takes for all there is: relative paths start in it, and absolute ones must lead into it.
package struct ConfinedFolder: Shares {
  private let top: FolderNode
  private let status: FileStatus
  /// The folder's own path, as it was given and without links.
  private let spellings: [[BytePath]]
  /// Where the reader's relative paths start.
  package var base: BytePath = ""
  package let ownPaths: [BytePath]
  package let names: [Name] = []
  package let isConfined = true

  package init(_ path: BytePath, hiding ownPaths: [BytePath]) throws {
    let handle = try LinuxHandle.workingFolder.open(path, .folder(following: true))
    let real = try path.resolved()
    (top, status, self.ownPaths) = (FolderNode(localPath: real, held: handle), try handle.status(), ownPaths)
    spellings = (path.isAbsolute ? [path.components] : []) + [real.components]
  }

  /// What a path names under the folder.
  package func components(of path: BytePath) throws -> [BytePath] {
    let all = path.components
    guard path.isAbsolute else { return all }
    guard let top = spellings.first(where: all.starts) else {
      throw Fault(
        .declined, "\"\(path)\" is outside this key's folder",
        hint: "A relative path starts in that folder: leave out the first slash.")
    }
    return Array(all.dropFirst(top.count))
  }

  package func start(
    of path: BytePath, taking patterns: inout ArraySlice<NamePattern>, matchingWildcards _: Bool, _ folders: FolderCache
  ) throws -> [Spot] {
    guard !folders.hides(nil, status) else { return [] }
    guard path.isAbsolute || base.components.isEmpty else {
      var whole = self
      whole.base = ""
      return try whole.find(base, matchingWildcards: false, through: folders).filter { $0.status.kind == .folder }.map {
        Spot(names: [], path: $0.path, home: $0.home, status: $0.status, filter: $0.filter)
      }
    }
    let spelled = try path.components.dropLast(components(of: path).count)
    patterns.removeFirst(spelled.count)
    return [Spot(names: path.isAbsolute ? ["/"] + spelled : [], path: ".", home: top, status: status, filter: Filter())]
  }

  package func absence(of path: BytePath) -> Fault {
    Fault(.source, "\"\(path)\" does not exist there, or this key may not read it", hint: Hint.listShares)
  }
}
