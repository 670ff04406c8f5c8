import P2PSystem
import P2PWire

/// A POSIX ACL as Linux has it in an attribute: four bytes of version, then for each rule a tag, the permissions and
/// an id, of two, two and four little-endian bytes.
extension Ownership.Attribute {
  static let access: BytePath = "system.posix_acl_access"
  private static let (userTag, ownGroupTag, groupTag): (UInt8, UInt8, UInt8) = (2, 4, 8)

  var isAccessList: Bool { name.isAccessList }
  private var rules: StrideTo<Int> { stride(from: 4, to: isAccessList ? value.count - 7 : 4, by: 8) }

  /// The users and groups that an ACL names.
  var accounts: [Ownership.Account] { rules.compactMap(account) }

  /// What the file's own group may do. The group bits of its mode are the ACL's mask, which may allow more.
  var groupPermissions: UInt16? { rules.first { value[$0] == Self.ownGroupTag }.map { UInt16(value[$0 + 2] & 7) } }

  /// With other ids, in the order that the kernel and its tools keep.
  func mappingAccounts(_ id: (Ownership.Account) -> UInt32) -> Self {
    guard isAccessList else { return self }
    let mapped = rules.map { start -> (order: UInt64, bytes: [UInt8]) in
      let id = account(at: start).map(id) ?? .max
      return (
        UInt64(value[start]) << 32 | UInt64(id),
        value[start..<start + 4] + withUnsafeBytes(of: id.littleEndian, Array.init)
      )
    }
    return Self(name, value.prefix(4) + mapped.sorted { $0.order < $1.order }.flatMap(\.bytes))
  }

  private func account(at start: Int) -> Ownership.Account? {
    guard value[start] == Self.userTag || value[start] == Self.groupTag else { return nil }
    let id = value[start + 4..<start + 8].reversed().reduce(0) { $0 << 8 | UInt32($1) }
    return Ownership.Account(id, isGroup: value[start] == Self.groupTag)
  }
}

extension Metadata {
  /// Nil if there is none.
  func accessList() throws(SystemError) -> Ownership.Attribute? {
    do { return Ownership.Attribute(Ownership.Attribute.access, try attribute(Ownership.Attribute.access)) } catch {
      guard [.noAttribute, .notSupported, .notImplemented].contains(error) else { throw error }
      return nil
    }
  }

  /// What the mode must be for the group to gain nothing when the ACL is left behind. If that cannot be read, the group
  /// gets only what everybody has.
  func modeWithoutAccessList(_ mode: UInt16) -> UInt16 {
    do { return mode & (0o7707 | (try accessList()?.groupPermissions ?? 7) << 3) } catch { return mode.groupAsOthers }
  }
}

extension UInt16 {
  /// As a mode: without what the group may do and others may not.
  var groupAsOthers: UInt16 { self & (0o7707 | (self & 7) << 3) }

  /// As the mode of a folder.
  package var keepsSomebodyOut: Bool { self & 0o055 != 0o055 }
}

extension FileStatus {
  /// Only then is it worth a look at the ACL: what others may do as well, the group cannot gain.
  var groupBitsMayBeMask: Bool { mode >> 3 & ~mode & 7 != 0 }
}

extension BytePath {
  /// XFS shows root each ACL a second time under such a name, where to remove it removes the ACL.
  var isCopyOfAccessList: Bool { self == "trusted.SGI_ACL_FILE" || self == "trusted.SGI_ACL_DEFAULT" }

  var isAccessList: Bool { self == Ownership.Attribute.access || self == "system.posix_acl_default" }
}
