import P2PSystem

/// What the source has in one mirrored folder. Whatever else the receiver has there may be deleted.
///
/// Names are kept as keyed hashes, eight bytes each. Two that collide leave one name undeleted.
package final class SourceListing: @unchecked Sendable {
  package let isTop: Bool
  private var patterns: Filter
  /// The folder's own `.gitignore`, which comes in pieces ahead of its names.
  private var ignoreText: [UInt8] = []
  /// False if names may be missing, or something new in it has not arrived.
  package let isWhole = Locked(true)
  private var hashes: [Int] = []
  /// Only these can be extra: a name that is listed later may be the volume's spelling of one that has just arrived.
  var storedNames: StoredNames?

  package init(filter: Filter, isTop: Bool) { (patterns, self.isTop) = (filter, isTop) }

  /// The names that it protects, which the sender has therefore not listed.
  package var filter: Filter {
    ignoreText.isEmpty ? patterns : patterns.adding(takenLines(isIgnoreFile: true), from: .git)
  }

  private func takenLines(isIgnoreFile: Bool) -> Excludes {
    Excludes(lines: ignoreText.split(separator: 0), isIgnoreFile: isIgnoreFile)
  }

  /// As `FolderNote.seenAs`.
  package func endOuterPatterns(seeingFolderAs path: BytePath, areHidden: Bool) {
    let excludes = takenLines(isIgnoreFile: !areHidden)
    patterns =
      areHidden
      ? patterns.adding(excludes, from: .sharer, underSource: path) : patterns.adding(excludes, from: .git, at: path)
    ignoreText = []
  }

  func contains(_ name: Name) -> Bool { hashes.contains(Self.hash(name)) }

  package func add(ignoreText text: [UInt8]) { if hashes.isEmpty { ignoreText += text } }

  package func add(_ name: Name) {
    if !ignoreText.isEmpty { (patterns, ignoreText) = (filter, []) }
    hashes.append(Self.hash(name))
  }

  /// Once, after the last `add`.
  func forEachSurplusName(in folder: any Handle, _ body: (Name) throws -> Void) throws {
    var hashes = exchange(&hashes, with: [])
    hashes.sort()
    try folder.forEachName { name in
      let wanted = Self.hash(name)
      var range = hashes.indices
      while range.count > 1 {
        let middle = range.lowerBound + range.count / 2
        range = hashes[middle] <= wanted ? middle..<range.upperBound : range.lowerBound..<middle
      }
      if range.isEmpty || hashes[range.lowerBound] != wanted, storedNames?.contains(name) != false { try body(name) }
    }
  }

  static func hash(_ name: Name) -> Int {
    var hasher = Hasher()
    name.bytes.withUnsafeBytes { hasher.combine(bytes: $0) }
    return hasher.finalize()
  }
}
