import P2PWire

/// Lays out one piece's way to its receivers.
///
/// Even and odd pieces go down two binary trees, and whoever has children in one has none in the other. So each
/// receiver sends as much as it gets, as in a chain, but the depth grows only with the logarithm of their number.
enum DoubleBinaryTree {
  /// Over how many forwarders the load of a receiver is spread that has no place in the tree.
  private static let standIns = 8

  static func tree(of piece: PieceID) -> Int { Int(piece % 2) }

  /// Each receiver with its source, which comes before it. Nil is the sender.
  static func sources(
    of piece: PieceID, forwarders: [MemberID], leaves: [MemberID],
    canFetch: (_ taker: MemberID, _ source: MemberID) -> Bool
  ) -> [(taker: MemberID, source: MemberID?)] {
    let halves = halves(of: forwarders)
    let own = halves[tree(of: piece)].isEmpty ? 1 - tree(of: piece) : tree(of: piece)
    let (inner, outer) = (halves[own], halves[1 - own])
    let turn = Int(piece / 2) % standIns
    return (inner + outer + leaves).enumerated().map { place, taker in
      let (parent, earlier) = ((place - 1) / 2, min(place, inner.count))
      if parent < earlier, canFetch(taker, inner[parent]) { return (taker, inner[parent]) }
      let others = (0..<min(earlier, standIns)).map { inner[(place * standIns + turn + $0) % earlier] }
      return (taker, others.first { canFetch(taker, $0) })
    }
  }

  /// Those with children in each tree. One that changes trees serves both for a while, so as few as possible do.
  private static func halves(of forwarders: [MemberID]) -> [[MemberID]] {
    var halves = (0..<2).map { tree in forwarders.filter { $0 % 2 == tree } }
    for tree in 0..<2 {
      while halves[tree].count > halves[1 - tree].count + 1 {
        let last = halves[tree].removeLast()
        halves[1 - tree].append(last)
      }
    }
    return halves
  }
}
