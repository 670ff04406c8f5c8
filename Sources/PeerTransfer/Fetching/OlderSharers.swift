import P2PStorage
import P2PSystem
import P2PWire

/// What a sharer without `Features.safeguards` cannot do safely.
extension ReadRequest {
  /// A login hides nothing, where a share may.
  func objectionToOlderSharer(isLogin: Bool) -> Fault? {
    if Excludes(lines: excludes).needsSafeguards { return .tooOldForPatterns }
    if !safeguards.leftAlone.isEmpty { return .tooOldForParts }
    return sync.deletes && !isLogin
      ? .peerIsTooOld(to: "say what its share hides, which would be deleted here") : nil
  }

  /// Such a sharer sends every folder that a path or a wildcard names, whatever the patterns say.
  func objection(toOlderSharers proposal: Proposal) -> Fault? {
    guard proposal.count > 1, case let patterns = Excludes(lines: excludes), !patterns.isEmpty else { return nil }
    let hasUnseenNames = proposal.count > proposal.names.count
    return hasUnseenNames && sync.deletes || proposal.names.contains { patterns.excludes($0.path, isFolder: true) }
      ? .peerIsTooOld(to: "leave out a folder that a wildcard names") : nil
  }
}
