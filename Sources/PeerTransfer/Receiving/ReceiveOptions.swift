import P2PStorage
import P2PSystem
import P2PWire

/// What becomes of a file that has the name of a different one that arrives. Only a mirror replaces a folder.
@nonexhaustive public enum ConflictPolicy: Sendable {
  /// It is kept under `.p2pcp-backups` in the receiver's folder, in a folder that is named for the time of the transfer.
  case backup
  /// It is replaced.
  case overwrite
  /// It stays, and the new one is skipped.
  case skip
  /// It stays, and the new one becomes `name (2).ext`, unless an equal file has such a name already.
  case rename
}

/// How to take an offer.
public struct ReceiveOptions: Sendable {
  /// What to do when a different file has the name. A mirror keeps no backups unless this has been set.
  public var onConflict: ConflictPolicy {
    get { chosenPolicy ?? .backup }
    set { chosenPolicy = newValue }
  }
  package private(set) var chosenPolicy: ConflictPolicy?
  /// Whether files are flushed to the disk before they are named and acknowledged.
  public var flushes = true
  /// The most bytes that the session's offers may add up to.
  public var sizeLimit: Int?
  /// The modes of all that arrives, in place of the sender's.
  public var modes: (files: UInt16, folders: UInt16)?
  /// Without this, an offer with `SendOptions.deletes` is declined.
  public var allowsDeleting = false
  /// Lets an archive set owners, groups, setuid and setgid bits, devices and privileged attributes.
  public var allowsOwners = false
  /// Whether to exchange data with the other receivers of a `Broadcast`: to dial those that the sender names, and to
  /// give them this transfer's bytes. It needs a session from a `PeerListener`. The members of a group always do.
  public var forwards = false
  /// Takes the place of `.p2pcp-backups`, and is used whatever `onConflict` says, also for what a mirror deletes.
  public var backupFolder: RawPath?

  /// Makes every transfer a snapshot, so that no sender can change what has arrived before. Its rules then also keep the
  /// newest of `last` days, and of at least two, so that a flood of new ones takes only today's place.
  public var snapshots: Snapshots?

  /// Where dot names may go directly into a home folder.
  package enum DotNames: Sendable { case nowhere, intoTheFolderItself, anywhere }
  package var dotNames = DotNames.nowhere
  /// Nobody has named the folder, so it takes no dot names where a home folder would not.
  package var isFolderUnnamed = false
  /// How many folders at the end of its path may be missing. Where more are, a disk may not be mounted.
  package var foldersToMake = Int.max

  /// The defaults.
  public init() {}

  /// Why the receiver does not take what a sender asks for, if it does not.
  func objection(to sync: SyncOptions) -> Fault? {
    if sync.deletes, !allowsDeleting {
      return Fault(.declined, "the receiver does not let senders delete", hint: Hint.allowDeleting)
    }
    if sync.deletes, onConflict == .rename {
      return Fault(
        .declined, "the receiver keeps both of two files with one name, and a mirror would delete the second")
    }
    return sync.removesSources && !flushes ? .notDurable : nil
  }

  /// It looks at the disk.
  package func checkPath(to folder: BytePath) throws {
    let needed = folder.components.dropLast(foldersToMake).reduce(BytePath(folder.isAbsolute ? "/" : "")) {
      $0.appending($1)
    }
    // Any other trouble shows when the folder is opened.
    guard !needed.isEmpty,
      case .success(nil) = Result(catching: { try LinuxHandle.workingFolder.status(of: needed, following: true) })
    else { return }
    throw Fault(.destination, "the receiver has no folder \"\(needed)\"", hint: Hint.makePath)
  }

  /// It looks at the disk.
  package func rules(for proposal: Proposal, into folder: BytePath, protecting peer: PeerOptions) throws
    -> Destination.Rules
  {
    let (disk, sync) = (LinuxHandle.workingFolder, proposal.sync)
    var rules = Destination.Rules()
    try checkPath(to: folder)
    if proposal.sync.aim != .verification, let snapshot = folder.enclosingSnapshot {
      throw Fault(
        .declined, "\"\(folder)\" is in the snapshot \(snapshot), which is never changed",
        hint: "To restore from it, name it first. A new snapshot goes into the folder that holds it.")
    }
    rules.onConflict =
      switch onConflict {
      case .backup: sync.deletes && chosenPolicy == nil ? .overwrite : .backup
      case .overwrite: .overwrite
      case .skip: .skip
      case .rename: .rename
      }
    let keepsModes = sync.archives && !proposal.safeguards.leftAlone.contains(.widerModes)
    (rules.setsModes, rules.umask) = (proposal.safeguards.setsModes || keepsModes || sync.deletes, Machine.umask)
    (rules.flushes, rules.isDryRun, rules.backupFolder) = (flushes, proposal.isDryRun, backupFolder?.path)
    rules.modes = modes.map { ($0.files & 0o7777, $0.folders & 0o7777) }
    rules.opensFolders = sync.deletes || keepsModes && (allowsDeleting || allowsOwners)
    var own = peer.ownPaths
    // It must be there before any sender can put a link in its place.
    if let backups = rules.backupFolder, !proposal.isDryRun || (try? disk.status(of: backups)) != nil {
      do { _ = try disk.makeFolders(backups, mode: 0o777) } catch { throw Fault(writing: "to \"\(backups)\"", error) }
      guard (try? backups.resolved()) != (try? folder.resolved()) else {
        throw Fault(.invalidArgument, "the folder for backups cannot be the one that is received into")
      }
      own.append(backups)
    }
    let homes = dotNames == .anywhere ? [] : Machine.homes + (isFolderUnnamed ? [folder] : [])
    rules.forbidden = ForbiddenNames(ownPaths: own, homes: homes, from: disk)
    if dotNames == .intoTheFolderItself, let status = try? disk.status(of: folder, following: true) {
      rules.forbidden.allowDotNames(in: status.identity)
    }
    return rules
  }
}

extension Fault {
  static let notDurable = Fault(
    .declined, "the receiver does not flush files to disk, so the sources cannot be removed")
}
