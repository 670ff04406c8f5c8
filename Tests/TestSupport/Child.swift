import Glibc
import P2PSystem

/// A program that a test started. It is killed, with its process group, when the last reference goes.
package final class Child: Sendable {
  package struct Outcome: Sendable, CustomStringConvertible {
    /// The exit code, or the negated number of the signal that killed it.
    package let status: Int32
    package let outputBytes: [UInt8]
    package let errors: String

    package var output: String { String(decoding: outputBytes, as: UTF8.self) }
    package var description: String {
      "status \(status)\noutput: \(output.suffix(2000))\nerrors: \(errors.suffix(4000))"
    }
  }

  private typealias Launched = (id: pid_t, pipes: [Int32: Descriptor])

  package let id: pid_t
  private let name: String
  private let input: Locked<Descriptor?>
  private let outputSoFar: Collector
  private let errorsSoFar: Collector
  private let exit: Locked<Int32?>

  init(_ command: Command) async throws {
    let exit = Locked<Int32?>(nil)
    let (id, pipes): Launched = try await withCheckedThrowingContinuation { started in
      // Handed over and dropped, since a descriptor that the thread kept would hold its pipe open.
      let errand = Locked<Command?>(command)
      do {
        try spawn("child") {
          if let id = Self.launch(errand, telling: started) { exit.value = Self.waitForExit(of: id) }
        }
      } catch {
        started.resume(throwing: error)
      }
    }
    self.id = id
    self.exit = exit
    name = command.description
    input = Locked(pipes[0])
    outputSoFar = try Collector(pipes[1])
    errorsSoFar = try Collector(pipes[2])
  }

  deinit {
    kill()
    Cleanup.start { [id] in _ = try? systemCall { waitpid(id, nil, 0) } }
  }

  package var isRunning: Bool { exit.value == nil }
  package var output: String { String(decoding: outputSoFar.bytes.value, as: UTF8.self) }
  package var errors: String { String(decoding: errorsSoFar.bytes.value, as: UTF8.self) }

  /// Signals the program alone.
  package func signal(_ number: Int32) { Glibc.kill(id, number) }

  /// Kills the program and what it started.
  package func kill() { Glibc.kill(-id, SIGKILL) }

  /// Writes to a command whose `input` is `.pipe`.
  package func write(_ bytes: [UInt8]) async throws {
    guard let pipe = input.value else { throw TestFailure("`\(name)` has no open input") }
    try await offload("input") { try bytes.withUnsafeBytes { try pipe.write($0) } }
  }

  package func write(_ text: String) async throws { try await write(Array(text.utf8)) }
  package func closeInput() { input.value = nil }

  /// Waits for the program's end, and for the end of its output.
  @discardableResult
  package func finish(within time: Duration = patience) async throws -> Outcome {
    try await eventually("the end of \(report)", within: time) { outcome }
  }

  /// Waits for a whole line of standard output that holds `text`, and returns the first.
  @discardableResult
  package func waitForLine(containing text: String, within time: Duration = patience) async throws -> String {
    try await wait(for: text, within: time) {
      output.split(separator: "\n", omittingEmptySubsequences: false).dropLast().first { $0.contains(text) }
        .map(String.init)
    }
  }

  /// Waits for `text` on standard error, where a prompt has no line end.
  package func waitForErrors(containing text: String, within time: Duration = patience) async throws {
    try await wait(for: text, within: time) { errors.contains(text) ? () : nil }
  }

  private func wait<Found>(for text: String, within time: Duration, _ look: () -> Found?) async throws -> Found {
    try await eventually("\"\(text)\" from \(report)", within: time) {
      let isOver = outcome != nil
      let found = look()
      if found == nil, isOver { throw TestFailure("no \"\(text)\" came before the end of \(report)") }
      return found
    }
  }

  private var outcome: Outcome? {
    guard let status = exit.value, outputSoFar.isComplete.value, errorsSoFar.isComplete.value else { return nil }
    return Outcome(status: status, outputBytes: outputSoFar.bytes.value, errors: errors)
  }

  private var report: String { "`\(name)`\noutput: \(output.suffix(2000))\nerrors: \(errors.suffix(4000))" }

  private static func launch(_ errand: Locked<Command?>, telling started: CheckedContinuation<Launched, any Error>)
    -> pid_t?
  {
    let result = Result { try errand.withLock { $0.take()! }.launch() }
    started.resume(with: result)
    return try? result.get().id
  }

  /// Leaves the process unreaped, so that its id can name no other for as long as it may be signalled.
  private static func waitForExit(of id: pid_t) -> Int32 {
    var info = siginfo_t()
    _ = try? systemCall { waitid(P_PID, id_t(id), &info, WEXITED | WNOWAIT) }
    let status = info._sifields._sigchld.si_status
    return info.si_code == CLD_EXITED ? status : -status
  }
}

/// Reads a pipe to its end.
private struct Collector {
  let bytes = Locked<[UInt8]>([])
  let isComplete: Locked<Bool>

  init(_ pipe: Descriptor?) throws {
    isComplete = Locked(pipe == nil)
    guard let pipe else { return }
    try spawn("collector") { [self] in
      let buffer = Buffer(size: 65_536)
      while let count = try? pipe.read(into: buffer.bytes), count > 0 {
        bytes.withLock { $0.append(contentsOf: buffer.prefix(count)) }
      }
      isComplete.value = true
    }
  }
}
