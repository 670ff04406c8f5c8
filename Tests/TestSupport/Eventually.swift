import P2PSystem

/// Something that a test set up or waited for went wrong.
package struct TestFailure: Error, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }
}

/// How long a test waits for what should take a moment. Many tests share few cores.
package let patience: Seconds = 30

/// Looks again and again until `look` finds something, and throws if it has not within the time.
@discardableResult
package func eventually<Found>(
  _ what: @autoclosure () -> String, within time: Seconds = patience, find look: () async throws -> Found?
) async throws -> Found {
  let deadline = Machine.now + time
  while true {
    let isLate = Machine.now > deadline
    if let found = try await look() { return found }
    if isLate { throw TestFailure("waited \(time) s for \(what())") }
    try await Task.sleep(for: .milliseconds(10))
  }
}

package func waitUntil(
  _ what: @autoclosure () -> String, within time: Seconds = patience, holds: () async throws -> Bool
) async throws {
  try await eventually(what(), within: time) { try await holds() ? () : nil }
}
