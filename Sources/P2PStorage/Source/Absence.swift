import P2PSystem
import P2PWire

extension FolderCache {
  /// How an entry in `folder` ends that cannot be read. One that has vanished is passed over only if it has really been
  /// deleted from a folder that is still there, and nobody has asked for it by name.
  package func outcome(of failure: SourceFile.ReadFailure, in folder: FolderNode, isNamed: Bool) throws -> Outcome {
    guard case .vanished = failure else { return try failure.outcome }
    guard !isNamed else { return .failed("it vanished at the sender") }
    let fresh = FolderCache(root: root, followsLinks: followsLinks)
    let isCutOff = sequence(first: folder, next: \.parent).contains { !fresh.isInPlace($0) }
    return isCutOff ? .failed("its folder was moved, removed or unmounted at the sender") : try failure.outcome
  }

  private func isInPlace(_ node: FolderNode) -> Bool {
    guard let found = node.found else { return true }
    let isSource = node.localPath != nil
    guard let handle = try? open(node), let now = try? handle.status() else { return !isSource }
    guard now.identity.device == found.device else { return false }
    // Other volumes may renumber a folder that nobody holds open.
    return !isSource || (try? handle.traits().isNative) != true || now.identity == found && now.links > 0
  }
}
