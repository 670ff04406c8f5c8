import P2PSecurity
import P2PSystem
import TestSupport

extension Fingerprint {
  /// The same two hex digits, 32 times.
  static func repeating(_ digits: String) -> Fingerprint { Fingerprint(String(repeating: digits, count: 32))! }
}

/// The `SecurityError` that `body` throws, or nil.
func securityRefusal<Ignored>(_ body: () throws -> Ignored) -> SecurityError? {
  do {
    _ = try body()
    return nil
  } catch {
    return error as? SecurityError
  }
}

/// A home inside a scratch folder, not yet made.
final class ScratchHome: Sendable {
  let scratch: Scratch
  let home: Home

  init() throws {
    scratch = try Scratch()
    home = try Home(path: BytePath(scratch["config/p2pcp"]))
  }

  func write(_ name: String, _ text: String) throws { try scratch.write("config/p2pcp/" + name, text) }
  func text(_ name: String) throws -> String { try scratch.text("config/p2pcp/" + name) }

  func status(_ name: String) throws -> FileStatus? {
    try scratch.open().status(of: BytePath("config/p2pcp/" + name))
  }

  /// Runs `work` on that many threads at once.
  func race<Value: Sendable>(_ count: Int, _ work: @escaping @Sendable (Home, Int) throws -> Value) async throws
    -> [Value]
  {
    try await withThrowingTaskGroup(of: Value.self) { group in
      for number in 0..<count { group.addTask { try await offload("race") { try work(self.home, number) } } }
      return try await group.reduce(into: []) { $0.append($1) }
    }
  }
}
