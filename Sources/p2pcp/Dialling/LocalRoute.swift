import P2PSystem
import PeerTransfer

/// A destination on this machine.
struct LocalRoute {
  private(set) var folder: BytePath
  /// Set if the path that was typed is the new name of the one file.
  private(set) var fileName: BytePath?
  let isNew: Bool
  private var receiving: ReceiveOptions

  init(to path: BytePath, _ arguments: Arguments) throws(Failure) {
    try AmbiguousLines(arguments).check(localDestination: path)
    (folder, isNew, receiving) = (path, !path.isFolder, try ReceiveOptions(arguments))
    if let policy = try arguments.conflictPolicy(.remoteConflict) { receiving.onConflict = policy }
  }

  /// As for cp, a path that is no folder is the new name of a single file.
  mutating func takeAsFileName() throws(Failure) {
    guard isNew, folder.bytes.last != .slash, !folder.meansContents, let name = folder.components.last, name != ".."
    else { return }
    try folder.refuseLinkOrDevice()
    (folder, fileName) = (folder.folder, name)
    if receiving.foldersToMake < .max { receiving.foldersToMake = 0 }
  }

  /// Once it is known that the path must be a folder.
  func checkIsNoFile() throws(Failure) {
    guard fileName == nil, isNew, folder.exists else { return }
    throw .usage("\"\(folder)\" is not a folder", hint: "The last operand is the destination.")
  }

  func withSession(options: PeerOptions, _ body: SSHRoute.Body) async throws {
    try await withLocalSession(into: RawPath(path: folder), receiving: receiving, options: options) {
      try await body($0, nil)
    }
  }
}

extension BytePath {
  /// Whether it names a place on this machine where a peer is expected. No peer's name starts so.
  var isLocalPath: Bool { bytes.first == .slash || bytes.first == .dot || self == "~" || bytes.starts(with: "~/".utf8) }
}
