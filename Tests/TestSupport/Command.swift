import CSpawn
import Glibc
import P2PSystem

/// A word of a command line: a `String`, or a `BytePath` where it is not UTF-8.
package protocol Argument: Sendable {
  var word: BytePath { get }
}

extension String: Argument {
  package var word: BytePath { BytePath(self) }
}

extension BytePath: Argument {
  package var word: BytePath { self }
}

/// A program to start, and all that it inherits.
package struct Command: Sendable, CustomStringConvertible {
  package enum Stream: Sendable {
    /// To the `Child`, which collects output and writes input.
    case pipe
    /// Output replaces the file. A terminal given as input becomes the controlling one.
    case file(String)
    case descriptor(Descriptor)
  }

  package var arguments: [any Argument]
  package var environment = [
    "PATH": (Machine.environment("PATH").map { "\($0):" } ?? "") + "/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "C.UTF-8",
    // The backtracer would keep a crashed process for half a minute.
    "SWIFT_BACKTRACE": "enable=no",
  ]
  package var folder: String?
  package var input: Stream
  package var output: Stream
  package var errors: Stream

  /// Of this process's environment, only `PATH` is passed on.
  package init(
    _ arguments: [any Argument], environment: [String: String] = [:], folder: String? = nil,
    input: Stream = .file("/dev/null"), output: Stream = .pipe, errors: Stream = .pipe
  ) {
    self.arguments = arguments
    self.environment.merge(environment) { $1 }
    self.folder = folder
    self.input = input
    self.output = output
    self.errors = errors
  }

  /// A script for `sh` that stops at its first failure.
  package static func shell(_ script: String) -> Command { Command(["sh", "-ec", script]) }

  package var description: String { arguments.map(\.word.description).joined(separator: " ") }

  package func start() async throws -> Child { try await Child(self) }

  package func run(within time: Duration = patience) async throws -> Child.Outcome {
    try await start().finish(within: time)
  }

  /// Runs a step that must succeed, and returns its output.
  @discardableResult
  package func check(within time: Duration = patience) async throws -> String {
    let outcome = try await run(within: time)
    guard outcome.status == 0 else { throw TestFailure("`\(self)` failed: \(outcome)") }
    return outcome.output
  }

  /// Starts the program in a session of its own. It dies with the calling thread, so a crashed test run leaves
  /// nothing behind. Returns our ends of the pipes, by their numbers in the program.
  func launch() throws -> (id: pid_t, pipes: [Int32: Descriptor]) {
    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    if let folder { posix_spawn_file_actions_addchdir_np(&actions, folder) }
    var ours: [Int32: Descriptor] = [:]
    var theirs: [Descriptor] = []
    defer { withExtendedLifetime(theirs) {} }
    for (number, stream) in zip(Int32(0)..., [input, output, errors]) {
      switch stream {
      case .pipe:
        let (reading, writing) = try makePipe()
        ours[number] = number == 0 ? writing : reading
        theirs.append(number == 0 ? reading : writing)
        posix_spawn_file_actions_adddup2(&actions, theirs.last!.number, number)
      case .file(let path):
        let flags = number == 0 ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC
        posix_spawn_file_actions_addopen(&actions, number, path, flags, 0o644)
      case .descriptor(let descriptor):
        posix_spawn_file_actions_adddup2(&actions, descriptor.number, number)
      }
    }
    // Another test's pipe would never reach its end while this program held a copy.
    posix_spawn_file_actions_addclosefrom_np(&actions, 3)

    var attributes = Self.freshSessionAndSignals()
    let launcher: [BytePath] = ["setpriv", "--pdeathsig", "KILL", "--"]
    let words = (launcher + arguments.map(\.word)).map { $0.withCString { strdup($0) } }
    let variables = environment.map { strdup("\($0)=\($1)") }
    defer { for text in words + variables { free(text) } }
    var id: pid_t = 0
    let result = posix_spawnp(&id, "setpriv", &actions, &attributes, words + [nil], variables + [nil])
    guard result == 0 else { throw TestFailure("`\(self)` did not start: \(SystemError(result))") }
    return (id, ours)
  }

  private static func freshSessionAndSignals() -> posix_spawnattr_t {
    var attributes = posix_spawnattr_t()
    var signals = sigset_t()
    posix_spawnattr_init(&attributes)
    sigemptyset(&signals)
    posix_spawnattr_setsigmask(&attributes, &signals)
    sigfillset(&signals)
    posix_spawnattr_setsigdefault(&attributes, &signals)
    posix_spawnattr_setflags(&attributes, posix_spawn_setsid | Int16(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF))
    return attributes
  }
}

package func makePipe() throws -> (reading: Descriptor, writing: Descriptor) {
  var ends: [Int32] = [0, 0]
  try systemCall { pipe2(&ends, O_CLOEXEC) }
  return (Descriptor(owning: ends[0]), Descriptor(owning: ends[1]))
}
