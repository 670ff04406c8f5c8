import P2PSystem
import P2PWire

/// Keeps what one transfer replaces and deletes, as `STORE/TIME/PATH`.
///
/// The store is a folder that the receiver has chosen, or else `.p2pcp-backups` in the receiver's folder. Where that
/// cannot be made, it lies in the outermost folder on the way to the file in which it can. `TIME` is made when it is
/// first needed, and is private, because the originals' folders may be.
final class BackupTree: Sendable {
  private struct Run {
    /// The way to the folder that holds the store.
    let holder: ArraySlice<Name>
    let place: BackupPlace
    let store: any Handle
    let top: any Handle
  }

  private struct State {
    var run: Run?
    /// Where the last file has gone.
    var keeper: (way: ArraySlice<Name>, handle: any Handle, isFlushed: Bool)?
    var flushedFolders = 0
    var needsVolumeFlush = false
  }

  static let timeFormat = "%Y-%m-%dT%H%M%SZ"
  /// An empty folder in a `TIME` that holds what a restore has displaced.
  static let restoreMark = Name(known: ".p2pcp-restore")

  private let root: any Handle
  private let chosenStore: BytePath?
  private let flushes: Bool
  private let isRestoring: Bool
  private let time = Timestamp.now.formatted(BackupTree.timeFormat)
  private let state = Locked(State())

  init(for root: any Handle, in chosenStore: BytePath?, flushes: Bool, isRestoring: Bool = false) {
    (self.root, self.chosenStore, self.flushes, self.isRestoring) = (root, chosenStore, flushes, isRestoring)
  }

  /// Gives a file a second name here, or on another volume a copy. Nil on a volume that has no links, where only
  /// `move` can keep it. The original may go once `flush` has returned.
  func link(
    _ name: Name, _ status: FileStatus, in home: any Handle, at way: ArraySlice<Name>, _ noteProgress: () throws -> Void
  )
    throws -> BackupPlace?
  {
    do {
      return try keep(name, status, in: home, at: way, noteProgress) {
        try home.hardLink(name.path, as: name.path, in: $0)
      }
    } catch let error as SystemError
      where [.notPermitted, .notSupported, .notImplemented, .tooManyLinks].contains(error)
    {
      return nil
    }
  }

  /// A folder is kept as an empty one, after all that it held. Neither it nor what had to be copied loses its name yet.
  @discardableResult
  func move(
    _ name: Name, _ status: FileStatus, in home: any Handle, at way: ArraySlice<Name>, _ noteProgress: () throws -> Void
  )
    throws -> BackupPlace
  {
    guard status.kind == .folder else {
      return try keep(name, status, in: home, at: way, noteProgress) {
        try home.rename(name.path, to: name.path, in: $0, replacing: false)
      }
    }
    return try state.withLock { try openKeeper(for: way + [name], &$0).place }
  }

  func flush() throws { try state.withLock { state in try Flush.failingTheTransfer { try flush(&state) } } }

  /// Takes back what `move` has kept, with the folders that it leaves empty.
  func discard(_ path: [Name], from place: BackupPlace) throws {
    guard let store = place.store else { return }
    let holder = try open(path.prefix(place.depth))
    let way = [store, place.name.path] + path.dropFirst(place.depth).dropLast().map(\.path)
    let folders = try way.reduce(into: [holder]) { $0.append(try $0[$0.count - 1].open($1, .folder(following: false))) }
    try folders[way.count].remove(path[path.count - 1].path)
    for index in way.indices.reversed().dropLast() { try? folders[index].remove(way[index], isFolder: true) }
    Self.removeIfEmpty(store, in: holder)
  }

  /// `2026-12-30T023000Z`, and for a second transfer in that second `2026-12-30T023000Z.2`.
  static func run(named name: Name) -> (time: Timestamp, number: Int)? {
    let parts = name.bytes.split(separator: .dot).map { BytePath($0) }
    guard let time = parts.first.flatMap({ Timestamp($0, format: timeFormat) }), parts.count <= 2,
      let number = parts.count == 1 ? 1 : Int(parts[1].description)
    else { return nil }
    return (time, number)
  }

  static func removeIfEmpty(_ store: BytePath, in holder: any Handle) {
    guard let folder = try? holder.open(store, .folder(following: false)),
      (try? folder.nextNames()) == [Excludes.ignoreFile]
    else {
      return
    }
    try? folder.remove(Excludes.ignoreFile.path)
    try? holder.remove(store, isFolder: true)
  }

  private func keep(
    _ name: Name, _ status: FileStatus, in home: any Handle, at way: ArraySlice<Name>,
    _ noteProgress: () throws -> Void,
    by call: (any Handle) throws -> Void
  ) throws -> BackupPlace {
    try state.withLock { state in
      var (keeper, place) = try openKeeper(for: way, &state)
      if let taken = try keeper.status(of: name.path) {
        // One batch of uploads can replace a name twice.
        guard taken.identity != status.identity else { return place }
        try flush(&state)
        (state.run, state.keeper) = (nil, nil)
        (keeper, place) = try openKeeper(for: way, &state)
      }
      state.keeper?.isFlushed = false
      do { try call(keeper) } catch let error as SystemError where error == .otherVolume {
        do { try copy(name, status, from: home, to: keeper, &state, noteProgress) } catch let error
          where error is SystemError || error is NoRoom
        {
          throw EntryFailure("the receiver cannot keep the old one in its backup folder: \(error)")
        }
      }
      return place
    }
  }

