import P2PSystem
import PeerTransfer

/// A listener's transfers that are under way, and the last that have ended, as `p2pcp status` shows them.
final class TransferBoard: Sendable {
  private struct Running {
    let report: TransferReport
    let folder: BytePath?
  }

  private struct Ended {
    let glance: TransferGlance
    let folder: BytePath?
    let failure: Failure?
    let time = Timestamp.now
  }

  private static let mostEnded = 10

  private let state = Locked<(running: [Running], ended: [Ended])>(([], []))

  func add(_ report: TransferReport, into folder: BytePath?) {
    state.withLock { $0.running.append(Running(report: report, folder: folder)) }
  }

  func end(_ report: TransferReport, with failure: Failure?) {
    let glance = report.glance
    state.withLock { state in
      guard let index = state.running.firstIndex(where: { $0.report === report }) else { return }
      let ended = Ended(glance: glance, folder: state.running.remove(at: index).folder, failure: failure)
      if !glance.isDryRun { state.ended = state.ended.suffix(Self.mostEnded - 1) + [ended] }
    }
  }

  /// The sentences name a transfer's folder only if it is not the usual one.
  func describe(in answer: inout StatusSocket.Answer, usualFolder: BytePath?) {
    let (running, ended) = state.value
    answer.sentences += ["", running.isEmpty ? "No transfer is running." : "Running:"]
    for transfer in running {
      let glance = transfer.report.glance
      let links = glance.link?.interfaces ?? []
      var event = glance.event("transfer", into: transfer.folder)
      event.add(glance.bar)
      event.add(["seconds_left": glance.bar.secondsLeft, "state": glance.phase.rawValue, "links": links])
      answer.events.append(event.line)
      let heading = glance.heading(into: transfer.folder == usualFolder ? nil : transfer.folder)
      let way = links.isEmpty ? "" : " over " + links.map { printable($0.name.utf8) }.joined(separator: ", ")
      let note = glance.phase == .running ? "" : " (\(glance.phase.rawValue))"
      answer.sentences += ["  " + heading + way + note, "  " + glance.bar.row(width: 77, usesColour: false)]
    }
    if !ended.isEmpty { answer.sentences += ["", "Ended:"] }
    for transfer in ended {
      let (glance, summary) = (transfer.glance, transfer.glance.summary)
      var event = glance.event("ended", into: transfer.folder)
      event.add([
        "exit_code": Int((transfer.failure?.exitCode ?? .success).rawValue), "error": transfer.failure?.message,
        "files": summary.files,
        "bytes": summary.bytes, "paths": glance.firstPaths.map(\.description),
      ])
      answer.events.append(event.line(at: transfer.time))
      let heading = glance.heading(into: transfer.folder == usualFolder ? nil : transfer.folder)
      let amount = "\(Format.count(summary.files, "file")), \(summary.bytes.asSize)"
      let trouble = transfer.failure.map { "; " + $0.message } ?? ""
      answer.sentences.append(
        "  \(transfer.time.formatted("%b %e %T", isLocal: true))  \(heading)  \(amount)\(trouble)")
    }
  }
}

extension TransferGlance {
  /// As in "From alpha: photos".
  fileprivate func heading(into folder: BytePath?) -> String {
    "\(sends ? "To" : "From") \(printable(peer.utf8))\(title.isEmpty ? "" : ": " + title)"
      + (folder.map { " into \($0)" } ?? "")
  }

  fileprivate func event(_ name: String, into folder: BytePath?) -> Event {
    var event = Event(
      name, peer: peer, ["direction": sends ? "out" : "in", "title": title, "folder": folder?.description])
    event.add(origin)
    return event
  }
}
