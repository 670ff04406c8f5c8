import P2PSystem
import PeerTransfer

/// A `TransferReport` at one moment.
struct TransferGlance {
  enum Phase: String {
    case waiting, running, reconnecting
    /// Between the rounds of a sender that follows changes.
    case watching
  }

  let peer: String
  let origin: Event.Origin?
  let sends: Bool
  let title: String
  let phase: Phase
  let isDryRun: Bool
  /// Over all its parts, and without a title.
  let bar: ProgressBar
  let summary: TransferSummary
  let link: LinkReport?
  /// Of the files that have arrived here.
  let firstPaths: [RawPath]

  /// As in "a, b, c and 12 more". Nil if nothing has arrived.
  var arrivals: String? { firstPaths.isEmpty ? nil : Format.title(firstPaths, of: summary.files) }
}
