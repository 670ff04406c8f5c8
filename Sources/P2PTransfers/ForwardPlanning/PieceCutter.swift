import P2PSystem
import P2PWire

/// Merges what the members want into pieces, in the order of the walk, so that what several want is sent once.
package struct PieceCutter: Sendable {
  /// An extent that a member wants, and the version of the file that its own walk has found.
  package struct Want: Sendable {
    package var extent: Extent
    package let version: FileStatus

    package init(_ extent: Extent, version: FileStatus) { (self.extent, self.version) = (extent, version) }

    fileprivate var position: (EntryID, UInt64) { (extent.attempt.entry, extent.range.lowerBound) }
  }

  /// One range of one file in a piece, as each member that wants it knows it.
  package typealias Part = [(member: MemberID, want: Want)]

  private struct Line {
    let member: MemberID
    var wants: ArraySlice<Want> = []
    var bytes = 0
    /// How much longer the others may be kept waiting for its next wants.
    var patience = PieceCutter.mostPatience
  }

  private let pieceSize: Int
  private var lines: [Line] = []
  /// The end of the furthest part so far.
  private var front: (EntryID, UInt64) = (0, 0)
  private var piecesCut = 0
  private var lastLook: (time: Instant, wasWaiting: Bool)?

  /// Enough for a receiver's flush, after which it has credit for more entries.
  private static let mostPatience = Duration.milliseconds(750)
  /// A smaller piece is not worth its orders, so up to here members get bytes that only others want.
  private static let leastPiece = 64 << 10

  package init(pieceSize: Int) { self.pieceSize = pieceSize }

  package mutating func add(_ member: MemberID) { lines.append(Line(member: member)) }

  /// Returns what the member still wants.
  package mutating func remove(_ member: MemberID) -> [Extent] {
    lines.firstIndex { $0.member == member }.map { lines.remove(at: $0).wants.map(\.extent) } ?? []
  }

  /// Takes from each member until there is enough for a piece, or `next` gives nothing.
  package mutating func refill(_ next: (MemberID) -> [Want]) {
    for index in lines.indices {
      while lines[index].bytes < pieceSize, lines[index].wants.count < Limits.extentsInChunk,
        case let wants = next(lines[index].member), !wants.isEmpty
      {
        for want in wants { append(want, at: index) }
      }
    }
  }

  /// Whether to cut now. A member without wants may be about to have the same as the others, and is waited for a little.
  package mutating func isReady(at now: Instant) -> Bool {
    let (elapsed, wasWaiting) = lastLook.map { (now - $0.time, $0.wasWaiting) } ?? (.zero, false)
    for index in lines.indices {
      let change =
        lines[index].wants.isEmpty ? (wasWaiting ? .zero - elapsed : .zero) : (wasWaiting ? .zero : elapsed / 3)
      lines[index].patience = min(max(lines[index].patience + change, .zero), Self.mostPatience)
    }
    let hasWants = lines.contains { !$0.wants.isEmpty }
    let isWaiting = hasWants && lines.contains { $0.wants.isEmpty && $0.patience > .zero }
    lastLook = (now, isWaiting)
    return hasWants && !isWaiting
  }

  /// The parts of the next piece.
  ///
  /// Those who are behind come first, so that they catch up. Every fifth piece is for the rest, so that they never stop.
  package mutating func cut() -> [Part] {
    var active = lines.indices.filter { !lines[$0].wants.isEmpty }
    if piecesCut.takeNext() % 5 == 4, case let ahead = active.filter({ head($0).position >= front }), !ahead.isEmpty {
      active = ahead
    }
    var (parts, size, takers): ([Part], Int, Set<Int>) = ([], 0, [])
    while parts.count < Limits.extentsInChunk, size < pieceSize, let (range, wanting) = nextPart(among: active) {
      // As in any chunk, only the first part is cut to fit, so that small files stay whole.
      guard parts.isEmpty || size + range.count <= pieceSize, size < Self.leastPiece || takers == Set(wanting) else {
        break
      }
      let range = range.prefix(pieceSize)
      if case let end = (head(wanting[0]).extent.attempt.entry, range.upperBound), end > front { front = end }
      parts.append(wanting.map { take(range, at: $0) })
      size += range.count
      takers.formUnion(wanting)
      if wanting.contains(where: { lines[$0].wants.isEmpty }) { break }
    }
    return parts
  }

  /// The earliest range that is wanted, up to where it is wanted by other lines than these.
  private func nextPart(among active: [Int]) -> (range: Range<UInt64>, lines: [Int])? {
    guard let first = active.min(by: { head($0).position < head($1).position }).map(head) else { return nil }
    let start = first.extent.range.lowerBound
    var (end, wanting): (UInt64, [Int]) = (first.extent.range.upperBound, [])
    for index in active {
      guard case let want = head(index), want.version.isSameVersion(as: first.version) else { continue }
      if want.extent.range.lowerBound == start {
        wanting.append(index)
        end = min(end, want.extent.range.upperBound)
      } else if want.extent.range.lowerBound > start {
        end = min(end, want.extent.range.lowerBound)
      }
    }
    return (start..<end, wanting)
  }

  private func head(_ index: Int) -> Want { lines[index].wants[lines[index].wants.startIndex] }

  private mutating func append(_ want: Want, at index: Int) {
    lines[index].bytes += want.extent.range.count
    guard let last = lines[index].wants.last?.extent, last.attempt == want.extent.attempt,
      last.range.upperBound == want.extent.range.lowerBound
    else { return lines[index].wants.append(want) }
    lines[index].wants[lines[index].wants.endIndex - 1].extent.range =
      last.range.lowerBound..<want.extent.range.upperBound
  }

  private mutating func take(_ range: Range<UInt64>, at index: Int) -> (member: MemberID, want: Want) {
    var want = head(index)
    if range.upperBound < want.extent.range.upperBound {
      lines[index].wants[lines[index].wants.startIndex].extent.range = range.upperBound..<want.extent.range.upperBound
    } else {
      lines[index].wants.removeFirst()
    }
    lines[index].bytes -= range.count
    want.extent.range = range
    return (lines[index].member, want)
  }
}
