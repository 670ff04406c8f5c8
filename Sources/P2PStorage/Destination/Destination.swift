import P2PSystem
import P2PWire

/// The one way by which a transfer writes under the receiver's folder.
///
/// Every call names one component, relative to a folder that is held open, and follows no link.
package final class Destination: Sendable {
  package struct Rules: Sendable {
    package enum Conflict: Sendable { case backup, overwrite, skip, rename }

    package var onConflict = Conflict.backup
    package var flushes = true
    package var isDryRun = false
    package var forbidden = ForbiddenNames()
    /// For all that arrives, in place of the sender's.
    package var modes: (files: UInt16, folders: UInt16)?
    /// Takes the place of `.p2pcp-backups`.
    package var backupFolder: BytePath?
    /// Existing folders get the sender's modes, even where those give others more than they had.
    package var opensFolders = false

    /// Files get the sender's modes, likewise.
    package var setsModes = false
    package var umask: UInt16 = 0
    var isRestoring = false

    package init() {}

    /// What is replaced, and what a mirror deletes.
    package var keepsBackups: Bool { onConflict == .backup || backupFolder != nil }

    /// Why a different file or link may not take the place of this one.
    package func objection(toReplacing existing: FileStatus?) -> Outcome? {
      guard let existing else { return nil }
      return existing.kind == .folder
        ? .failed("the receiver has a folder of that name") : onConflict == .skip ? .conflict : nil
    }
  }

  package let root: TargetFolder
  package let rules: Rules
  private let hasMadeRoot: Bool
  let backupTree: BackupTree
  /// In a mirror without backups, a file that has made way for a folder waits here until the deleting begins.
  let displacedFiles: BackupTree
  let losses = Locked<NotKept>([])
  private let lateVolumes = Locked<[Volume]>([])
  private let cache: Locked<FolderCache>
  /// Those that hold descriptors: the receiver's own, and each other until its top folder is settled.
  private let volumes: Locked<[Volume]>

  var folders: FolderCache { cache.value }
  package var openVolumeCount: Int { volumes.withLock { $0.count } }
  package var notKept: NotKept { losses.value }

  /// False once a volume has refused to set a modification time.
  package var keepsTimes: Bool { !root.volume.times.wereRefused.value }

  /// `isMissing` is for a dry run into a folder that is not there, and must not be made. Any `handle` will do then.
  package init(root handle: any Handle, isMissing: Bool = false, isNew: Bool = false, rules: Rules) throws {
    let (status, volume) = (isMissing ? nil : try handle.status(), try Volume(top: handle))
    if let status, (try? rules.forbidden.check(status)) == nil {
      throw Fault(.destination, "the receiver's folder holds its own configuration", hint: Hint.chooseFolder)
    }
    root = TargetFolder(nil, in: nil, status: status, isNew: isMissing, on: volume)
    (self.rules, hasMadeRoot) = (rules, isNew)
    backupTree =
      BackupTree(for: handle, in: rules.backupFolder, flushes: rules.flushes, isRestoring: rules.isRestoring)
    displacedFiles = BackupTree(for: handle, in: nil, flushes: rules.flushes)
    cache = Locked(FolderCache(root: handle))
    volumes = Locked(isMissing ? [] : [volume])
  }

  /// Makes the folder if it is missing, except in a dry run.
  package convenience init(at folder: BytePath, rules: Rules) throws {
    let here = LinuxHandle.workingFolder
    do {
      let isNew = try here.status(of: folder, following: true) == nil
      let isMissing = isNew && rules.isDryRun
      let root = try isMissing ? here.open("/", .folder(following: true)) : here.makeFolders(folder, mode: 0o777)
      try self.init(root: root, isMissing: isMissing, isNew: isNew, rules: rules)
    } catch {
      throw Fault(writing: "to \"\(folder)\"", error)
    }
  }

  package func hasMade(_ folder: TargetFolder) -> Bool { folder === root ? hasMadeRoot : folder.isNew }

  /// A folder that is held open can be moved anywhere. After this call each folder is found anew from the root,
  /// so nothing more is written into a folder that has left its place.
  package func forgetOpenFolders() { cache.value = FolderCache(root: folders.root) }

  /// What has the name now, if the sender may use that name at all.
  package func inspect(_ name: Name, in folder: TargetFolder, forFolder: Bool = false) throws -> FileStatus? {
    try rules.forbidden.check(name, inFolder: folder.status?.identity, isFolder: forFolder)
    return folder.isNew ? nil : try lookUp(name, in: folder)
  }

  package func lookUp(_ name: Name, in folder: TargetFolder) throws -> FileStatus? {
    let handle = try folders.open(folder)
    guard let status = try handle.status(of: name.path) else { return nil }
    try rules.forbidden.check(status)
    guard try folder.caseFoldCheck.withLock({ try $0.isExact(name, in: handle) }) else {
      throw EntryFailure("the receiver's file system treats its name as that of another file")
    }
    return status
  }

  package func open(existing name: Name, in folder: TargetFolder) throws -> any Handle {
    try folders.open(folder).open(name.path, .read(following: false))
  }

  package func open(_ folder: TargetFolder) throws -> any Handle { try folders.open(folder) }

  package func target(ofLink name: Name, in folder: TargetFolder) throws -> BytePath {
    try folders.open(folder).readLink(name.path)
  }

  /// Finds or makes a folder. Others get their final permissions at once; its owner keeps all until it is `close`d.
  package func enter(
    _ name: Name, in parent: TargetFolder, _ attributes: Attributes?, _ archiveMetadata: ArchiveMetadata? = nil,
    isMirrored: Bool = false, noteProgress: () throws -> Void = {}
  ) throws -> TargetFolder {
    var existing = try inspect(name, in: parent, forFolder: true)
    var displaced: TargetFolder.Displaced?
    if let obstacle = existing, obstacle.kind != .folder {
      guard attributes != nil else {
        throw EntryFailure("the receiver has a file or link of that name, and not a folder")
      }
      guard rules.onConflict != .skip, rules.onConflict != .rename else { throw EntryFailure(outcome: .conflict) }
      displaced = (
        obstacle, rules.isDryRun ? nil : try clearAway(name, in: parent, isMirrored: isMirrored, noteProgress)
      )
      existing = nil
    }
    if existing == nil, rules.isDryRun {
      return TargetFolder(name, in: parent, status: nil, isNew: true, displaced: displaced, on: parent.volume)
    }

    // One cache throughout, or a folder that was reached through a forgotten parent would be remembered.
    let folders = self.folders
    let outer = try folders.open(parent)
    let wanted = rules.modes?.folders ?? attributes.map { existing == nil ? mode(ofNew: $0.mode) : $0.mode }
    let firstMode = archiveMetadata == nil ? (wanted ?? 0o777) | 0o700 : 0o700
    let isNew = try existing == nil && outer.makeFolder(name.path, mode: firstMode)
    if existing == nil, !isNew { _ = try lookUp(name, in: parent) }
    // Its mode may keep the receiver itself out. If so, `close` puts that back.
    let isClosed = existing.map { $0.mode & 0o400 == 0 } == true && attributes != nil && !rules.isDryRun
    let handle =
      isClosed
      ? try FolderEdit(name, in: outer, needing: 0o400).handle : try outer.open(name.path, .folder(following: false))
    var status = try handle.status()
    try rules.forbidden.check(status)
    rules.forbidden.noteEntering(name, inFolder: parent.status?.identity, as: status.identity)
    var (finalMode, wouldChange): (UInt16?, Bool) = (nil, false)
    if let wanted, attributes != nil || isNew {
      (finalMode, wouldChange) = try prepare(handle, &status, for: wanted, archiveMetadata, isNew: isNew)
    }
    var volume = parent.volume
    let sharesMount = status.sharesMount(with: parent)
    let isLikeVolume = sharesMount && !isNew && volume.passesOnTheSame(as: handle, status)
    if !sharesMount || !isNew && !isLikeVolume && handle.isWritable {
      volume = try Volume(top: handle, below: volume)
      volumes.withLock { $0.append(volume) }
    }
    let folder = TargetFolder(name, in: parent, status: status, isNew: isNew, displaced: displaced, on: volume)
    (folder.finalMode, folder.wouldChange) = (finalMode, wouldChange)
    if isLikeVolume { folder.caseFoldCheck.value = CaseFoldCheck(foldsMaybe: volume.traits.mayFoldNames) }
    folders.remember(handle, as: folder)
    return folder
  }

  /// Gives a folder all that it will have but its owner's final permissions. Unless the rules say so, others never gain
  /// a right in a folder that was there.
  private func prepare(
    _ folder: any Handle, _ status: inout FileStatus, for wanted: UInt16, _ archiveMetadata: ArchiveMetadata?,
    isNew: Bool
  )
    throws -> (finalMode: UInt16, wouldChange: Bool)
  {
    let isExact = isNew || rules.opensFolders
    let inherited = archiveMetadata == nil ? status.mode & 0o2000 : 0
    var mode = isExact ? wanted | inherited : wanted & (status.mode | 0o1700) | status.mode & 0o3000
    if mode & 0o777 != wanted & 0o777 { archiveMetadata?.note(.folderModes) }
    let metadata = folder.metadata
    let isRight =
      archiveMetadata?.isOn(metadata, status, mode: mode, leavingAccessLists: !isExact) ?? (mode == status.mode)
    guard !rules.isDryRun else { return (mode, !isRight) }
    if let archiveMetadata {
      mode =
        isRight
        ? status.mode : try archiveMetadata.apply(to: metadata, status, mode: mode, leavingAccessLists: !isExact)
      if !isRight { status = try folder.status() }
    }
    if mode | 0o700 != status.mode, (try? folder.setMode(mode | 0o700)) != nil { status.mode = mode | 0o700 }
    return (mode, false)
  }

  /// Lets go of the volume that begins at this folder, once nothing more will be put in it. Call it before `close`,
  /// since removing the stage moves the folder's time.
  package func leaveVolume(at top: TargetFolder, noteProgress: () throws -> Void) {
    top.volume.leaveStage(noteProgress)
    volumes.withLock { $0.removeAll { $0 === top.volume } }
  }

  /// Gives a folder its mode and time, once nothing more will be put in it.
  package func close(_ folder: TargetFolder, _ attributes: Attributes, wasWritten: Bool) throws {
    guard let status = folder.status, let mode = folder.finalMode, !rules.isDryRun else { return }
    do {
      if wasWritten || folder.isTopOfVolume || status.modified != attributes.modified {
        try folder.volume.times.set { try folders.open(folder).setModified(attributes.modified) }
      }
      if mode != status.mode { try folders.open(folder).setMode(mode, on: folder.volume.traits) }
    } catch let error as SystemError where error == .notPermitted && !folder.isNew {
      // It is somebody else's, who only lets the receiver put files in it.
    }
  }

  /// The stage for files that go into this folder, made when it is first needed.
  package func stage(for folder: TargetFolder, noteProgress: () throws -> Void) throws -> Stage {
    do {
      let stage = try openStage(on: folder.volume)
      try stage.sweepOnce(noteProgress)
      return stage
    } catch {
      throw Fault(writing: "to its folder", error)
    }
  }

  /// The stage for a file that waits until the folder that has its name is deleted.
  package func lateStage(for folder: TargetFolder) throws -> Stage {
    let volume = folder.volume
    return try volume.lateStage.withLock { known in
      let stage = try known ?? Stage(in: volume.top, temporaryFolders: 1, times: volume.times, flushes: rules.flushes)
      if exchange(&known, with: stage) == nil { lateVolumes.withLock { $0.append(volume) } }
      return stage
    }
  }

  func openStage(on volume: Volume) throws -> Stage {
    try volume.stage.withLock { known in
      let stage = try known ?? Stage(in: volume.top, times: volume.times, flushes: rules.flushes)
      known = stage
      return stage
    }
  }

  /// Whether another transfer, in any process, has been waiting for a name in one of this transfer's stages.
  package var hasWaitingWriter: Bool { volumes.value.contains { $0.stage.value?.hasWaitingWriter == true } }

  package var hasStage: Bool { (try? root.volume.top.status(of: Name.stage.path)) != nil }

  /// Throws if nothing can be made in the receiver's folder.
  package func proveWritable() throws { try Stage(in: root.volume.top, temporaryFolders: 0).leave(sweeping: false) }

  /// Ends the transfer's use of the stages. Nothing may write after this.
  package func leave(_ noteProgress: () throws -> Void = {}) {
    for volume in volumes.value { volume.leaveStage(noteProgress) }
    for volume in lateVolumes.value { volume.leaveLateStage() }
  }
}

extension FileStatus {
  /// A subvolume counts as a mount of its own.
  func sharesMount(with folder: TargetFolder) -> Bool {
    mount == folder.status?.mount && identity.device == folder.status?.identity.device
  }
}
