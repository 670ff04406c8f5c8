import P2PSystem

/// Finds out whether a name that exists in a folder is spelled so, or is only taken for another, as `notes` for `Notes`.
///
/// On a volume that may fold names only the listing tells. It is kept as hashes, until the folder is settled.
struct CaseFoldCheck {
  private var mayFold: Bool?
  private var hashes: Set<Int> = []

  mutating func isExact(_ name: Name, in folder: any Handle) throws -> Bool {
    mayFold = try mayFold ?? folder.traits().mayFoldNames
    guard mayFold == true, !hashes.contains(name.hashValue) else { return true }
    try folder.forEachName { hashes.insert($0.hashValue) }
    return hashes.contains(name.hashValue)
  }
}
