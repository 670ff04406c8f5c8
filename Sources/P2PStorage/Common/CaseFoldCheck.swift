import P2PSystem

/// Finds out whether a name that exists in a folder is spelled so, or is only taken for another, as `notes` for `Notes`.
///
/// On a volume that may fold names only the listing tells. It is kept as hashes, until the folder is settled.
struct CaseFoldCheck {
  private var foldsMaybe: Bool?
  private var hashes: Set<Int> = []
  /// The spellings that now stand for another name.
  private var taken: Set<Int> = []

  init(foldsMaybe: Bool? = nil) { self.foldsMaybe = foldsMaybe }

  mutating func mayFold(_ folder: @autoclosure () throws -> any Handle) throws -> Bool {
    foldsMaybe = try foldsMaybe ?? folder().traits().mayFoldNames
    return foldsMaybe == true
  }

  mutating func isExact(_ name: Name, in folder: any Handle) throws -> Bool {
    guard try mayFold(folder) else { return true }
    guard !taken.contains(name.hashValue) else { return false }
    if !hashes.contains(name.hashValue) { try folder.forEachName { hashes.insert($0.hashValue) } }
    return hashes.contains(name.hashValue)
  }

  /// From now on, what is listed as `stored` is `name`, and nothing else.
  mutating func take(_ stored: Name, for name: Name) {
    hashes.insert(name.hashValue)
    taken.insert(stored.hashValue)
  }
}
