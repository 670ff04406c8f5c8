import Foundation
import P2PSystem
import TestSupport
import Testing

extension Faults {
  /// Tests that run a short seeded part, or with `P2PCP_SOAK=1` their full count. Only then is speed asserted,
  /// which takes a release binary and a machine that does nothing else.
  @Suite(.serialized) struct Endurance {
    static let isSoak = Machine.environment("P2PCP_SOAK") == "1"

    let site: Site

    init() throws { site = try Site() }

    func count(_ short: Int, inSoak full: Int) -> Int { Self.isSoak ? full : short }

    func report(_ figures: String) { FileHandle.standardError.write(Data("measured: \(figures)\n".utf8)) }

    /// Checks what a cut or a kill has left, and returns the files that are whole.
    @discardableResult
    func audit(_ sample: Sample, _ moment: String) throws -> Set<String> {
      let audit = try sample.audit()
      try #require(audit.wrong == [] && audit.lost == [], "\(moment)")
      return audit.whole
    }
  }
}

extension Duration {
  var shown: String { String(format: "%.2f s", self / .seconds(1)) }
}

extension Int {
  var shownInMebibytes: String { String(format: "%.1f MiB", Double(self) / Double(1.mebibytes)) }
}
