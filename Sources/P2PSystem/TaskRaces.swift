/// The outcome of whichever ends first. The other is cancelled, and awaited.
package func race<Value: Sendable>(
  _ first: @escaping @Sendable () async throws -> Value, against second: @escaping @Sendable () async throws -> Value
) async throws -> Value {
  try await withThrowingTaskGroup(of: Value.self) { group in
    group.addTask(operation: first)
    group.addTask(operation: second)
    defer { group.cancelAll() }
    return try await group.next()!
  }
}

/// Nil if the work has not ended in time.
package func within<Value: Sendable>(_ limit: Duration, _ work: @escaping @Sendable () async throws -> Value?)
  async throws
  -> Value?
{
  guard limit < .forever else { return try await work() }
  return try await race(work) {
    try await Task.sleep(for: limit)
    return nil
  }
}

/// Runs work that is left behind if it outlasts its cancellation by `grace`, so that the caller can still report.
package func promptly<Value: Sendable>(
  grace: Duration = .milliseconds(500), _ work: @escaping @Sendable () async throws -> Value
) async throws
  -> Value
{
  let outcome = Promise<Value>()
  let task = Task { outcome.resolve(await Result(awaiting: work)) }
  return try await withTaskCancellationHandler {
    try await Task { try await outcome.value }.value
  } onCancel: {
    task.cancel()
    Task {
      try await Task.sleep(for: grace)
      outcome.resolve(.failure(CancellationError()))
    }
  }
}

extension Result where Failure == any Error {
  package init(awaiting work: () async throws -> Success) async {
    do { self = .success(try await work()) } catch { self = .failure(error) }
  }
}
