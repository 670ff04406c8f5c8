import P2PSystem

/// Something that a test set up or waited for went wrong.
package struct TestFailure: Error, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }
}

/// How long a test waits for what should take a moment. Many tests share few cores.
package let patience = Duration.seconds(Machine.environment("TSAN_OPTIONS") == nil ? 30 : 150)

/// Looks again and again until `look` finds something, and throws if it has not within the time. A virtual machine or
/// its disk can stand still for long, so no look counts for more than 5 s.
@discardableResult
package func eventually<Found>(
  _ what: @autoclosure () -> String, within time: Duration = patience, find look: () async throws -> Found?
) async throws -> Found {
  var waited = Duration.zero
  while true {
    let start = Instant.now
    if let found = try await look() { return found }
    if waited > time { throw TestFailure("waited \(time) for \(what())") }
    try await Task.sleep(for: .milliseconds(10))
    waited += min(.now - start, .seconds(5))
  }
}

package func waitUntil(
  _ what: @autoclosure () -> String, within time: Duration = patience, holds: () async throws -> Bool
) async throws {
  try await eventually(what(), within: time) { try await holds() ? () : nil }
}
