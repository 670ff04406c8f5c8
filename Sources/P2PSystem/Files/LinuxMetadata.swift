import CLinux
import Glibc

struct LinuxMetadata: Metadata {
  let handle: LinuxHandle
  let path: BytePath?
  let follows: Bool
  private var number: Int32 { handle.number }

  /// The most that Linux allows for a value, and for the list of names.
  private static let largest = 1 << 16
  private static let hasProc = access("/proc/self/fd", F_OK) == 0

  func attributeNames() throws(SystemError) -> [BytePath] {
    // The way through `/proc` costs twice as much as a `statx`.
    if path?.withCString({ linux_is_known_to_lack_attributes(number, $0, follows) }) == true { return [] }
    return try read { linux_list_attributes($0, $1, follows, $2, $3) }.split(separator: 0).map { BytePath($0) }
  }

  func attribute(_ name: BytePath) throws(SystemError) -> [UInt8] {
    try read { file, path, room, size in name.withCString { linux_get_attribute(file, path, follows, $0, room, size) } }
  }

  func setAttribute(_ name: BytePath, to value: [UInt8]?) throws(SystemError) {
    try systemCall {
      withTarget { file, path in
        name.withCString { name in
          value.map { linux_set_attribute(file, path, name, $0, $0.count) } ?? linux_remove_attribute(file, path, name)
        }
      }
    }
  }

  func setOwner(_ owner: UInt32?, group: UInt32?) throws(SystemError) {
    let flags = path == nil ? linux_at_empty_path : AT_SYMLINK_NOFOLLOW
    try systemCall { (path ?? "").withCString { fchownat(number, $0, owner ?? .max, group ?? .max, flags) } }
  }

  func setMode(_ mode: UInt16) throws(SystemError) {
    guard let path else { return try handle.setMode(mode) }
    try systemCall { path.withCString { fchmodat(number, $0, mode_t(mode), 0) } }
  }

  /// Asks for the size first, since most answers are empty.
  private func read(_ call: (Int32, UnsafePointer<CChar>?, UnsafeMutablePointer<CChar>?, Int) -> Int)
    throws(SystemError) -> [UInt8]
  {
    guard try systemCall({ withTarget { call($0, $1, nil, 0) } }) > 0 else { return [] }
    let room = UnsafeMutablePointer<CChar>.allocate(capacity: Self.largest)
    defer { room.deallocate() }
    let count = try systemCall { withTarget { call($0, $1, room, Self.largest) } }
    return Array(UnsafeRawBufferPointer(start: room, count: count))
  }

  /// The calls for attributes take no folder before Linux 6.13, so the folder is named through `/proc`. A jail may have
  /// none, and there the file is opened.
  private func withTarget<Result>(_ body: (Int32, UnsafePointer<CChar>?) -> Result) -> Result {
    guard let path else { return body(number, nil) }
    if path.isAbsolute || number == AT_FDCWD { return path.withCString { body(number, $0) } }
    if !Self.hasProc, [.file, .folder].contains(try? handle.status(of: path, following: follows)?.kind),
      let file = try? handle.open(path, .read(following: follows)) as? LinuxHandle
    {
      return withExtendedLifetime(file) { body(file.number, nil) }
    }
    let whole = BytePath("/proc/self/fd/\(number)").appending(path)
    return withExtendedLifetime(handle) { whole.withCString { body(number, $0) } }
  }
}
