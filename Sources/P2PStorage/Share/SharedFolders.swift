import P2PSystem
import P2PWire

/// The files and folders that have been named for sharing. The links on the way to each are followed once, at the start.
/// Each request finds it anew, and all in it, a name at a time and through no link.
package struct SharedFolders: Shares {
  private struct Share {
    let name: Name
    /// Absolute, and without a link.
    let path: BytePath
    let isFolder: Bool
  }

  private var shares: [Share] = []
  private let excludes: Excludes
  package let ownPaths: [BytePath]
  package let isConfined = true

  package init(_ paths: [BytePath], excludes: Excludes, hiding ownPaths: [BytePath]) throws {
    (self.ownPaths, self.excludes) = (ownPaths, excludes)
    let folders = makeFolderCache(followsLinks: false)
    for path in paths {
      do {
        let real = try path.resolved()
        guard let status = try folders.root.status(of: real), status.kind != .special else {
          throw Fault(.invalidArgument, "\"\(path)\" is not a file or folder, and cannot be shared")
        }
        let way = real.components.reduce(into: [BytePath("/")]) { $0.append($0[$0.count - 1].appending($1)) }
        guard try !way.compactMap({ try folders.root.status(of: $0) }).contains(where: { folders.hides(nil, $0) })
        else {
          throw Fault(.invalidArgument, "\"\(path)\" is part of the configuration or the key, which are never shared")
        }
        _ = try folders.root.open(real, .read(following: false))
        let name = try Source.ownName(of: path)
        if let other = shares.first(where: { $0.name == name }) {
          if other.path == real { continue }
          throw Fault(
            .invalidArgument, "two shares are named \"\(name)\"", hint: "Share one through a link of another name.")
        }
        shares.append(Share(name: name, path: real, isFolder: status.kind == .folder))
      } catch let error as SystemError {
        throw Fault(.source, "cannot share \"\(path)\": \(error)", hint: "Check the path and its permissions.")
      }
    }
    // As for a sender's sources.
    let included = shares.filter { !excludes.excludes($0.name.path, isFolder: $0.isFolder) }
    shares = included.isEmpty ? shares.filter(\.isFolder) : included
  }

  package var names: [Name] { shares.map(\.name) }

  package func start(
    of path: BytePath, taking patterns: inout ArraySlice<NamePattern>, matchingWildcards: Bool, _ folders: FolderCache
  ) -> [Spot] {
    let first = patterns.popFirst()
    let exact = shares.filter { $0.name.path == first?.text }
    let matching = exact.isEmpty && matchingWildcards ? shares.filter { first?.matches($0.name) != false } : exact
    return path.isAbsolute ? [] : matching.compactMap { try? open($0, folders) }
  }

  private func open(_ share: Share, _ folders: FolderCache) throws -> Spot {
    let (folder, inner) = share.isFolder ? (share.path, ".") : (share.path.folder, share.path.components.last ?? ".")
    let handle = try folder.components.reduce(folders.root.open("/", .passage)) { outer, name in
      let (status, next) = (try outer.status(of: name), try outer.open(name, .passage))
      guard let status, status.kind == .folder, try next.status().identity == status.identity,
        !folders.hides(nil, status)
      else { throw SystemError.notFound }
      return next
    }
    guard let status = try handle.status(of: inner), !folders.hides(nil, status) else { throw SystemError.notFound }
    return Spot(
      names: [share.name.path], path: inner, home: FolderNode(localPath: folder, held: handle), status: status,
      filter: Filter().adding(excludes, from: .sharer, underSource: share.name.path))
  }

  /// The same words for all that a reader cannot have, so that they show nothing of what is hidden.
  package func absence(of path: BytePath) -> Fault {
    Fault(.source, "nothing is shared as \"\(path)\"", hint: Hint.listShares)
  }
}
