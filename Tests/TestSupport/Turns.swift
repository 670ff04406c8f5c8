import P2PSystem
import Testing

/// Lets only a few test cases run at once. Each has many threads and deadlines, and all of them
/// together would miss those on a small machine.
package struct Turns: SuiteTrait, TestTrait, TestScoping {
  private static let free = Locked(2 * Machine.cores + 1)
  private static let changes = ChangeSignal()

  package var isRecursive: Bool { true }

  package func provideScope(for test: Test, testCase: Test.Case?, performing body: @Sendable () async throws -> Void)
    async throws
  {
    guard testCase != nil else { return try await body() }
    try await Self.changes.next { Self.free.withLock { $0 > 0 ? $0 -= 1 : nil } }
    defer {
      Self.free.withLock { $0 += 1 }
      Self.changes.notify()
    }
    try await body()
  }
}

extension Trait where Self == Turns {
  /// For every suite that runs sessions.
  package static var takesTurns: Self { Turns() }
}
