import P2PSystem
import P2PWire

/// An entry's `Ownership` in this machine's numbers. It is put on in the one order that loses nothing, and in which
/// nobody has a right in between that they had neither before nor after:
///
///     close the mode ► owner and group ► attributes ► ACL ► mode
///
/// A change of owner clears setuid and capabilities, a user's attribute needs a writable file, and an ACL sets the mode.
package final class ArchiveMetadata: Sendable {
  private let policy: ArchivePolicy
  private let owner: UInt32
  private let group: UInt32
  private let specialBits: UInt16
  /// Those that may be set, with the access ACL last.
  private let attributes: [Ownership.Attribute]
  private let isComplete: Bool
  private let groupPermissions: UInt16?
  private let losses = Locked<NotKept>([])

  package init(_ ownership: Ownership, _ policy: ArchivePolicy) {
    func id(_ account: Ownership.Account) -> UInt32 {
      policy.id(of: ownership.accounts.first { $0.id == account.id && $0.isGroup == account.isGroup } ?? account)
    }
    (owner, group) = (id(.init(ownership.owner, isGroup: false)), id(.init(ownership.group, isGroup: true)))
    (self.policy, specialBits, isComplete) = (policy, ownership.specialBits, !ownership.lacksAttributes)
    let kept = ownership.attributes.filter { policy.manages($0.name) }.map { $0.mappingAccounts(id) }
    let access = kept.filter { $0.name == Ownership.Attribute.access }
    attributes = kept.filter { $0.name != Ownership.Attribute.access } + access
    groupPermissions = ownership.attributes.first { $0.name == Ownership.Attribute.access }?.groupPermissions
    for attribute in ownership.attributes where !policy.manages(attribute.name) && !attribute.name.isCopyOfAccessList {
      note(lossOf: attribute.name)
    }
    if !isComplete { note(.attributes) }
  }

  /// Whether something that this receiver is allowed to keep, or any attribute, has been lost so far.
  package var hasLost: Bool {
    let allowed: NotKept = policy.isPrivileged ? NotKept(rawValue: .max) : [.attributes, .accessLists]
    return !losses.value.isDisjoint(with: allowed.subtracting(policy.leftAlone))
  }

  /// Whether `apply` would change nothing.
  package func isOn(_ target: any Metadata, _ status: FileStatus, mode: UInt16, leavingAccessLists: Bool = false)
    -> Bool
  {
    guard !changesAccounts(of: status) else { return false }
    let mode = finalMode(mode, owner: status.owner, group: status.group)
    return (status.kind == .link || mode == status.mode) && changes(to: target, leavingAccessLists).isEmpty
  }

  /// Does all but the last step, and returns the mode for that.
  func apply(to target: any Metadata, _ status: FileStatus, mode: UInt16, leavingAccessLists: Bool = false) throws
    -> UInt16
  {
    var (mode, status, changes) = (mode, status, changes(to: target, leavingAccessLists))
    let changesAccess = changesAccounts(of: status) || changes.contains(where: \.name.isAccessList)
    if status.kind != .link, changesAccess || !changes.isEmpty {
      try? target.setMode(status.mode & (changesAccess ? 0o3700 : 0o7777) | 0o600)
    }
    if changesAccounts(of: status) {
      if policy.givesOwners, try succeeds({ try target.setOwner(owner, group: nil) }) { status.owner = owner }
      if policy.mayGive(group: group), try succeeds({ try target.setOwner(nil, group: group) }) { status.group = group }
      changes = self.changes(to: target, leavingAccessLists)
    }
    for (name, value) in changes where try !succeeds({ try target.setAttribute(name, to: value) }) {
      note(lossOf: name)
      if name == Ownership.Attribute.access { mode &= 0o7707 | (groupPermissions ?? 0) << 3 }
    }
    return finalMode(mode, owner: status.owner, group: status.group)
  }

  func note(_ loss: NotKept) {
    losses.withLock { $0.formUnion(loss) }
    policy.note(loss)
  }

  /// A security label is the receiver's own business, so a copy without the sender's is still whole.
  private func note(lossOf attribute: BytePath) {
    if attribute == "security.selinux" { policy.note(attribute.loss) } else { note(attribute.loss) }
  }

  private func changesAccounts(of status: FileStatus) -> Bool {
    status.owner != owner && policy.givesOwners || status.group != group && policy.mayGive(group: group)
  }

  /// Setuid and setgid are kept only together with whom they stand for.
  private func finalMode(_ mode: UInt16, owner: UInt32, group: UInt32) -> UInt16 {
    if owner != self.owner { note(.owners) }
    if group != self.group { note(.groups) }
    let earned: UInt16 = (owner == self.owner ? 0o4000 : 0) | (group == self.group ? 0o2000 : 0)
    let final = mode | (policy.allowsOwners && policy.allowsAccessLists ? specialBits & earned : 0)
    if final & specialBits != specialBits { note(.specialBits) }
    return final
  }

  /// What to remove, and then what to set. A security label is the receiver's own unless the source has one.
  private func changes(to target: any Metadata, _ leavesAccessLists: Bool) -> [(name: BytePath, value: [UInt8]?)] {
    let present = (try? target.attributeNames()) ?? []
    guard !present.isEmpty || !attributes.isEmpty else { return [] }
    let surplus = present.filter { name in
      (isComplete || name.isAccessList) && policy.manages(name) && name != "security.selinux"
        && !attributes.contains { $0.name == name }
    }
    let differing = attributes.filter { !present.contains($0.name) || (try? target.attribute($0.name)) != $0.value }
    let all: [(name: BytePath, value: [UInt8]?)] = surplus.map { ($0, nil) } + differing.map { ($0.name, $0.value) }
    guard leavesAccessLists, all.contains(where: \.name.isAccessList) else { return all }
    note(.accessLists)
    return all.filter { !$0.name.isAccessList }
  }

  /// Volumes refuse what they cannot keep with many different errors, `ENOSPC` among them.
  private func succeeds(_ call: () throws -> Void) throws -> Bool {
    do { try call() } catch let error as SystemError where error != .inputOutput && !error.isShortage { return false }
    return true
  }
}

extension BytePath {
  /// Of an attribute with this name.
  var loss: NotKept { isAccessList ? .accessLists : .attributes }
}
