import Foundation
import P2PSystem
import Testing

/// A network namespace with a host name of its own. It has no name in the system: an idle process holds it, so that
/// it goes even if the tests crash.
final class Namespace: Sendable {
  private let holder: Child
  private let identity: String

  init(hostName: String) async throws {
    let script = """
      echo "$0" > /proc/sys/kernel/hostname
      ip link set lo up
      readlink /proc/self/ns/net
      exec sleep infinity
      """
    holder = try await Command(["unshare", "--net", "--uts", "sh", "-ec", script, hostName]).start()
    identity = try await holder.waitForLine(containing: "net:")
  }

  /// Ends what has left its process group, as the sessions of sshd do. Only this test can have put it in here.
  deinit {
    Cleanup.start { [holder, identity] in
      // Once the holder has gone, another test's namespace may get this identity.
      withExtendedLifetime(holder) { Self.killProcesses(in: identity) }
    }
  }

  private static func killProcesses(in identity: String) {
    for entry in (try? FileManager.default.contentsOfDirectory(atPath: "/proc")) ?? [] {
      let network = try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/\(entry)/ns/net")
      if network == identity, let id = pid_t(entry) { kill(id, SIGKILL) }
    }
  }

  var id: pid_t { holder.id }

  func enter(_ command: Command) -> Command {
    var inside = command
    inside.arguments = ["nsenter", "--target", String(id), "--net", "--uts", "--"] + command.arguments
    return inside
  }

  @discardableResult
  func shell(_ script: String) async throws -> String { try await enter(.shell(script)).check() }
}

extension Trait where Self == ConditionTrait {
  /// For tests that use a `Lab`. With `CI=true` they are never skipped, and so fail where they cannot run.
  package static var needsNamespaces: Self {
    .enabled("this user may not make network namespaces: run the tests as root") {
      if Machine.environment("CI") == "true" { return true }
      return try await Command(["unshare", "--net", "--uts", "--mount", "true"]).run().status == 0
    }
  }
}
