import Glibc

/// A program that this one has started, with a connection to each of its standard descriptors.
///
/// Nobody else holds our ends, so the child sees the end of its input however this process dies.
package final class ChildProcess: Sendable {
  package let input: Descriptor
  package let output: Descriptor
  package let errors: Descriptor
  /// The exit code, or 128 and the signal.
  package let status = Promise<Int32>()
  private let id: pid_t

  package init(_ words: [BytePath]) throws {
    let pairs = [try Self.pair(), try Self.pair(), try Self.pair()]
    (input, output, errors) = (pairs[0].ours, pairs[1].ours, pairs[2].ours)

    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    for (number, pair) in pairs.enumerated() {
      posix_spawn_file_actions_adddup2(&actions, pair.theirs.number, Int32(number))
    }
    // The signals that this process blocks or ignores must reach the child as usual.
    var (attributes, signals) = (posix_spawnattr_t(), sigset_t())
    posix_spawnattr_init(&attributes)
    posix_spawnattr_setsigmask(&attributes, &signals)
    sigaddset(&signals, SIGPIPE)
    posix_spawnattr_setsigdefault(&attributes, &signals)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF))

    let arguments = words.map { $0.withCString { strdup($0) } }
    defer { for argument in arguments { free(argument) } }
    var id: pid_t = 0
    let result = withExtendedLifetime(pairs) {
      posix_spawnp(&id, arguments[0]!, &actions, &attributes, arguments + [nil], environ)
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

  private static func pair() throws(SystemError) -> (ours: Descriptor, theirs: Descriptor) {
    var ends: [Int32] = [0, 0]
    try systemCall { socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends) }
    return (Descriptor(owning: ends[0]), Descriptor(owning: ends[1]))
  }
}
