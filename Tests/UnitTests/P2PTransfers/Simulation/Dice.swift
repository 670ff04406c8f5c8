import Foundation
import P2PSystem
import TestSupport

/// The one source of chance in a simulation, so that its seed decides everything.
final class Dice {
  private var generator: SeededGenerator

  /// Contents are cut from these, since making them byte by byte would take most of a debug build's time.
  private static let noise = {
    var generator = SeededGenerator(seed: 0)
    return generator.bytes(4 << 20)
  }()
  private static let text = Array(repeating: noise.prefix(20_011).map { $0 % 16 + 97 }, count: 210).flatMap { $0 }

  init(seed: UInt64) { generator = SeededGenerator(seed: seed) }

  func number(_ range: ClosedRange<Int>) -> Int { range.lowerBound + Int(generator.next() % UInt64(range.count)) }
  func chance(_ probability: Double) -> Bool { fraction() < probability }
  func fraction() -> Double { Double(generator.next() >> 11) / Double(1 << 53) }
  func pick<Element>(_ choices: [Element]) -> Element { choices[number(0...choices.count - 1)] }

  /// From 1 up, with each order of magnitude as likely as the next.
  func magnitude(upTo limit: Int) -> Int { Int(pow(Double(limit + 1), fraction())) }

  func bytes(_ count: Int) -> [UInt8] {
    let pool = chance(0.25) ? Self.text : Self.noise
    let start = number(0...pool.count - count)
    return Array(pool[start..<start + count])
  }
}

extension [UInt8] {
  /// Cuts it short, or pads it with zeros.
  mutating func resize(to size: Int) {
    let kept = Swift.min(count, size)
    self = withUnsafeBytes { old in
      [UInt8](unsafeUninitializedCapacity: size) { new, count in
        let new = UnsafeMutableRawBufferPointer(new)
        new.copyMemory(from: old.part(from: 0, count: kept))
        if size > kept { memset(new.baseAddress! + kept, 0, size - kept) }
        count = size
      }
    }
  }

  /// As `starts(with:)`, at the speed of `memcmp` in a debug build too.
  func begins(with other: [UInt8]) -> Bool { other.count <= count && memcmp(self, other, other.count) == 0 }
  func equals(_ other: [UInt8]) -> Bool { count == other.count && begins(with: other) }
}
