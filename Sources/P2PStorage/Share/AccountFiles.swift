import P2PSystem
import P2PWire

/// All that this account may read, as the kernel finds it: for a reader who has logged in as that account.
package struct AccountFiles: Shares {
  /// Where relative paths start.
  private let base: BytePath
  package let ownPaths: [BytePath]
  package let names: [Name] = []
  package let isConfined = false

  package init(at base: BytePath, hiding ownPaths: [BytePath]) { (self.base, self.ownPaths) = (base, ownPaths) }

  package func start(
    of path: BytePath, taking _: inout ArraySlice<NamePattern>, matchingWildcards _: Bool, _ folders: FolderCache
  ) throws -> [Spot] {
    let start = FolderNode(localPath: path.isAbsolute ? "/" : base)
    guard let status = try? folders.open(start).status() else { throw absence(of: base) }
    return [Spot(names: path.isAbsolute ? ["/"] : [], path: ".", home: start, status: status, filter: Filter())]
  }

  package func absence(of path: BytePath) -> Fault {
    Fault(.source, "\"\(path)\" does not exist there, or cannot be reached", hint: Hint.listShares)
  }
}
