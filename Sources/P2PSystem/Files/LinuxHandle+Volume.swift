import CLinux
import Glibc

extension BytePath {
  /// In bytes. The free ones are those that an ordinary user may fill.
  package func volumeSpace() throws(SystemError) -> (free: Int, total: Int) {
    var volume = statvfs()
    try systemCall { withCString { statvfs($0, &volume) } }
    func bytes(_ blocks: fsblkcnt_t) -> Int { Int(clamping: UInt128(blocks) * UInt128(volume.f_frsize)) }
    return (bytes(volume.f_bavail), bytes(volume.f_blocks))
  }
}

/// What depends on the kind of file system.
extension LinuxHandle {
  /// By its magic number.
  enum VolumeKind: Int64 {
    case ext4 = 0xEF53
    case xfs = 0x5846_5342
    case btrfs = 0x9123_683E
    case f2fs = 0xF2F5_2010
    case tmpfs = 0x0102_1994
    case overlay = 0x794C_7630
    case fat = 0x4D44
    case exfat = 0x2011_BAB0
    case fuse = 0x6573_5546
    case nfs = 0x6969
    case cifs = 0xFF53_4D42
    case smb2 = 0xFE53_4D42
  }

  private enum Flag {
    static let (compressed, noDump, encrypted): (Int32, Int32, Int32) = (0x4, 0x40, 0x800)
    static let (noCopyOnWrite, casefold): (Int32, Int32) = (0x80_0000, 0x4000_0000)
  }

  /// The major and the minor version.
  private static let kernel: (Int, Int) = {
    var system = utsname()
    uname(&system)
    let release = withUnsafeBytes(of: system.release) { String(decoding: $0, as: UTF8.self) }
    let numbers = release.split { !$0.isNumber }.compactMap { Int($0) } + [0, 0]
    return (numbers[0], numbers[1])
  }()

  /// A volume that has no flags fails the call.
  private var flags: Int32 {
    var flags: Int32 = 0
    linux_inode_flags(number, &flags)
    return flags
  }

  func volume() throws(SystemError) -> (kind: VolumeKind?, free: UInt64) {
    var (type, free): (Int64, UInt64) = (0, 0)
    try systemCall { linux_volume_status(number, &type, &free) }
    return (VolumeKind(rawValue: type), free)
  }

  package func flushVolume() throws(SystemError) {
    try systemCall { linux_syncfs(number) }
    // Until Linux 5.17 syncfs drops the error of the journal's commit.
    if Self.kernel < (5, 17) { try flush() }
  }

  package func traits() throws(SystemError) -> VolumeTraits {
    let kind = try volume().kind
    let isNative = [.ext4, .xfs, .btrfs, .f2fs, .tmpfs, .overlay].contains(kind)
    // Before Linux 5.8 syncfs reports no failed write-back, and on overlayfs none of the volume underneath.
    let isReliable = kind == .tmpfs || [.ext4, .xfs, .btrfs, .f2fs].contains(kind) && Self.kernel >= (5, 8)
    var traits = VolumeTraits(
      isNative: isNative, hasReliableVolumeFlush: isReliable, mayFoldNames: !isNative || flags & Flag.casefold != 0)
    traits.mayFollowLinks = kind == .fuse
    return traits
  }

  package var freeSpace: UInt64? {
    guard let (kind, free) = try? volume() else { return nil }
    let storesAsIs = [.ext4, .xfs, .tmpfs, .fat, .exfat].contains(kind) || kind == .btrfs && !compresses
    return storesAsIs ? free : nil
  }

  private var compresses: Bool {
    guard flags & Flag.compressed == 0, let mount = try? status().mount,
      let table = try? Self.workingFolder.open("/proc/self/mountinfo", .read(following: true)).read(1 << 20, at: 0),
      let line = table.split(separator: .newline).first(where: { $0.starts(with: "\(mount) ".utf8) })
    else { return true }
    return line.split(separator: UInt8(ascii: ",")).contains { $0.starts(with: "compress".utf8) }
  }

  package var writers: Writers {
    // There the server decides about leases.
    guard case let (kind, _)? = try? volume(), ![.nfs, .cifs, .smb2].contains(kind) else { return .unknown }
    guard linux_try_read_lease(number) == 0 else { return errno == EAGAIN ? .present : .unknown }
    // What a FUSE daemon serves can be reached in other ways too, unless it is a disk. Only that has a major number.
    return kind == .fuse && ((try? status().identity.device) ?? 0) & 0xFFF00 == 0 ? .unknown : .absent
  }

  package func inheritance(_ status: FileStatus) -> Inheritance {
    // A volume that lacks one of these features fails the call, and passes nothing on.
    var inheritance = Inheritance()
    if mode_t(status.mode) & S_ISGID != 0 { inheritance.group = status.group }
    if (try? metadata.attributeNames())?.isEmpty != true {
      for name: BytePath in ["system.posix_acl_default", "security.selinux"] {
        inheritance.attributes[name] = (try? metadata.attribute(name)).flatMap { $0.isEmpty ? nil : $0 }
      }
    }
    inheritance.flags = flags & (Flag.compressed | Flag.noDump | Flag.encrypted | Flag.noCopyOnWrite | Flag.casefold)
    linux_project(number, &inheritance.project)
    return inheritance
  }
}
