import P2PSystem
import PeerTransfer

/// The events about a transfer. Scripts depend on these names.
extension Event {
  init(_ entry: EntryReport, peer: String, isSender: Bool) {
    self.init("entry", peer: peer, [:])
    add(path: entry.path.bytes)
    add(["size": entry.size, "status": entry.status.rawValue, "reason": entry.reason])
    if let backup = entry.backup { add(path: backup.bytes, as: "backup") }
    guard isSender else { return }
    if let source = entry.source { add(path: source.bytes, as: "source") } else { add(["source": String?.none]) }
    add(["grew": entry.grew])
  }

  init(_ difference: EntryReport.Difference, of entry: EntryReport, peer: String) {
    self.init("difference", peer: peer, [:])
    add(path: entry.path.bytes)
    add(["kind": difference.rawValue, "reason": entry.reason])
  }

  init(progress: ProgressBar, peer: String) {
    self.init("progress", peer: peer, [:])
    add(progress)
  }

  mutating func add(_ progress: ProgressBar) {
    add([
      "bytes": progress.bytes, "total_bytes": progress.totalBytes, "files": progress.files,
      "total_files": progress.totalFiles, "bytes_per_second": Int(saturating: progress.bytesPerSecond),
    ])
  }

  init(_ summary: TransferSummary, code: ExitCode, error: String?, link: LinkReport?, peer: String) {
    self.init(
      "summary", peer: peer,
      [
        "exit_code": Int(code.rawValue), "durable": summary.isDurable, "files": summary.files,
        "unchanged": summary.unchanged, "backed_up": summary.backedUp, "skipped": summary.skipped,
        "failed": summary.failed, "bytes": summary.bytes, "resumed_bytes": summary.resumedBytes,
        "wire_bytes": link.map { $0.bytesSent + $0.bytesReceived } ?? 0, "seconds": summary.duration / .seconds(1),
        "streams": link?.streams ?? 0, "rtt_ms": link.map { $0.roundTrip / .milliseconds(1) },
        "limited_by": summary.limitedBy?.rawValue, "error": error, "deleted": summary.deleted,
        "removed": summary.removed, "forwarded_bytes": summary.forwardedBytes, "reused_bytes": summary.reusedBytes,
        "not_kept": summary.notKept, "links": link?.interfaces ?? [], "snapshot": summary.snapshot?.description,
        "differences": summary.differences, "relayed_bytes": link?.relayedBytes ?? 0,
      ])
  }
}

extension LinkReport.Interface: JSONValue {
  var json: String { #"{"interface":\#(name.json),"wire_bytes":\#(bytes)}"# }
}
