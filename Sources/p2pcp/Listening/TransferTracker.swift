import P2PSystem
import P2PWeb
import PeerTransfer

/// Sees a listener's transfers through, in either direction: their turns under `--once`, and the exit code.
final class TransferTracker: Sendable {
  let console: Console
  let board = TransferBoard()
  /// Only with `--once`.
  private let single: SingleTransfer?
  private let interruption = Locked<ExitCode?>(nil)

  init(_ arguments: Arguments, timeout: Duration, console: Console) {
    self.console = console
    let canResume = !arguments.has(.stdout)
    single = arguments.has(.once) || !canResume ? SingleTransfer(rerunsWithin: canResume ? timeout : nil) : nil
  }

  var exitCode: ExitCode { interruption.value ?? (try? single?.outcome.result?.get()) ?? .success }

  /// Without `--once`, only cancellation ends this.
  func waitUntilDone() async throws { _ = try await (single?.outcome ?? Promise()).value }

  /// Runs one transfer and reports its end. `after` gets its exit code before that can end the listener.
  func attend(
    _ client: any Client, as role: TransferReport.Role, into folder: BytePath? = nil, takesTurn: Bool = true,
    fetch: Fetch? = nil,
    _ transfer: @escaping @Sendable (TransferReport) async throws -> Void,
    after: (ExitCode, TransferGlance) async -> Void = { _, _ in }
  ) async throws {
    let report = TransferReport(
      role, peer: client.name, isOneOfMany: single == nil, origin: client.origin, console: console)
    board.add(report, into: folder)
    let turns = takesTurn ? single : nil
    @Sendable func run() async throws {
      guard let turns else { return try await transfer(report) }
      let cameToNothing: @Sendable () -> Bool = { fetch?.cameToNothing ?? client.cameToNothing }
      try await turns.admit(client, report, cameToNothing: cameToNothing) { try await transfer(report) }
    }
    let outcome = await Result {
      try await promptly {
        if let session = client as? PeerSession { try await report.following(session, run) } else { try await run() }
      }
    }
    var failure: Failure?
    if case .failure(let error) = outcome { failure = Failure(error) }
    if failure?.isInterruption == true {
      interruption.value = failure?.exitCode
      if report.canResume { failure?.hint = "What has arrived is kept, and running both commands again resumes." }
    }
    let code = report.finish(failure) { [board] in board.end(report, with: $0) }
    await after(code, report.glance)
    turns?.end(client, with: code)
    try outcome.get()
  }

  /// For `PeerListener.onFetch`. A dry run is not the one transfer of `--once`.
  @Sendable func serve(_ fetch: Fetch) async {
    do {
      try await attend(fetch.session, as: .sharer, takesTurn: !fetch.isDryRun, fetch: fetch) { report in
        do {
          try await report.part(Format.title(fetch.names, of: fetch.count), isDryRun: fetch.isDryRun) {
            try await fetch.serve(onEntry: report.onEntry, progress: report.onProgress)
          }
        } catch let error as PeerError where error.code == .cancelled {
          throw PeerError(.lost, "the download was stopped at the other end", hint: "Run it again there to resume.")
        }
      }
    } catch {
      fetch.decline(reason: Failure(error).message)
    }
  }

  /// A range that does not complete its file is not the one transfer of `--once`.
  func serve(download: WebTransfer) async throws {
    download.waitsForDrop = single != nil && download.subject.isFinal
    try await attend(download, as: .sharer, takesTurn: download.subject.isFinal) { report in
      try await report.part(download.title, isDryRun: false) {
        try await download.accept(onEntry: report.onEntry, progress: report.onProgress)
      }
    }
  }
}

extension Peer {
  var origin: Event.Origin { Event.Origin(address: address, fingerprint: fingerprint) }
}
