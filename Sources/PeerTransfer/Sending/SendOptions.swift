import P2PStorage
import P2PSystem
import P2PWire

/// What to send of some resources, and where to.
public struct SendOptions: Sendable {
  /// A relative folder under the receiver's.
  public var folder: RawPath?
  /// The lines of a `.gitignore`, as if it lay at the top of each folder that is sent, and rsync's `- ` and `+ ` lines. An
  /// entry fails if a plain line matches it only as rsync reads patterns.
  public var excludes: [RawPath] = []
  /// Sends what links point to.
  public var followsLinks = false
  /// Compares contents even where size and modification time agree.
  public var comparesContents = false
  /// Reports what would be sent, and changes nothing.
  public var isDryRun = false
  /// Up to 2 KiB of your own, which the receiver sees as `Offer.context`.
  public var context: [UInt8] = []
  /// Leaves out the files that were modified more recently than this.
  public var minimumAge: Duration?
  /// Sends another mount as an empty folder.
  public var staysOnVolume = false
  /// Leaves out what git ignores. In a working tree, that takes the `git` command.
  public var honoursGitignore = false
  /// Also carries hard links, extended attributes, ACLs and special files and, with the receiver's leave, owners.
  public var archives = false
  /// As `Safeguards.leftAlone`.
  package var leftAlone: NotKept = []
  /// An archive's users and groups keep their numbers, and not their names.
  public var usesNumericIDs = false
  /// Makes each folder equal to its source, by deleting what that lacks and the excludes do not protect.
  public var deletes = false
  /// With more than this to delete, nothing is.
  public var maximumDeletions: Int?
  /// Lets a mirror empty a folder whose source holds no file, and so may be a disk that is not mounted.
  public var allowsEmpty = false
  /// Gives each file the source's mode, even where that is wider than the file it replaces or the receiver's umask. An
  /// archive and a mirror do so anyway.
  public var setsModes = false
  /// As `Safeguards.isTypedForRsync`.
  package var isTypedForRsync = false
  /// Leaves the files that are newer at the receiver.
  public var keepsNewer = false
  /// Removes each file and link here once the peer has flushed it, unless it has changed since. Folders stay.
  public var removesSources = false
  /// Lands in a new dated folder, in the receiver's or in `folder`. To remove older ones needs its permission to delete.
  public var snapshots: Snapshots?
  /// Changes nothing, and instead reads both sides from their disks. Each entry that `differs` is reported.
  public var verifies = false
  private(set) var compiledExcludes: Excludes?
  private(set) var sharedRemoval: SourceRemoval?

  /// The defaults.
  public init() {}

  /// Takes the place of `excludes`, for a list that is long, or goes to many peers: they all share the result.
  package mutating func compileExcludes(_ lines: some Sequence<ArraySlice<UInt8>>) {
    compiledExcludes = Excludes(lines: lines)
  }

  /// Makes `removesSources` wait for so many calls of `send`, each with a copy of these options.
  mutating func shareRemoval(among peers: Int) { sharedRemoval = makeRemoval(peers: peers) }

  func makeRemoval(peers: Int) -> SourceRemoval {
    SourceRemoval(peers: peers, isDryRun: isDryRun, hasMinimumAge: minimumAge != nil)
  }

  var safeguards: Safeguards {
    var safeguards = Safeguards()
    (safeguards.allowsEmpty, safeguards.setsModes) = (
      allowsEmpty && (deletes || snapshots != nil) || verifies, setsModes
    )
    (safeguards.isTypedForRsync, safeguards.leftAlone) = (isTypedForRsync, leftAlone)
    return safeguards
  }

  var allExcludes: Excludes { compiledExcludes ?? Excludes(lines: excludes.map(\.path)) }

  /// As a request carries them. Nil if they are too many.
  var patternLines: [BytePath]? { allExcludes.text?.split(separator: 0).map { BytePath($0) } }

  var walk: WalkOptions {
    var walk = WalkOptions()
    (walk.followsLinks, walk.staysOnVolume, walk.readsIgnoreFiles) = (followsLinks, staysOnVolume, honoursGitignore)
    (walk.namesAccounts, walk.minimumAge) = (
      !usesNumericIDs, minimumAge.flatMap { $0 > .zero ? $0 : removesSources ? .zero : nil }
    )
    return walk
  }

  var sync: SyncOptions {
    var sync = SyncOptions()
    (sync.archives, sync.deletes, sync.keepsNewer) = (archives, deletes, keepsNewer)
    sync.mostDeletions = deletes ? maximumDeletions.map { min(max($0, 0), Int(Limits.number)) } : nil
    sync.removesSources = removesSources
    // A snapshot holds only what is sent.
    if let snapshots {
      (sync.aim, sync.deletes, sync.mostDeletions) = (.snapshot(keeping: snapshots.keepRules), false, nil)
    }
    if verifies {
      sync = SyncOptions()
      (sync.aim, sync.archives, sync.deletes) = (.verification, archives, true)
    }
    return sync
  }

  /// For a peer at which all goes into a folder of its own.
  func placed(under outer: BytePath) throws -> SendOptions {
    var options = self
    if !outer.isEmpty { options.folder = RawPath(path: outer.appending(BytePath(try folderNames()))) }
    return options
  }

  /// The names of `folder`.
  func folderNames() throws -> [Name] {
    guard let names = (folder?.path ?? "").names, names.count < Limits.depth else {
      throw Fault(
        .invalidArgument, "\"\(folder ?? "")\" is not a folder under the receiver's",
        hint: "Give a relative path without \"..\", in under \(Limits.depth) parts of at most \(Name.longest) bytes.")
    }
    return names
  }
}
