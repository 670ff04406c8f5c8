import P2PSystem

/// The extents that the receiver wants and no stream has taken. All streams pull from it, so none waits for another.
package struct WorkQueue: Sendable {
  private var extents = Queue<Extent>()

  package init() {}

  package var count: Int { extents.count }
  package var isEmpty: Bool { extents.isEmpty }

  package mutating func append(_ extent: Extent) { extents.append(extent) }

  /// What a lost stream had taken goes first, since the receiver may be waiting for just that.
  package mutating func putBack(_ lost: [Extent]) {
    for extent in lost.reversed() { extents.prepend(extent) }
  }

  /// The next chunk's extents: a slice of a large one, or as many whole ones as fit.
  ///
  /// Only a chunk's first extent is ever cut, so small files stay whole and slices stay aligned.
  package mutating func take(bytes: Int, where isCurrent: (Attempt) -> Bool) -> [Extent] {
    var chunk: [Extent] = []
    var room = bytes
    while chunk.count < Limits.extentsInChunk, var next = extents.popFirst() {
      guard isCurrent(next.attempt) else { continue }
      if next.payloadSize > room {
        if chunk.isEmpty {
          let cut = next.range.lowerBound + UInt64(room)
          chunk.append(Extent(next.attempt, next.range.lowerBound..<cut))
          next.range = cut..<next.range.upperBound
        }
        extents.prepend(next)
        break
      }
      room -= next.payloadSize
      chunk.append(next)
    }
    return chunk
  }
}
