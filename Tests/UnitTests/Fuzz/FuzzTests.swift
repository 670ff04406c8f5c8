import Foundation
import P2PSystem
import TestSupport
import Testing

struct FuzzTests {
  /// Inputs that once failed under `Tools/fuzz/run` are replayed as they are, and mutated with the rest.
  @Test(arguments: FuzzTarget.allCases) func aParserWithstandsSavedAndMutatedInput(target: FuzzTarget) throws {
    let scratch = try Scratch()
    let file = try scratch.open().open("input", .updateOrCreate(mode: 0o600))
    let seeds = try samples(for: target) + files(in: "Fuzz/\(target)")
    var random = SeededGenerator(seed: 1)
    for input in seeds + (0..<1000).map({ _ in random.mutate(random.pick(seeds)) }) {
      try #require(try target.withstands(input, using: file), "\(input.hex)")
    }
  }

  private func samples(for target: FuzzTarget) throws -> [[UInt8]] {
    switch target {
    case .frames:
      try ["handshake", "control", "data"].flatMap { try vectors($0).sorted { $0.key < $1.key }.map(\.value) }
    case .manifest: try files(in: "Unfinished", endingIn: ".manifest")
    case .peers: [try fixtureBytes("Home/peers")]
    }
  }

  private func files(in folder: String, endingIn suffix: String = "") throws -> [[UInt8]] {
    let names = (try? FileManager.default.contentsOfDirectory(atPath: Repository.fixture(folder))) ?? []
    return try names.filter { $0.hasSuffix(suffix) }.sorted().map { try fixtureBytes(folder + "/" + $0) }
  }
}

extension SeededGenerator {
  fileprivate mutating func mutate(_ input: [UInt8]) -> [UInt8] {
    var result = input
    for _ in 0..<number(in: 1...3) {
      let (start, count) = (number(in: 0...result.count), number(in: 0...9))
      let removed = chance(0.7) ? count : number(in: 0...9)
      let patch = chance(0.5) ? bytes(count) : Array(repeating: pick([0, 1, 0x20, 0x7F, 0x80, 0xFF]), count: count)
      result.replaceSubrange(start..<min(start + removed, result.count), with: patch)
    }
    return result
  }
}
