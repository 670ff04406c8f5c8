import P2PSecurity
import P2PSystem
import PeerTransfer

/// The life of the process: one command runs as one task, which a signal cancels.
@main
enum Program {
  static let version = "2.0.0"
  private static let leastAddressSpace = 192 << 20

  static func main() {
    ThisProcess.occupyStandardDescriptors()
    ProcessLimits.adapt()

    let words = (1..<max(1, Int(CommandLine.argc))).compactMap { CommandLine.unsafeArgv[$0] }
      .map { BytePath(cString: $0) }
    Interruption.hold(reloads: words.first == "recv" || words.first == "share")
    let connects: [BytePath] = ["send", "get", "ls", "recv", "share"]
    if words.first.map(connects.contains) == true || words.contains(where: \.isRemotePath) { TLSContext.warmUp() }
    let invocation = Invocation(words)
    let console = Console(invocation.style)
    var code: ExitCode
    do { code = try run(invocation, on: console) } catch { code = console.report(Failure(error)) }
    if code != .success { code = Interruption.exitCode ?? code }
    ThisProcess.exit(console.close(after: code).rawValue)
  }

  private static func run(_ invocation: Invocation, on console: Console) throws -> ExitCode {
    // An allocation that fails cannot be reported, so a limit that a transfer would run into is refused now.
    guard ProcessLimits.addressSpace >= leastAddressSpace else {
      throw Failure(.limit, "the limit on memory (ulimit -v) is below the \(leastAddressSpace.asSize) needed")
    }
    guard ProcessLimits.descriptors >= 10 else { throw SystemError.tooManyOpenFiles }
    let (outcome, lastTick) = (Promise<ExitCode>(), Locked(Instant.now))
    try Interruption.run {
      // Swift's runtime opens descriptors for its first timer, and traps if the transfer has taken the last ones.
      if ProcessLimits.descriptors < 1024 { try? await Task.sleep(for: .milliseconds(1)) }
      Task { while (try? await Task.sleep(for: .seconds(1))) != nil { lastTick.value = Instant.now } }
      outcome.resolve(await Result { try await invocation.run(console) })
    }
    while true {
      if let code = try outcome.wait(until: .now + .seconds(1)) { return code }
      // Swift's runtime waits for ever for a thread that the system refuses, so its tasks and timers are watched.
      if Instant.now - lastTick.value > .milliseconds(2500) { try spawn("probe") {} }
    }
  }
}
