import Foundation
import P2PSystem
import P2PWire
import TestSupport
import Testing

@testable import P2PExchange

struct FuzzTests {
  /// The inputs in `Fixtures/Fuzz`, where `Tools/fuzz/run` saves its finds, are replayed and mutated with the rest.
  @Test(arguments: FuzzTarget.allCases) func aTargetWithstandsSavedAndMutatedInput(target: FuzzTarget) throws {
    let scratch = try Scratch()
    let file = try scratch.open().open("input", .updateOrCreate(mode: 0o600))
    let seeds = try samples(for: target) + files(in: "Fuzz/\(target)")
    var random = SeededGenerator(seed: 1)
    let mutants = (0..<1000).map { _ in
      target == .exchange ? random.mutateFrames(of: seeds) : random.mutate(random.pick(seeds))
    }
    for input in seeds + mutants {
      try #require(try target.withstands(input, using: file), "\(input.hex)")
    }
  }

  /// Or the mutations would all be refused early, and show nothing.
  @Test(arguments: Conversations.all.indices) func aProperConversationCompletesItsTransfer(number: Int) throws {
    let end = try FuzzedExchange()
    #expect(end.withstands(Conversations.all[number]))
    let results = end.transfers.map(\.outcome.result)
    #expect(results.count { (try? $0?.get())?.isComplete == true } == 1, "\(results)")
  }

  private func samples(for target: FuzzTarget) throws -> [[UInt8]] {
    switch target {
    case .frames:
      try ["handshake", "control", "data", "neighbour"].flatMap {
        try vectors($0).sorted { $0.key < $1.key }.map(\.value)
      }
    case .exchange: Conversations.all.map { $0.flatMap(\.encoded) }
    case .manifest: try files(in: "Unfinished", endingIn: ".manifest")
    case .relay:
      try vectors("relay").sorted { $0.key < $1.key }.map(\.value)
        + [["wait", "ping", "visit", "answer", "visit", "wait"].flatMap { StoredFrames.relay[$0]!.encoded }]
    case .peers: [try fixtureBytes("Home/peers")]
    }
  }

  private func files(in folder: String, endingIn suffix: String = "") throws -> [[UInt8]] {
    let names = try FileManager.default.contentsOfDirectory(atPath: Repository.fixture(folder))
    return try names.filter { $0.hasSuffix(suffix) }.sorted().map { try fixtureBytes(folder + "/" + $0) }
  }
}

extension SeededGenerator {
  /// Drops, repeats and borrows whole frames, and changes fields in ways that still decode.
  fileprivate mutating func mutateFrames(of seeds: [[UInt8]]) -> [UInt8] {
    var frames = ControlFrame.all(in: pick(seeds))
    for _ in 0..<number(in: 1...3) where !frames.isEmpty {
      let index = number(in: 0...frames.count - 1)
      switch number(in: 0...7) {
      case 0: frames.remove(at: index)
      case 1: frames.insert(pick(frames), at: index)
      case 2: frames.insert(contentsOf: ControlFrame.all(in: pick(seeds)).prefix(number(in: 1...9)), at: index)
      default: frames[index] = mutateField(of: frames[index])
      }
    }
    return frames.flatMap(\.encoded)
  }

  private mutating func mutateField(of frame: ControlFrame) -> ControlFrame {
    let largestNumber = [UInt8](repeating: 0x80, count: 8) + [1]
    for _ in 0..<20 {
      var bytes = frame.encoded
      let index = number(in: Framing.prefixSize...bytes.count - 1)
      let patches: [[UInt8]] = [largestNumber, [0], [bytes[index] &+ 1], [bytes[index] &- 1], self.bytes(1)]
      bytes.replaceSubrange(index...index, with: pick(patches))
      if let changed = ControlFrame(whole: bytes), changed != frame { return changed }
    }
    return frame
  }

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
