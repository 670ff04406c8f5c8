import P2PSecurity
import P2PSystem
import PeerTransfer

/// `p2pcp status`.
enum ShowStatus {
  static func run(_: Arguments, _ console: Console) async throws -> ExitCode {
    let home = try Home(path: nil)
    let found = try await within(StatusSocket.patience + .seconds(1)) {
      try await offload("status") {
        let deadline = Instant.now + StatusSocket.patience
        return StatusSocket.connect(in: home).map { StatusSocket.receive(from: $0, by: deadline) }
      }
    }
    guard let found else { throw Failure(.lost, "the disk of \(home.path) does not answer") }
    guard !found.isEmpty else {
      let hint = Accounts.user != 0 && SystemService.hasRun ? " For the system service, use sudo." : ""
      throw Failure(.notFound, "no receiver or share is running", hint: "Start one with `p2pcp recv`." + hint)
    }
    let answers = found.compactMap { $0 }.sorted { $0.sentences.lexicographicallyPrecedes($1.sentences) }
    let lines =
      console.style.writesJSON ? answers.flatMap(\.events) : Array(answers.map(\.sentences).joined(separator: [""]))
    lines.forEach(console.list)
    guard answers.count == found.count else {
      throw Failure(
        .lost, "a running receiver or share does not answer", hint: "Has it been stopped with Ctrl-Z? `fg` resumes it.")
    }
    return .success
  }
}
