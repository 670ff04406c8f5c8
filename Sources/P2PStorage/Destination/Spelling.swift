import P2PSystem

/// Finds out whether a name that exists is spelled so, or is only taken for another, as `notes` is for `Notes`.
///
/// On a volume that may fold names only the listing tells. That of the last folder is kept, as hashes.
struct Spelling {
  private var folder: Place?
  private var mayFold = false
  private var hashes: Set<Int> = []

  mutating func isExact(_ name: Name, in place: Place, handle: any Handle) throws -> Bool {
    if folder !== place { (folder, mayFold, hashes) = (place, try handle.traits().mayFoldNames, []) }
    guard mayFold, !hashes.contains(name.hashValue) else { return true }
    try handle.forEachName { hashes.insert($0.hashValue) }
    return hashes.contains(name.hashValue)
  }
}
