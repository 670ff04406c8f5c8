/// The candidate that was most likely meant, or nil if none is near.
func nearest(to typed: String, among candidates: [String]) -> String? {
  let typed = typed.lowercased()
  guard (1...40).contains(typed.utf8.count) else { return nil }
  let scored = candidates.map { (word: $0, distance: $0.hasPrefix(typed) ? 1 : editDistance(typed, $0)) }
  return scored.filter { $0.distance <= max(1, (typed.count + 1) / 3) }.min { $0.distance < $1.distance }?.word
}

/// Counts insertions, deletions, replacements and swaps of neighbours.
private func editDistance(_ first: String, _ second: String) -> Int {
  let (a, b) = (Array(first.utf8), Array(second.utf8))
  var table = (0...a.count).map { row in (0...b.count).map { row + $0 } }
  for i in a.indices {
    for j in b.indices {
      var best = min(table[i][j] + (a[i] == b[j] ? 0 : 1), table[i][j + 1] + 1, table[i + 1][j] + 1)
      if i > 0, j > 0, a[i] == b[j - 1], a[i - 1] == b[j] { best = min(best, table[i - 1][j - 1] + 1) }
      table[i + 1][j + 1] = best
    }
  }
  return table[a.count][b.count]
}
