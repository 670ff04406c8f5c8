import Foundation
import P2PSystem
import P2PWire
import TestSupport
import Testing

func fixtureBytes(_ relative: String) throws -> [UInt8] {
  Array(try Data(contentsOf: URL(filePath: Repository.fixture(relative))))
}

/// The named byte strings of a file in `Fixtures/Wire`.
func vectors(_ file: String) throws -> [String: [UInt8]] {
  let text = String(decoding: try fixtureBytes("Wire/\(file).txt"), as: UTF8.self)
  let lines = text.split(separator: "\n").filter { !$0.hasPrefix("#") }.map { $0.split(separator: " ") }
  return Dictionary(
    uniqueKeysWithValues: try lines.map { (String($0[0]), try #require([UInt8](hex: $0.dropFirst().joined()))) })
}

extension Frame {
  init(decoding body: some Sequence<UInt8>) throws { self = try Array(body).withUnsafeBytes { try Self(body: $0) } }
}
