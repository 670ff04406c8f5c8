import FoundationEssentials
import P2PSystem
import PeerTransfer

/// What `--watch` shows of one peer: a row that says whether it is in step, and a line for each round that does something.
final class WatchReport: Sendable {
  let report: TransferReport
  private let console: Console
  private let trouble = Locked<String?>(nil)
  private let status = Locked("connecting…")

  private var peer: String { printable(report.peer.utf8) }

  init(_ report: TransferReport, console: Console) { (self.report, self.console) = (report, console) }

  @Sendable func show(_ event: WatchEvent) {
    switch event {
    case .round(let summary):
      report.add(round: summary)
    case .synced(let until):
      let (seconds, fraction) = until.timeIntervalSince1970.wholeAndFraction
      let time = Timestamp(seconds: seconds, nanoseconds: UInt32(fraction * 1e9))
      if console.style.writesJSON { console.list(Event("synced", peer: report.peer, [:]).line(at: time)) }
    case .inStep:
      if trouble.withLock({ $0.take() }) != nil { console.say("\(peer): in step again", at: .quiet) }
      status.value = "in step"
    case .waiting(let count):
      status.value = "\(Format.count(count, "change")) waiting"
    case .stuck(let error):
      return show(Failure(error))
    case .polling(let reason):
      console.report(Failure(.limit, "some folders are polled, so their changes take longer, since \(reason)"))
    @unknown default: break
    }
    report.showStatus(status.value)
  }

  /// The same trouble is told once.
  func show(_ failure: Failure) {
    status.value = "not in step: \(failure.message)"
    if trouble.withLock({ exchange(&$0, with: failure.message) }) != failure.message {
      console.report(
        Failure(exitCode: failure.exitCode, code: failure.code, message: status.value, hint: failure.hint),
        peer: report.peer)
    }
    report.showStatus(status.value)
  }
}

extension Double {
  fileprivate var wholeAndFraction: (Int64, Double) { (Int64(rounded(.down)), self - rounded(.down)) }
}