  /// Through a stage, so that a backup is whole or absent.
  private func copy(
    _ name: Name, _ status: FileStatus, from home: any Handle, to keeper: any Handle, _ state: inout State,
    _ noteProgress: () throws -> Void
  ) throws {
    guard let store = state.run?.store else { return }
    let stage = try Stage(in: store, temporaryFolders: 1, flushes: flushes)
    defer { try? stage.leave() }
    try stage.sweepOnce(noteProgress)
    let file = try stage.duplicate(name, status, in: home, noteProgress: noteProgress)
    if flushes { try file.flush() }
    if flushes, file.takeNeedForVolumeFlush() { try store.flushVolume() }
    _ = try file.closeIfFinished()
    try file.folder.rename(file.path, to: name.path, in: keeper, replacing: false)
    try flush(&state)
  }

  private func flush(_ state: inout State) throws {
    try leaveKeeper(&state)
    if exchange(&state.needsVolumeFlush, with: false) { try state.run?.store.flushVolume() }
    state.flushedFolders = 0
  }

  private func leaveKeeper(_ state: inout State) throws {
    guard let keeper = state.keeper, !keeper.isFlushed else { return }
    try flush(keeper.handle, &state)
    state.keeper?.isFlushed = true
  }

  /// At once, until a flush of the volume is cheaper.
  private func flush(_ folder: any Handle, _ state: inout State) throws {
    guard flushes, !state.needsVolumeFlush else { return }
    state.needsVolumeFlush = try state.flushedFolders.takeNext() >= Flush.few && folder.traits().hasReliableVolumeFlush
    if !state.needsVolumeFlush { try folder.flush() }
  }

  /// Its folders have the owners and modes of the originals, so that a restored one is no more open than it was.
  private func openKeeper(for way: ArraySlice<Name>, _ state: inout State) throws -> (any Handle, place: BackupPlace) {
    if let run = state.run, let keeper = state.keeper, keeper.way == way { return (keeper.handle, run.place) }
    try leaveKeeper(&state)
    let current = state.run.flatMap { way.starts(with: $0.holder) ? $0 : nil }
    if current == nil { try flush(&state) }
    let run = try current ?? beginRun(toward: way)
    state.run = run
    var keeper = run.top
    for count in (run.holder.count..<way.count).map({ $0 + 1 }) {
      let name = way[way.startIndex + count - 1].path
      let isNew = try keeper.makeFolder(name, mode: 0o700)
      if isNew { try flush(keeper, &state) }
      keeper = try keeper.open(name, .folder(following: false))
      if isNew, let original = try? root.status(of: BytePath(Array(way.prefix(count)))) {
        try? keeper.takeAccess(of: original, adding: 0o700)
      }
    }
    state.keeper = (way, keeper, true)
    return (keeper, run.place)
  }

  private func beginRun(toward way: ArraySlice<Name>) throws -> Run {
    if let chosenStore {
      let store = try LinuxHandle.workingFolder.makeFolders(chosenStore, mode: 0o777)
      let path = (try? chosenStore.resolved()) ?? chosenStore
      // A folder that also holds other things is the user's to hide.
      if WorkingTree.mayHold(path), try store.nextNames().allSatisfy({ Self.run(named: $0) != nil }) {
        try Self.hideFromGit(store)
      }
      return try beginRun(in: store, at: path, holder: [])
    }
    let names = [Name.backupFolder.path, BytePath("\(Name.backupFolder)-\(Accounts.user)")]
    for holder in (0...way.count).map({ way.dropLast(way.count - $0) }) {
      for name in names {
        do { return try beginRun(in: makeStore(name, in: open(holder)), at: name, holder: holder) } catch let error
          as SystemError where [.accessDenied, .notPermitted, .readOnlyVolume, .notAFolder, .linkLoop].contains(error)
        {}
      }
    }
    throw EntryFailure("the receiver cannot make \(Name.backupFolder) to keep the old one in")
  }

  private func beginRun(in store: any Handle, at path: BytePath, holder: ArraySlice<Name>) throws -> Run {
    var (name, number) = (Name(known: time), 2)
    while try !store.makeFolder(name.path, mode: 0o700) { name = Name(known: "\(time).\(number.takeNext())") }
    if flushes { try store.flush() }
    let top = try store.open(name.path, .folder(following: false))
    if isRestoring, try top.makeFolder(Self.restoreMark.path, mode: 0o700) { try top.flush() }
    return Run(holder: holder, place: BackupPlace(name, in: path, depth: holder.count), store: store, top: top)
  }

  private func makeStore(_ name: BytePath, in holder: any Handle) throws -> any Handle {
    try holder.makeFolder(name, mode: 0o700)
    let store = try holder.open(name, .folder(following: false))
    try Self.hideFromGit(store)
    // Whoever has made it may have died before its flush.
    if flushes { try holder.flush() }
    return store
  }

  private static func hideFromGit(_ store: any Handle) throws {
    guard try store.status(of: Excludes.ignoreFile.path)?.size ?? 0 == 0 else { return }
    try store.open(Excludes.ignoreFile.path, .updateOrCreate(mode: 0o644)).write(Array("*\n".utf8), at: 0)
  }

  private func open(_ way: ArraySlice<Name>) throws -> any Handle {
    try way.reduce(root) { try $0.open($1.path, .folder(following: false)) }
  }
}

extension Handle {
  /// Lets in nobody whom `model` kept out. Only root can give a folder away, and others only to their own groups.
  func takeAccess(of model: FileStatus, adding bits: UInt16 = 0) throws {
    for owner in [model.owner, try status().owner]
    where (try? metadata.setOwner(owner, group: model.group)) != nil {
      return try setMode(model.mode & 0o777 | bits)
    }
    try setMode(model.mode & 0o707 | (model.mode & model.mode << 3 & 0o070) | bits)
  }
}
