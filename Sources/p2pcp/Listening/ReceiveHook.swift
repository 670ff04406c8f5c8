import P2PSystem
import PeerTransfer

/// `--on-receive`. Its runs wait in line, so that none holds up a transfer. What a peer has named reaches the command
/// only through its environment and its input.
final class ReceiveHook: Sendable {
  /// The new paths of one session that the command has not had yet, each with a NUL behind it.
  final class Arrivals: Sendable {
    fileprivate struct Batch {
      var paths = Result<Spool, any Error>.success(Spool())
      var isEmpty = true
      /// Set while a run waits its turn. Later rounds join that run.
      var code: ExitCode?
    }

    fileprivate let batch = Locked(Batch())

    /// The folder, under the receiver's, that they are relative to.
    let snapshot = Locked<BytePath?>(nil)

    var isEmpty: Bool { batch.withLock(\.isEmpty) }

    @Sendable func note(_ entry: EntryReport) {
      guard entry.status == .transferred else { return }
      batch.withLock { batch in
        batch.isEmpty = false
        do { try batch.paths.get().append(entry.path.bytes + [0]) } catch { batch.paths = .failure(error) }
      }
    }
  }

  private let command: BytePath
  private let console: Console
  /// Of the process, so that the line holds across a reload.
  private static let latest = Locked<Task<Void, Never>?>(nil)

  init(_ command: BytePath, console: Console) { (self.command, self.console) = (command, console) }

  func run(for arrivals: Arrivals, from peer: String, in folder: BytePath, endingWith code: ExitCode) {
    let folder = arrivals.snapshot.value.map(folder.appending) ?? folder
    let isWaiting = arrivals.batch.withLock { batch in
      defer { if batch.code == nil || code != .success { batch.code = code } }
      return batch.code != nil
    }
    guard !isWaiting else { return }
    Self.latest.withLock { latest in
      latest = Task { [earlier = latest] in
        await earlier?.value
        let batch = arrivals.batch.withLock { exchange(&$0, with: Arrivals.Batch()) }
        let variables = [
          "P2PCP_PEER": BytePath(peer), "P2PCP_DIR": (try? folder.resolved()) ?? folder,
          "P2PCP_EXIT": BytePath("\((batch.code ?? code).rawValue)"),
        ]
        let problem: String
        do {
          guard case let status = try await run(feeding: batch.paths.get(), variables), status != 0 else {
            return
          }
          problem = "has failed with exit code \(status)"
        } catch {
          problem = "cannot be run: \(error)"
        }
        console.report(
          Failure(exitCode: .failed, code: "hook", message: "the command of --on-receive \(problem)"), peer: peer)
      }
    }
  }

  /// Waits for the runs that are due, unless the task is cancelled.
  static func finish() async {
    guard let last = latest.value, !Task.isCancelled else { return }
    _ = try? await promptly(grace: .zero) { await last.value }
  }

  /// Its output goes to standard error, since standard output may be JSON.
  private func run(feeding paths: Spool, _ variables: [String: BytePath]) async throws -> Int32 {
    func start() throws -> ChildProcess {
      let (reading, writing) = try Descriptor.pipe()
      let shell = try ChildProcess(
        ["/bin/sh", "-c", command], input: reading, output: .standardError, variables: variables)
      // A command need not read its input.
      try spawn("hook") { while let run = try? paths.nextRun(), (try? writing.write(run)) != nil {} }
      return shell
    }
    return try await start().status.value
  }
}
