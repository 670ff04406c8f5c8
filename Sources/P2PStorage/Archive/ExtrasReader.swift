import P2PCodec
import P2PSystem
import P2PWire

/// Makes the `Extras` of a walk's entries.
final class ExtrasReader {
  private let sync: SyncOptions
  private let options: WalkOptions
  private let leftAlone: NotKept
  private var names: [Ownership.Account: Name?] = [:]
  /// Most entries have the block of the one before.
  private var last: (owner: UInt32, group: UInt32, block: [UInt8])?
  /// In a move: each linked file as it was first seen, and how many of its names are still to come.
  private var namesToCome: [Checksum: (first: FileStatus, count: UInt32)] = [:]
  private let ownRemovals: OwnRemovals?

  /// Whether each device is one of Linux's own disks.
  private var nativeDevices: [UInt64: Bool] = [:]

  /// Nil if the transfer has no extras.
  init?(_ sync: SyncOptions, _ options: WalkOptions, leftAlone: NotKept = [], ownRemovals: OwnRemovals? = nil) {
    guard sync.hasExtras else { return nil }
    (self.sync, self.options, self.leftAlone, self.ownRemovals) = (sync, options, leftAlone, ownRemovals)
  }

  /// The verification of a plain copy needs one only to know that setuid or setgid is the source's own.
  func hasBlock(for status: FileStatus) -> Bool { sync.archives || sync.removesSources || status.mode & 0o6000 != 0 }

  /// Attributes are left out as far as it takes to fit `room`.
  func block(of path: BytePath, in parent: any Handle, _ status: FileStatus, room: Int) -> [UInt8] {
    let isLinked = sync.archives && !leftAlone.contains(.hardLinks) && status.kind != .folder && hasOtherNames(status)
    let isOrdinary =
      !isLinked && !sync.removesSources && status.mode & 0o6000 == 0
      && (try? parent.metadata(of: path, following: options.followsLinks).attributeNames().isEmpty) == true
    if isOrdinary, let last, last.owner == status.owner, last.group == status.group { return last.block }
    var extras = Extras()
    extras.ownership =
      sync.archives || sync.aim == .verification ? ownership(of: path, in: parent, status, room: room) : nil
    extras.hardLinkGroup = isLinked ? Extras.HardLinkGroup(key: status.linkKey, count: status.links) : nil
    if sync.removesSources {
      let device = status.identity.device
      nativeDevices[device] = nativeDevices[device] ?? (try? parent.open(path.folder, .passage).traits().isNative)
      (extras.origin, extras.mayBeView) = (status.versionKey, nativeDevices[device] != true)
    }
    if isOrdinary { last = (status.owner, status.group, extras.block) }
    return extras.block
  }

  private func hasOtherNames(_ status: FileStatus) -> Bool {
    guard sync.removesSources, status.links > 1 || !namesToCome.isEmpty else { return status.links > 1 }
    let known = namesToCome.removeValue(forKey: status.linkKey)
    if case let (first, count) = known ?? (status, status.links), count > 1 {
      namesToCome[status.linkKey] = (first, count - 1)
    }
    // A further name is removed without being read, and a rewrite can keep the size and the time.
    guard let first = known?.first else { return status.links > 1 }
    return ownRemovals?.isUnchanged(status, since: first) ?? status.isSameVersion(as: first)
  }

  func ownership(of path: BytePath, in parent: any Handle, _ status: FileStatus, room: Int) -> Ownership {
    var ownership = Ownership(owner: status.owner, group: status.group, mode: status.mode)
    ownership.accounts = named([.init(status.owner, isGroup: false), .init(status.group, isGroup: true)])
    let metadata = parent.metadata(of: path, following: options.followsLinks)
    var attributeNames: [BytePath] = []
    do { attributeNames = try metadata.attributeNames() } catch { ownership.lacksAttributes = error != .notSupported }
    attributeNames.removeAll { $0.isCopyOfAccessList || leftAlone.contains($0.loss) }
    var room = room - 640  // For the two accounts, and the rest of the block.
    // The ACLs get their room first.
    for name in attributeNames.sorted(by: { $0.isAccessList == $1.isAccessList ? $0.precedes($1) : $0.isAccessList }) {
      let attribute = (try? metadata.attribute(name)).map { Ownership.Attribute(name, $0) }
      let accounts = named(attribute?.accounts ?? [])
      let size = accounts.reduce(name.bytes.count + 8) { $0 + 10 + ($1.name?.bytes.count ?? 0) }
      guard let attribute, size + attribute.value.count <= room else {
        ownership.lacksAttributes = true
        continue
      }
      room -= size + attribute.value.count
      ownership.attributes.append(attribute)
      ownership.accounts += accounts
    }
    return ownership
  }

  /// Those that have a name. As in rsync, number 0 is the same everywhere.
  private func named(_ accounts: [Ownership.Account]) -> [Ownership.Account] {
    guard options.namesAccounts else { return [] }
    if names.count > 4096 { names = [:] }
    return accounts.filter { $0.id != 0 }.compactMap { account in
      let name = names[account] ?? Accounts.name(of: account.id, isGroup: account.isGroup).flatMap { Name($0) }
      names[account] = name
      return name.map { Ownership.Account(account.id, isGroup: account.isGroup, name: $0) }
    }
  }
}
