import P2PSystem
import P2PWire

/// Something unfinished in a stage.
package struct Leftover: Sendable {
  /// Nil for temporary files, and for a partial file whose manifest cannot be read.
  package var path: BytePath?
  package var size: UInt64 = 0
  package var keptBytes: UInt64 = 0
  package var isRunning: Bool

  /// With `discarding`, removes those that are not running, and returns only them.
  package static func all(in top: any Handle, discarding: Bool) throws -> [Leftover] {
    guard try top.status(of: Name.stage.path) != nil else { return [] }
    let stage = try Stage(in: top, temporaryFolders: 0)
    defer { try? stage.leave(sweeping: discarding) }
    return try stage.folder.namesByKey().sorted { $0.key.text < $1.key.text }.compactMap { key, names in
      var leftover = Leftover(isRunning: try !stage.claim(key))
      defer { if !leftover.isRunning { stage.release(key) } }
      do {
        for name in names { try leftover.measure(name, in: stage.folder) }
      } catch is Manifest.IsNewer {
        throw Fault(.configuration, "a newer p2pcp has left unfinished files here", hint: "Upgrade p2pcp to see them.")
      } catch is SystemError where leftover.isRunning {}
      if discarding, !leftover.isRunning { try stage.remove(key) }
      let isWorthTelling = leftover.size > 0 || leftover.path != nil
      return isWorthTelling && !(discarding && leftover.isRunning) ? leftover : nil
    }
  }

  /// Also in the stages of the folders below: a mount has its own, and so has a folder that passes on a group or an ACL.
  package static func all(under top: any Handle, discarding: Bool) throws -> [Leftover] {
    var found = try all(in: top, discarding: discarding)
    try top.forEachName { name in
      guard name != Name.stage, let folder = try? top.open(name.path, .folder(following: false)) else { return }
      // Another user's stage cannot be entered, and is not this receiver's.
      do { found += try all(under: folder, discarding: discarding) } catch is SystemError {}
    }
    return found
  }

  private mutating func measure(_ name: Name, in folder: any Handle) throws {
    let item = try folder.open(name.path, .read(following: false))
    let status = try item.status()
    if status.kind == .folder {
      try item.forEachName { size += try item.status(of: $0.path)?.size ?? 0 }
    } else if name.description.hasSuffix(".manifest"), let manifest = try Manifest(readingFrom: item) {
      var kept = RangeSet()
      try manifest.forEachRecord(in: item, length: status.size) { kept.insert($0.range) }
      (path, size, keptBytes) = (manifest.path, manifest.size, kept.count)
    } else if path == nil {
      size = max(size, status.size)
    }
  }
}

extension Handle {
  /// What a stage's folder holds.
  func namesByKey() throws -> [Stage.Key: [Name]] {
    var names: [Stage.Key: [Name]] = [:]
    try forEachName { name in
      if let key = Stage.Key(of: name) { names[key, default: []].append(name) }
    }
    return names
  }
}
