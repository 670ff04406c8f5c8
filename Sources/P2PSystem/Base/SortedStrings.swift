import Glibc

/// Byte strings without NULs, in the order of `strcmp`. They share one array, so millions cost little beyond their bytes.
package struct SortedStrings: Sendable {
  package struct Builder {
    /// For each string: its tag, its bytes and a NUL.
    fileprivate var bytes: [UInt8] = []
    fileprivate var starts: [Int] = []

    package init() {}

    /// Above the `position` of every string so far, and not above that of any later one.
    package var nextPosition: Int { bytes.count + 1 }

    package mutating func append(_ string: some Sequence<UInt8>, tag: UInt8 = 0) {
      bytes.append(tag)
      starts.append(bytes.count)
      bytes.append(contentsOf: string)
      bytes.append(0)
    }
  }

  private let bytes: [UInt8]
  private let starts: [Int]

  /// Equal strings stay in the order in which they were added.
  package init(_ builder: consuming Builder) {
    var starts = exchange(&builder.starts, with: [])
    bytes = builder.bytes
    Self.withText(bytes) { text in starts.sort { strcmp(text + $0, text + $1) < 0 } }
    self.starts = starts
  }

  package var count: Int { starts.count }

  package subscript(index: Int) -> ArraySlice<UInt8> {
    let start = starts[index]
    return bytes[start..<start + Self.withText(bytes) { strlen($0 + start) }]
  }

  /// Of the strings that equal `key` and whose tag `fits`, the one that was added last.
  package func last(equalTo key: UnsafePointer<CChar>, where fits: (UInt8) -> Bool) -> (position: Int, tag: UInt8)? {
    Self.withText(bytes) { text in
      var (low, high) = (0, starts.count)
      while low < high {
        let middle = (low + high) / 2
        if strcmp(text + starts[middle], key) <= 0 { low = middle + 1 } else { high = middle }
      }
      for start in starts[..<low].reversed() {
        guard strcmp(text + start, key) == 0 else { break }
        if fits(bytes[start - 1]) { return (start, bytes[start - 1]) }
      }
      return nil
    }
  }

  private static func withText<Result>(_ bytes: [UInt8], _ body: (UnsafePointer<CChar>) -> Result) -> Result {
    (bytes.isEmpty ? [0] : bytes).withUnsafeBytes { body($0.baseAddress!.assumingMemoryBound(to: CChar.self)) }
  }
}
