import Glibc

/// Unix sockets with a name in a folder.
extension Socket {
  /// Only the owner of the folder, which is made if need be, can open it. It has its name only once it listens, so one
  /// that refuses a connection has been left behind.
  package init(listeningPrivatelyAs name: BytePath, in path: BytePath) throws {
    let (folder, draft) = (try path.openPrivateFolder(), BytePath([.dot] + name.bytes))
    try self.init(reaching: draft, in: path) { fchmod($0, 0o600) == 0 ? bind($0, $1, $2) : -1 }
    try systemCall { listen(descriptor.number, 64) }
    if case let model = try folder.status(), model.owner != geteuid() {
      try? folder.metadata(of: draft).setOwner(model.owner, group: model.group)
    }
    try folder.rename(draft, to: name, in: folder, replacing: true)
  }

  package init(connectingTo name: BytePath, in folder: BytePath) throws(SystemError) {
    try self.init(reaching: name, in: folder) { connect($0, $1, $2) }
  }

  /// An address has room for 107 bytes, so the folder goes by its descriptor.
  private init(reaching name: BytePath, in path: BytePath, _ call: (Int32, UnsafePointer<sockaddr>, socklen_t) -> Int32)
    throws(SystemError)
  {
    let type = Int32(SOCK_STREAM.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
    self.init(Descriptor(owning: try systemCall { socket(AF_UNIX, type, 0) }))
    let folder = try Descriptor(reading: path)
    defer { withExtendedLifetime(folder) {} }
    let way = BytePath("/proc/self/fd/\(folder.number)").appending(name).bytes
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    guard way.count < MemoryLayout.size(ofValue: address.sun_path) else { throw .nameTooLong }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: way) }
    try systemCall {
      withUnsafeBytes(of: address) {
        call(descriptor.number, $0.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
      }
    }
  }
}
