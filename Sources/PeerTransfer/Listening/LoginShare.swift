import P2PStorage
import P2PSystem
import P2PWire

/// What a reader may have who has logged in, and so needs no share.
package struct LoginShare: Sendable {
  /// Where relative paths start.
  private let base: BytePath
  /// Without this, it reads all that the account can.
  package var confinement: ConfinedFolder?
  /// For a reader who is not the one that has logged in: the one fetch that it may make.
  package var only: (paths: [BytePath], name: BytePath?, options: SendOptions)?

  package init(at base: BytePath) { self.base = base }

  func open(hiding ownPaths: [BytePath]) -> any Shares {
    guard var folder = confinement else { return AccountFiles(at: base, hiding: ownPaths) }
    folder.base = base
    return folder
  }

  /// Whether the one path of `only` is a file or a link. The reader cannot list it to find out. It looks at the disk.
  package func namesOneFile(hiding options: PeerOptions) -> Bool {
    guard let paths = only?.paths, paths.count == 1 else { return false }
    return (try? open(hiding: options.ownPaths).plan(exactly: paths[0], listing: true).isFolder) == false
  }

  func check(_ request: ReadRequest) throws {
    // A repository's settings can lead git to any file.
    if confinement != nil, request.walk.readsIgnoreFiles {
      throw Fault(.declined, "this key may not have git asked what to leave out")
    }
    guard let (paths, name, options) = only else { return }
    // A file may get another name. A folder that stands for its contents is followed if it is a link.
    let isAgreed =
      request.kind == .fetch && request.paths == paths && request.walk == options.walk
      && request.sync.removesSources == options.removesSources
      && request.excludes == options.patternLines && request.safeguards == options.safeguards
      && (request.name?.names == []) == (name?.names == [])
    guard isAgreed else { throw Fault(.declined, "that is not what this copy is about") }
  }
}
