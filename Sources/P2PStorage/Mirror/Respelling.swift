import P2PSystem

/// What a mirrored folder held before the transfer wrote to it, on a volume that may store a name otherwise than it was
/// given: in another letter case, with accents composed otherwise, or without a last dot.
struct StoredNames {
  private var hashes: Set<Int> = []
  private var spellings: [Int: Name] = [:]

  init(in folder: any Handle) throws {
    try folder.forEachName { name in
      hashes.insert(name.hashValue)
      spellings[Self.folded(name)] = name
    }
  }

  func contains(_ name: Name) -> Bool { hashes.contains(name.hashValue) }

  /// Another name that such a volume may take for this one. Each is given once.
  mutating func takeLookalike(of name: Name) -> Name? {
    contains(name) ? nil : spellings.removeValue(forKey: Self.folded(name))
  }

  /// `String` already takes two ways of composing an accent for one.
  private static func folded(_ name: Name) -> Int {
    String(decoding: name.bytes.withoutTrailing { $0 == .dot || $0.isBlank }, as: UTF8.self).uppercased().hashValue
  }
}

extension SourceListing {
  /// Comes before anything is written under `name`. If the volume takes it for another name, which the source has not
  /// used and nothing protects, that entry becomes this one. Returns whether the folder has been changed.
  package func respell(_ name: Name, in folder: TargetFolder, of destination: Destination) throws -> Bool {
    guard try folder.caseFoldCheck.withLock({ try $0.mayFold(destination.folders.open(folder)) }),
      let outer = folder.status
    else { return false }
    let handle = try destination.folders.open(folder)
    storedNames = try storedNames ?? StoredNames(in: handle)
    guard let stored = storedNames?.takeLookalike(of: name), let status = try handle.status(of: name.path),
      !contains(stored), !filter.excludes(stored, isFolder: status.kind == .folder),
      destination.rules.forbidden.allows(stored, status, inFolder: outer.identity)
    else { return false }
    folder.caseFoldCheck.withLock { $0.take(stored, for: name) }
    // The volume may well store it as before.
    add(stored)
    guard !destination.rules.isDryRun else { return false }
    // Many volumes do nothing when asked to rename a file to what they take for its name.
    // No mirror deletes such a name, should a crash leave it.
    let between = BytePath("\(Name.stage)-renamed-" + Machine.randomBytes(8).hex)
    try handle.rename(stored.path, to: between, in: handle, replacing: false)
    try handle.rename(between, to: name.path, in: handle, replacing: true)
    return true
  }
}
