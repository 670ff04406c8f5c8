import Foundation
import P2PSystem
import TestSupport
import Testing

enum Release {
  /// The released binary, which `make compat` builds and names in `P2PCP_RELEASED`.
  static let path = Machine.environment("P2PCP_RELEASED").map { URL(filePath: $0.description).path }
  /// The ends at which it can run.
  static let ends: [Site.End] = [.sender, .receiver]
}

extension Trait where Self == ConditionTrait {
  static var needsRelease: Self {
    .enabled(if: Release.path != nil, "P2PCP_RELEASED names no released binary: run `make compat`")
  }
}

extension Command {
  /// With the released binary in place of the one under test, if `isReleased`.
  func released(if isReleased: Bool = true) -> Command {
    guard isReleased, let path = Release.path else { return self }
    return with { $0.arguments = $0.arguments.map { $0.word == BytePath(Program.path) ? path : $0 } }
  }
}
