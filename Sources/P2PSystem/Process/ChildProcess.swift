import CLinux
import Glibc

/// A program that this one has started.
package final class ChildProcess: Sendable {
  /// The exit code, or 128 and the signal.
  package let status = Promise<Int32>()
  private let id: pid_t
  /// `POSIX_SPAWN_SETSID`, which Swift's Glibc module lacks.
  private static let startsSession: Int32 = 0x80

  /// It inherits those of its standard descriptors that are nil, and the environment with `variables` set in it.
  /// A `terminal` becomes its `/dev/tty`, in place of this process's.
  package init(
    _ words: [BytePath], input: Descriptor? = nil, output: Descriptor? = nil, errors: Descriptor? = nil,
    variables: [String: BytePath] = [:], terminal: PseudoTerminal? = nil
  ) throws {
    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    for case (let number, let descriptor?) in [input, output, errors].enumerated() {
      posix_spawn_file_actions_adddup2(&actions, descriptor.number, Int32(number))
    }
    if let terminal {
      // The first terminal that a new session opens becomes its controlling one, and stays so when it is closed.
      _ = terminal.path.withCString { posix_spawn_file_actions_addopen(&actions, 3, $0, O_RDWR, 0) }
      posix_spawn_file_actions_addclose(&actions, 3)
    }
    // The signals that this process blocks or ignores must reach the child as usual.
    var (attributes, signals) = (posix_spawnattr_t(), sigset_t())
    posix_spawnattr_init(&attributes)
    posix_spawnattr_setsigmask(&attributes, &signals)
    sigaddset(&signals, SIGPIPE)
    posix_spawnattr_setsigdefault(&attributes, &signals)
    let flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (terminal == nil ? 0 : Self.startsSession)
    posix_spawnattr_setflags(&attributes, Int16(flags))

    let arguments = words.map { $0.withCString { strdup($0) } }
    let environment = Self.environment(setting: variables).map { $0.withCString { strdup($0) } }
    defer { for text in arguments + environment { free(text) } }
    var id: pid_t = 0
    let result = withExtendedLifetime((input, output, errors)) {
      posix_spawnp(&id, arguments[0]!, &actions, &attributes, arguments + [nil], environment + [nil])
    }
    guard result == 0 else { throw SystemError(result) }
    self.id = id
    try spawn("child") { [id, status] in
      var raw: Int32 = 0
      _ = try? systemCall { waitpid(id, &raw, 0) }
      status.resolve(.success(raw & 0x7F == 0 ? raw >> 8 & 0xFF : 128 + raw & 0x7F))
    }
  }

  package func terminate() {
    if status.result == nil { kill(id, SIGTERM) }
  }

  private static func environment(setting variables: [String: BytePath]) -> [BytePath] {
    let inherited = (0...).lazy.map { environ[$0] }.prefix { $0 != nil }.map { BytePath(cString: $0!) }
    let kept = Array(inherited).filter { line in !variables.keys.contains { line.bytes.starts(with: "\($0)=".utf8) } }
    return kept + variables.map { BytePath("\($0)=".utf8 + Array($1.bytes)) }
  }
}

/// A `ChildProcess` with a connection to each of its standard descriptors.
///
/// Nobody else holds our ends, so the child sees the end of its input however this process dies.
package struct ConnectedProcess: Sendable {
  package let process: ChildProcess
  package let input: Descriptor
  package let output: Descriptor
  package let errors: Descriptor

  package init(_ words: [BytePath], terminal: PseudoTerminal? = nil) throws {
    let pairs = [try Self.pair(), try Self.pair(), try Self.pair()]
    (input, output, errors) = (pairs[0].ours, pairs[1].ours, pairs[2].ours)
    process = try ChildProcess(
      words, input: pairs[0].theirs, output: pairs[1].theirs, errors: pairs[2].theirs, terminal: terminal)
  }

  private static func pair() throws(SystemError) -> (ours: Descriptor, theirs: Descriptor) {
    var ends: [Int32] = [0, 0]
    try systemCall { socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends) }
    return (Descriptor(owning: ends[0]), Descriptor(owning: ends[1]))
  }
}

extension Descriptor {
  package static func pipe() throws(SystemError) -> (reading: Descriptor, writing: Descriptor) {
    var ends: [Int32] = [0, 0]
    try systemCall { linux_pipe(&ends) }
    return (Descriptor(owning: ends[0]), Descriptor(owning: ends[1]))
  }
}
