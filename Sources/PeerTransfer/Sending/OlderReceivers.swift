import P2PSystem
import P2PWire

extension Proposal {
  /// As it can be made to a receiver with these features. Throws for what that one would not do, or not do safely.
  func suited(to features: Features, patternsNeedSafeguards: Bool) throws -> Proposal {
    guard context.isEmpty || features.contains(.offerContexts) else {
      throw Fault(.declined, "the peer's release takes no context with an offer", hint: "Upgrade it.")
    }
    guard mirroring.isPlain || features.contains(.mirroring) else {
      let asked = [mirroring.archives, mirroring.deletes, mirroring.keepsNewer, mirroring.removesSources]
      let wishes = zip(asked, Hint.mirroringWishes).filter(\.0).map(\.1)
      throw Fault(
        .other, "the receiver runs a p2pcp that is too old for \(wishes.joined(separator: " and "))",
        hint: Hint.upgradeOrDrop + wishes.joined(separator: ", ") + ".")
    }
    var proposal = self
    guard !features.contains(.safeguards) else {
      proposal.time = .now
      return proposal
    }
    if kind == .stream, mirroring.keepsNewer { throw Fault.peerIsTooOld(to: "keep a newer file from a URL or a pipe") }
    if mirroring.deletes, patternsNeedSafeguards { throw Fault.tooOldForPatterns }
    // To such a receiver, any limit says that an empty source is meant.
    if safeguards.allowsEmpty, mirroring.mostDeletions == nil { proposal.mirroring.mostDeletions = Int(Limits.number) }
    return proposal
  }
}

extension Fault {
  static let tooOldForPatterns = Fault.peerIsTooOld(
    to: "read these patterns as rsync does",
    hint: "Upgrade it, or use only patterns without a slash, or that start with ./ for the top of the source.")
}
