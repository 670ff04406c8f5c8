import Foundation
import P2PSystem
import TestSupport
import Testing

enum Program {
  /// `$P2PCP_BINARY`, for a release or sanitizer build; else the one that was built beside these tests.
  static let path =
    Machine.environment("P2PCP_BINARY").map { URL(filePath: $0.description).path } ?? build + "/p2pcp"

  /// The static program, linked from the objects that were built beside these tests.
  static var helper: String { get async throws { try await linking.value } }

  private static let build = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().deletingLastPathComponent().path
  private static let linking = Task {
    try await Command([Repository.root + "/Tools/static/link", build, build + "/static/p2pcp"]).check(
      within: patience * 8)
    return build + "/static/p2pcp"
  }

  static let isSanitized = ["TSAN_OPTIONS", "ASAN_OPTIONS"].contains { Machine.environment($0) != nil }
}

extension Trait where Self == ConditionTrait {
  static var needsHelper: Self {
    .disabled(if: Program.isSanitized, "a sanitizer's objects cannot be linked statically")
  }
}

extension Command {
  /// The program under test, which still needs a `Site` or a `LabHost` to keep it away from the user's own files.
  static func p2pcp(_ arguments: [any Argument]) -> Command {
    let passedOn = ["ASAN_OPTIONS", "TSAN_OPTIONS", "LLVM_PROFILE_FILE"]
    return Command(
      [Program.path] + arguments, environment: ProcessInfo.processInfo.environment.filter { passedOn.contains($0.key) })
  }

  /// Bound by files' modes as any user is. Root keeps its id and loses its powers, so that it still owns the test's
  /// files and still reaches a checkout in a private folder.
  var unprivileged: Command { geteuid() == 0 ? under(["setpriv", "--bounding-set=-all", "--inh-caps=-all"]) : self }

  /// Started by a program that takes a command, such as `prlimit`.
  func under(_ launcher: [any Argument]) -> Command { with { $0.arguments = launcher + arguments } }

  func with(_ change: (inout Command) throws -> Void) rethrows -> Command {
    var changed = self
    try change(&changed)
    return changed
  }
}

extension Int {
  var kibibytes: Int { self << 10 }
  var mebibytes: Int { self << 20 }
}

/// Bytes that do not compress.
func noise(_ count: Int, seed: UInt64 = 1) -> [UInt8] {
  var generator = SeededGenerator(seed: seed)
  return generator.bytes(count)
}
