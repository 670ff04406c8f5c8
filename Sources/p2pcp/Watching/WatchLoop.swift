import P2PSystem
import PeerTransfer

/// `--watch` for one peer: dials it again and again, until a signal or a refusal.
struct WatchLoop {
  let follower: Follower
  let route: NamedPeer
  let caller: Caller
  let title: String
  let resources: @Sendable (SSHSetup.Reply?) -> [Resource]

  /// For the last walk after a signal.
  private static let patience = Duration.seconds(10)

  func run(_ report: TransferReport) async -> ExitCode {
    let dialling = Task { await dial(report) }
    return await withTaskCancellationHandler {
      await dialling.value
    } onCancel: {
      guard follower.isPolling, follower.isInStep else { return dialling.cancel() }
      Interruption.grace.value = Self.patience + .seconds(1)
      Task {
        await follower.catchUp(until: .now + Self.patience)
        dialling.cancel()
      }
    }
  }

  private func dial(_ report: TransferReport) async -> ExitCode {
    let (shown, pause) = (WatchReport(report, console: caller.console), Locked(Duration.zero))
    while !Task.isCancelled {
      do {
        try await promptly {
          try await follow(report) { event in
            if case .round = event { pause.value = .zero }
            shown.show(event)
          }
        }
      } catch {
        let failure = Failure(error)
        guard !failure.isInterruption else { break }
        guard mayPass(failure) else { return report.finish(failure) }
        shown.show(failure)
      }
      pause.value = min(max(pause.value * 2, .milliseconds(100)), .seconds(route.ssh == nil ? 2 : 5))
      try? await Task.sleep(for: pause.value)
    }
    guard !follower.isInStep else { return report.finish(nil) }
    var failure = Failure(CancellationError())
    failure.hint = "Some changes have not arrived. Run the same command again to send them."
    return report.finish(failure)
  }

  private func follow(_ report: TransferReport, onEvent: @escaping @Sendable (WatchEvent) -> Void) async throws {
    try await caller.withSession(on: route, whileSlow: { report.showStatus("connecting…") }) { session, reply in
      try await report.following(session) {
        try await report.part(title, isDryRun: false) {
          do {
            try await follower.follow(
              resources(reply), to: session, under: reply?.folderUnderTop.flatMap(BytePath.init(hex:)) ?? "",
              onEntry: report.onEntry, progress: report.onProgress, onEvent: onEvent)
          } catch  where Task.isCancelled && follower.isInStep {
            // The peer gets a plain goodbye.
          }
          return TransferSummary()
        }
      }
    }
  }

  /// A mistake in the line and a refusal last until somebody acts. So does most that goes wrong at the first try.
  private func mayPass(_ failure: Failure) -> Bool {
    failure.exitCode == .lost || follower.hasBegun && failure.exitCode == .failed
  }
}
