/// Places in the checkout, found from this file because SwiftPM's resources would need full Foundation.
package enum Repository {
  package static let root = String(#filePath.dropLast("/Tests/TestSupport/Repository.swift".count))

  /// The absolute path of something in `Fixtures/`.
  package static func fixture(_ relative: String) -> String { root + "/Fixtures/" + relative }
}
