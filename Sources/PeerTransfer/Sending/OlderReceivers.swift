import P2PSystem
import P2PWire

extension Proposal {
  /// As it can be made to a receiver with these features. Throws for what that one would not do, or not do safely.
  func suited(to features: Features, patternsNeedSafeguards: Bool) throws -> Proposal {
    var proposal = self
    if run != nil, !features.contains(.rounds) { throw Fault.peerIsTooOld(to: "follow changes") }
    if !features.contains(.backups) {
      if let fault = sync.objectionWithoutBackups { throw fault }
      proposal.sourceKeys = []
    }
    guard !features.contains(.safeguards) else {
      proposal.time = .now
      return proposal
    }
    if kind == .stream, sync.keepsNewer { throw Fault.peerIsTooOld(to: "keep a newer file from a URL or a pipe") }
    if sync.deletes, patternsNeedSafeguards { throw Fault.tooOldForPatterns }
    if !safeguards.leftAlone.isEmpty { throw Fault.tooOldForParts }
    // To such a receiver, any limit says that an empty source is meant.
    if safeguards.allowsEmpty, sync.mostDeletions == nil { proposal.sync.mostDeletions = Int(Limits.number) }
    return proposal
  }
}

extension SyncOptions {
  var objectionWithoutBackups: Fault? {
    aim == .copy ? nil : .peerIsTooOld(to: aim == .verification ? "verify a copy" : "make a snapshot")
  }
}

extension Fault {
  static let tooOldForParts = Fault.peerIsTooOld(to: "keep only a part of an archive")
  static let tooOldForPatterns = Fault.peerIsTooOld(
    to: "read these patterns as rsync does",
    hint: "Upgrade it, or use only patterns without a slash, or that start with ./ for the top of the source.")
}
