/// SplitMix64: the same seed gives the same numbers, so a failed property test can be run again.
package struct SeededGenerator: RandomNumberGenerator, Sendable {
  private var state: UInt64

  package init(seed: UInt64) { state = seed }

  package mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ (mixed >> 27)) &* 0x94D0_49BB_1331_11EB
    return mixed ^ (mixed >> 31)
  }

  /// Bytes that do not compress.
  package mutating func bytes(_ count: Int) -> [UInt8] {
    [UInt8](unsafeUninitializedCapacity: count + 8) { buffer, initialized in
      let start = UnsafeMutableRawPointer(buffer.baseAddress!)
      var offset = 0
      while offset < count {
        start.storeBytes(of: next(), toByteOffset: offset, as: UInt64.self)
        offset += 8
      }
      initialized = count
    }
  }

  package mutating func number(in range: ClosedRange<Int>) -> Int { Int.random(in: range, using: &self) }
  package mutating func chance(_ probability: Double) -> Bool { Double.random(in: 0..<1, using: &self) < probability }
  package mutating func pick<Element>(_ choices: [Element]) -> Element { choices.randomElement(using: &self)! }
}
