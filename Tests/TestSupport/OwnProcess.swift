import Foundation
import Testing

/// Runs the present test again, alone in a new process, where `body` is called.
///
/// Swift Testing's exit tests would do, but their monitor then spins for as long as any `Child` is unreaped, and so
/// takes a core from the rest of the suite.
package func inOwnProcess(_ body: () async throws -> Void) async throws {
  var environment = ProcessInfo.processInfo.environment
  guard environment.updateValue("1", forKey: "P2PCP_OWN_PROCESS") == nil else { return try await body() }
  let name = try #require(Test.current).name.prefix { $0 != "(" }
  let tests = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().path
  let command = Command(
    [tests, "--testing-library", "swift-testing", "--filter", "/\(name)\\("], environment: environment)
  let outcome = try await command.run(within: patience * 4)
  #expect(outcome.status == 0 && (outcome.output + outcome.errors).contains("Test run with 1 test "), "\(outcome)")
}
