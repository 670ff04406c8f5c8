import P2PSystem

/// The folders that give events, and which paths of the transfer those are about.
struct WatchedFolders {
  typealias Path = PendingChanges.Path

  private struct Watch {
    /// Links can lead to one folder by several paths.
    var folders: [Path: (filter: Filter, entered: Instant)] = [:]
    /// The sources in it that are no folders, by their names here.
    var sources: [Name: Set<Path>] = [:]
  }

  /// Nil if Linux has given none.
  let events = try? FolderEvents()
  private var watches: [FolderEvents.WatchID: Watch] = [:]
  private var lastMove: (cookie: UInt32, path: Path)?

  /// Returns whether it is new.
  mutating func add(folder path: Path, at place: BytePath, leavingOut filter: Filter) throws(SystemError) -> Bool {
    watches[try watch(place), default: Watch()].folders.updateValue((filter, .now), forKey: path) == nil
  }

  mutating func add(source path: Path, at place: BytePath) throws(SystemError) {
    guard let name = place.components.last.flatMap({ Name($0) }) else { return }
    watches[try watch(place.folder), default: Watch()].sources[name, default: []].insert(path)
  }

  private func watch(_ place: BytePath) throws(SystemError) -> FolderEvents.WatchID {
    guard let events else { throw .tooManyOpenFiles }
    return try events.watch(place)
  }

  /// Gives up the folders that have been moved away, or have come to be ignored.
  mutating func forget(where isGone: (Path, _ entered: Instant) -> Bool) {
    for (id, watch) in watches {
      for (path, folder) in watch.folders where isGone(path, folder.entered) { watches[id]?.folders[path] = nil }
      guard watches[id]?.folders.isEmpty == true, watch.sources.isEmpty else { continue }
      watches[id] = nil
      events?.forget(id)
    }
  }

  /// All that has happened before this call.
  mutating func takeEvents() -> [(event: PendingChanges.Event, path: Path)] {
    var found: [(event: PendingChanges.Event, path: Path)] = []
    var movedFolders: Set<Path> = []
    events?.forEachEvent { event in
      if event.kind == .overflow { return found.append((.unknown, [])) }
      guard let watch = event.kind == .watchEnded ? watches.removeValue(forKey: event.watch) : watches[event.watch]
      else { return }
      let start = found.count
      found += translate(event, in: watch)
      guard event.kind == .movedOut, found.count > start, found[start].event == .movedOut else { return }
      lastMove = (event.cookie, found[start].path)
      if event.isFolder { movedFolders.insert(found[start].path) }
    }
    if !movedFolders.isEmpty {
      forget { path, _ in path.indices.contains { movedFolders.contains(Array(path[...$0])) } }
    }
    return found
  }

  private func translate(_ event: FolderEvents.Event, in watch: Watch) -> [(event: PendingChanges.Event, path: Path)] {
    let change: PendingChanges.Event
    switch event.kind {
    case .written: change = event.isFolder ? .touched : .written
    case .closed: change = .closed
    case .touched: change = .touched
    case .created: change = .created(isFolder: event.isFolder)
    case .movedIn:
      change = .movedIn(from: lastMove?.cookie == event.cookie ? lastMove?.path : nil, isFolder: event.isFolder)
    case .movedOut: change = .movedOut
    case .deleted: change = .deleted
    case .displaced: return (Array(watch.folders.keys) + watch.sources.values.joined()).map { (.unknown, $0) }
    case .watchEnded, .overflow: return []
    }
    guard let name = event.name else { return watch.folders.keys.map { (change, $0) } }
    guard name.ownUse == nil else { return [] }
    let inFolders = watch.folders.compactMap { path, folder -> (PendingChanges.Event, Path)? in
      guard folder.filter.verdict(on: name, isFolder: event.isFolder) == .excluded else {
        return (change, path + [name])
      }
      // Only the folder's time can have changed, or its rules.
      return [.written, .closed, .touched].contains(change) && name != Excludes.ignoreFile ? nil : (.touched, path)
    }
    return inFolders + (watch.sources[name] ?? []).map { (change, $0) }
  }
}
