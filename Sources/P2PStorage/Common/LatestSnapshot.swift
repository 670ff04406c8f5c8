import P2PSystem
import P2PWire

extension Name {
  package static let latestSnapshot = Name(known: "latest")
  /// Every folder of snapshots has this file. It is no reserved name, so that a copy of that folder has it too.
  static let snapshotSources = Name(known: ".snapshot-sources")
}

extension BytePath {
  /// The snapshot that this path leads into, in a folder that has a link to its latest. It looks at the disk.
  package var enclosingSnapshot: Name? {
    var way: BytePath = "/"
    for name in nearestExisting?.components ?? [] {
      if let date = Name(name).flatMap(SnapshotDate.init), way.appending(Name.latestSnapshot.path).isLatestSnapshot {
        return date.name
      }
      way = way.appending(name)
    }
    return nil
  }

  /// Whether it is a folder's link to its latest snapshot. It looks at the disk.
  package var isLatestSnapshot: Bool {
    components.last == Name.latestSnapshot.path
      && (try? LinuxHandle.workingFolder.open(folder, .passage))?.snapshot(linkedAs: Name.latestSnapshot.path) != nil
  }

  /// This path without links, or else that of the last thing on the way to it that is there.
  var nearestExisting: BytePath? {
    let ways = (0...components.count).reversed().lazy.map {
      components.prefix($0).reduce(isAbsolute ? "/" : "." as BytePath) { $0.appending($1) }
    }
    return ways.compactMap { try? $0.resolved() }.first
  }
}

extension Handle {
  var holdsSnapshots: Bool { (try? status(of: Name.snapshotSources.path)) != nil }

  /// The snapshot that a name stands for, if it is this folder's link to the latest. Where no other link is followed,
  /// this one can be, since it leads only to the folder beside it.
  package func snapshot(linkedAs name: BytePath) -> Name? {
    guard name == Name.latestSnapshot.path, let target = try? readLink(name) else { return nil }
    return Name(target).flatMap(SnapshotDate.init)?.name
  }
}
