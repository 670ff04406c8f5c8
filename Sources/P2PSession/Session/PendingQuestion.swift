import P2PSystem

/// A question to a person, which a thread can wait for while it also watches a socket.
struct PendingQuestion {
  private let reply = Locked<Bool?>(nil)
  private let wakeup: Wakeup
  private let task: Task<Void, Never>

  init(_ ask: @escaping @Sendable () async -> Bool) throws {
    wakeup = try Wakeup()
    task = Task { [reply, wakeup] in
      reply.value = await ask()
      wakeup.signal()
    }
  }

  var answer: Bool? { reply.value }

  /// The answer ends only one wait.
  func wait(orFor socket: Socket, until deadline: Instant) {
    Descriptor.wait(for: [(wakeup.descriptor, .readable), (socket.descriptor, .readable)], until: deadline)
    wakeup.clear()
  }

  func withdraw() { task.cancel() }
}
