import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire

extension ReceiveOptions {
  /// Nil unless the transfer is to be a snapshot. Throws if the sender asks for more than it may.
  func snapshotTerms(for proposal: Proposal, isFetch: Bool) throws -> NewSnapshot.Terms? {
    var terms = NewSnapshot.Terms()
    switch proposal.sync.aim {
    case .verification: return nil
    case .copy: if snapshots == nil { return nil }
    case .snapshot(let rules):
      if rules != nil, snapshots != nil, !isFetch {
        throw Fault(.declined, "the receiver decides by itself which snapshots it keeps")
      }
      if rules != nil, !allowsDeleting {
        throw Fault(.declined, "the receiver does not let senders remove snapshots", hint: Hint.allowDeleting)
      }
      terms.keepRules = rules
    }
    if proposal.run != nil {
      throw Fault(.declined, "the receiver makes snapshots, which cannot be combined with watching")
    }
    if proposal.sync.removesSources {
      throw Fault(.declined, "a snapshot counts only once all of it has arrived, so no source can be removed before")
    }
    if var own = snapshots?.keepRules, !isFetch {
      // However many snapshots a sender makes today, they take only today's place.
      own.daily = max(own.daily, own.last, 2)
      terms.keepRules = own
    }
    (terms.way, terms.names, terms.allowsEmpty) = (proposal.folder, proposal.names, proposal.safeguards.allowsEmpty)
    // An older sender tells only the names.
    let tops = proposal.names.isEmpty ? ["."] : proposal.names.map(\.path)
    terms.sourceKeys = proposal.sourceKeys.isEmpty ? tops.map { Checksum(of: Array($0.bytes)) } : proposal.sourceKeys
    return terms
  }
}
