import P2PSystem
import P2PWire

/// What one transfer may keep of an archive here, and what it has had to leave out.
package final class ArchivePolicy: Sendable {
  /// Owners, groups, setuid and setgid, devices, and attributes other than ACLs and the user's.
  package let allowsOwners: Bool
  /// False where the receiver chooses the modes itself.
  let allowsAccessLists: Bool
  /// As `Safeguards.leftAlone`. It is neither set nor missed.
  package let leftAlone: NotKept
  private let isRoot = Accounts.user == 0
  private let ownGroups = Accounts.ownGroups
  private let ids = Locked<[Ownership.Account: UInt32]>([:])
  private let losses = Locked<NotKept>([])

  package init(allowsOwners: Bool, allowsAccessLists: Bool, leftAlone: NotKept = []) {
    (self.allowsOwners, self.allowsAccessLists, self.leftAlone) = (allowsOwners, allowsAccessLists, leftAlone)
  }

  package var notKept: NotKept { losses.value.subtracting(leftAlone.subtracting(.widerModes)) }
  package var isPrivileged: Bool { allowsOwners && isRoot }

  package func note(_ loss: NotKept) { losses.withLock { $0.formUnion(loss) } }

  var givesOwners: Bool { isPrivileged && !leftAlone.contains(.owners) }

  func mayGive(group: UInt32) -> Bool {
    allowsOwners && !leftAlone.contains(.groups) && (isRoot || ownGroups.contains(group))
  }

  func manages(_ attribute: BytePath) -> Bool {
    guard !leftAlone.contains(attribute.loss) else { return false }
    guard !attribute.isAccessList else { return allowsAccessLists }
    return isPrivileged && !attribute.isCopyOfAccessList || attribute.bytes.starts(with: "user.".utf8)
  }

  /// The id of that name here, or else the sender's own number.
  func id(of account: Ownership.Account) -> UInt32 {
    guard let name = account.name else { return account.id }
    return ids.withLock { ids in
      if ids.count > 4096 { ids = [:] }
      let id = ids[account] ?? Accounts.id(of: name.path, isGroup: account.isGroup) ?? account.id
      ids[account] = id
      return id
    }
  }
}
