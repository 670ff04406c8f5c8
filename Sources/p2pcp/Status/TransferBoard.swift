import P2PSystem
import PeerTransfer

/// A listener's transfers that are under way, and the last that have ended, as `p2pcp status` shows them.
final class TransferBoard: Sendable {
  private struct State {
    var running: [TransferReport] = []
    var ended: [(sentence: String, event: String)] = []
  }

  private static let mostEnded = 10

  private let state = Locked(State())

  func add(_ report: TransferReport) { state.withLock { $0.running.append(report) } }

  func end(_ report: TransferReport, with code: ExitCode, _ failure: Failure?) {
    let (glance, now) = (report.glance, Timestamp.now)
    var event = glance.event("ended")
    event.add([
      "exit_code": Int(code.rawValue), "error": failure?.message, "files": glance.summary.files,
      "bytes": glance.summary.bytes, "paths": glance.firstPaths.map(\.description),
    ])
    let amount = "\(Format.count(glance.summary.files, "file")), \(Format.size(glance.summary.bytes))"
    let trouble = failure?.message ?? (code == .success ? nil : "some entries failed or were skipped")
    let sentence =
      "\(now.formatted("%b %e %T", isLocal: true))  \(glance.heading)  \(amount)" + (trouble.map { "; " + $0 } ?? "")
    state.withLock { state in
      state.running.removeAll { $0 === report }
      if !glance.isDryRun { state.ended = state.ended.suffix(Self.mostEnded - 1) + [(sentence, event.line(at: now))] }
    }
  }

  func describe(in answer: inout StatusSocket.Answer) {
    let state = state.value
    answer.sentences += ["", state.running.isEmpty ? "Nothing is under way." : "Under way:"]
    for glance in state.running.map(\.glance) {
      let links = glance.link?.interfaces ?? []
      var event = glance.event("transfer")
      event.add(glance.bar)
      event.add(["seconds_left": glance.bar.secondsLeft, "state": glance.phase.rawValue, "links": links])
      answer.events.append(event.line)
      let way = links.isEmpty ? "" : " over " + links.map { printable($0.name.utf8) }.joined(separator: ", ")
      let note = glance.phase == .running ? "" : " (\(glance.phase.rawValue))"
      answer.sentences += ["  \(glance.heading)\(way)\(note)", "  " + glance.bar.row(width: 77, usesColour: false)]
    }
    if !state.ended.isEmpty { answer.sentences += ["", "Ended:"] + state.ended.map { "  " + $0.sentence } }
    answer.events += state.ended.map(\.event)
  }
}

extension TransferGlance {
  /// As in "From alpha: photos".
  fileprivate var heading: String {
    "\(sends ? "To" : "From") \(printable(peer.utf8))\(title.isEmpty ? "" : ": " + title)"
  }

  fileprivate func event(_ name: String) -> Event {
    var event = Event(name, peer: peer, ["direction": sends ? "out" : "in", "title": title])
    event.add(origin)
    return event
  }
}
