import P2PSession
import P2PSystem
import PeerTransfer

extension TransferSummary {
  /// As in "Sent 1,204 files (2.1 GiB) to beta in 19 s, 113 MiB/s. Limited by the network."
  func sentence(_ role: TransferReport.Role, peer: String, isDryRun: Bool) -> String {
    // A chunk may cross twice, or belong to a file that fails.
    let carried = isDryRun ? bytes : min(carriedBytes, bytes)
    let (part, whole) = (carried.asSize, bytes.asSize)
    let amount = "\(Format.count(files, "file")) (\(part == whole ? whole : "\(part) of \(whole)"))"
    let what =
      (files == 0 && bytes == 0 ? "nothing" : amount) + (role.sends ? " to " : " from ") + peer
      + (snapshot.map { " for the snapshot \($0)" } ?? "")
    let older = snapshot == nil ? "" : deleted == 1 ? "older snapshot " : "older snapshots "
    let others = [
      (unchanged, "unchanged"), (backedUp, "backed up"), (deleted, older + (isDryRun ? "to delete" : "deleted")),
      (removed, (isDryRun ? "to remove" : "removed") + (role.sends ? " here" : " there")), (skipped, "skipped"),
      (failed, "failed"),
    ]
    .filter { $0.0 > 0 }.map { "\(Format.count($0)) \($1)" }
    let rest = others.isEmpty ? "." : "; \(others.joined(separator: ", "))."
    guard !isDryRun else { return "Dry run: would \(role.sends ? "send" : "receive") \(what)\(rest)" }

    let seconds = duration / .seconds(1)
    var text = "\(role.sends ? "Sent" : "Received") \(what) in \(Format.duration(duration))"
    if files == 0, deleted == 0, isComplete, unchanged > 0, snapshot == nil {
      text = "Already up to date \(role.sends ? "at" : "with") \(peer)"
    }
    // The rate of a few bytes says nothing of the link.
    if carried >= 1 << 20, seconds > 0 { text += ", " + Format.rate(Double(carried) / seconds) }
    text += rest
    if resumedBytes > 0 { text += " Resumed with \(resumedBytes.asSize) already there." }
    if reusedBytes > 0 { text += " Found \(reusedBytes.asSize) there under other names." }
    if forwardedBytes > 0 { text += " \(min(forwardedBytes, bytes).asSize) came through other receivers." }
    if let limitedBy { text += " Limited by \(limitedBy.phrase)." }
    if !keptTimes { text += " The receiver's file system refused to set modification times." }
    if let losses = losses(among: notKept) { text += " " + losses }
    return isDurable ? text : text + " Not flushed to disk."
  }

  /// As in "Compared with beta: 1,204 the same, 2 differences."
  func verdict(peer: String) -> String {
    let others = [(skipped, "skipped"), (failed, "failed")].filter { $0.0 > 0 }.map { ", \(Format.count($0)) \($1)" }
    let found = differences == 0 ? "no difference" : Format.count(differences, "difference")
    return "Compared with \(peer): \(Format.count(unchanged, "file")) the same, \(found)\(others.joined())."
  }

  /// What is said even with `-q`. That an ordinary user keeps no owners would be news every night.
  var graveLosses: String? { losses(among: notKept.filter { !["owners", "groups", "wider_modes"].contains($0) }) }

  private func losses(among kinds: [String]) -> String? {
    kinds.isEmpty ? nil : "Not kept: \(kinds.map { Self.words[$0] ?? $0 }.joined(separator: ", "))."
  }

  private static let words = [
    "setuid_bits": "setuid and setgid bits", "acls": "ACLs", "xattrs": "extended attributes",
    "hard_links": "hard links", "wider_modes": "permissions wider than the old file's or the umask (-p copies them)",
    "special_files": "special files", "folder_modes": "wider permissions for existing folders",
  ]
}

extension LinkReport {
  /// Which way the data has taken, if there was a choice. It starts with a space.
  var remark: String { (wayRemark ?? "") + (linksRemark ?? "") }

  private var wayRemark: String? {
    if let reasonForRelay { return " Through the relay, because \(reasonForRelay.phrase)." }
    return relayedBytes == 0 ? nil : " Direct, after \(relayedBytes.asSize) through the relay."
  }

  /// As in " Links: eth0 1.9 GiB, wlan0 210 MiB." Nil for a single one.
  private var linksRemark: String? {
    guard streams > 0, case let used = interfaces, used.count > 1 else { return nil }
    return " Links: \(used.map { "\(printable($0.name.utf8)) \($0.bytes.asSize)" }.joined(separator: ", "))."
  }
}

extension RelayReason {
  fileprivate var phrase: String {
    switch self {
    case .notTried: "the other machine had not yet tried a direct connection"
    case .searching: "no direct connection was made in time"
    case .notWanted: "--no-direct was given"
    case .proxy: "this machine goes through a proxy"
    case .bound: "this machine has no address to offer"
    case .peerDeclines: "the other machine goes through a proxy, or has no address to offer"
    case .blocked: "routers or firewalls block a direct connection"
    case .directLost: "the direct connection was lost"
    }
  }
}

extension Bottleneck {
  fileprivate var phrase: String {
    switch self {
    case .network: "the network"
    case .source: "the source"
    case .destination: "the destination"
    case .senderCPU: "the sender's CPU"
    case .receiverCPU: "the receiver's CPU"
    case .rateLimit: "the rate limit"
    }
  }
}
