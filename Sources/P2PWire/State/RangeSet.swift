/// A set of offsets, kept as sorted ranges that neither touch nor overlap.
package struct RangeSet: Equatable, Sendable {
  package private(set) var ranges: [Range<UInt64>] = []

  package init(_ range: Range<UInt64> = 0..<0) { if !range.isEmpty { ranges = [range] } }

  package var isEmpty: Bool { ranges.isEmpty }
  package var count: UInt64 { ranges.reduce(0) { $0 + UInt64($1.count) } }

  package mutating func insert(_ range: Range<UInt64>) {
    guard !range.isEmpty else { return }
    let touched = firstIndex { $0.upperBound >= range.lowerBound }..<firstIndex { $0.lowerBound > range.upperBound }
    let start = min(range.lowerBound, ranges[touched].first?.lowerBound ?? .max)
    let end = max(range.upperBound, ranges[touched].last?.upperBound ?? 0)
    ranges.replaceSubrange(touched, with: CollectionOfOne(start..<end))
  }

  /// Returns how many offsets were removed.
  @discardableResult
  package mutating func remove(_ range: Range<UInt64>) -> UInt64 {
    guard !range.isEmpty else { return 0 }
    let touched = firstIndex { $0.upperBound > range.lowerBound }..<firstIndex { $0.lowerBound >= range.upperBound }
    guard !touched.isEmpty else { return 0 }
    let (start, end) = (ranges[touched.lowerBound].lowerBound, ranges[touched.upperBound - 1].upperBound)
    let removed = touched.reduce(0) { $0 + ranges[$1].clamped(to: range).count }
    ranges.removeSubrange(touched)
    if range.upperBound < end { ranges.insert(range.upperBound..<end, at: touched.lowerBound) }
    if start < range.lowerBound { ranges.insert(start..<range.lowerBound, at: touched.lowerBound) }
    return UInt64(removed)
  }

  private func firstIndex(where holds: (Range<UInt64>) -> Bool) -> Int {
    var (low, high) = (0, ranges.count)
    while low < high {
      let middle = (low + high) / 2
      if holds(ranges[middle]) { high = middle } else { low = middle + 1 }
    }
    return low
  }
}
