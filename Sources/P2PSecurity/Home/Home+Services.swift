import P2PSystem

// Releases 1.0 and 1.1 kept the peers of applications in the command's home, where nothing says whose a peer is. So a
// service type starts with all of those. The command lists the keys that it has paired since, which no service gets.
extension Home {
  package static let commandServiceType = "p2pcp"

  /// A line a fingerprint.
  private static let ownPeersFormat = StoredFormat(
    kind: "own-peers", largest: PeerList.format.largest, remedy: "Repair it or restore it from a backup.")

  /// The home at `path`, or else that of the service type. It lies within the command's, and so is hidden with it.
  package static func of(serviceType: String, at path: BytePath?) throws -> Home {
    let usual = try Home(path: path)
    guard path == nil, case let type = serviceType.lowercased(), type != commandServiceType else { return usual }
    guard let name = Name(BytePath(type)) else {
      throw SecurityError("\"\(printable(serviceType.utf8))\" is not a service type")
    }
    let home = try Home(path: usual.servicesFolder.appending(name.path))
    do {
      try home.takeOverEarlierPeers(from: usual)
    } catch let error as SecurityError where error.isUnwritable && (try? usual.openShared("lock")) == nil {
      // A home that can only be read still says who is paired, and nobody can be added to it.
      return usual
    }
    return home
  }

  /// The homes of the service types that have one within this.
  package func serviceHomes() throws -> [Home] {
    guard try LinuxHandle.workingFolder.status(of: servicesFolder) != nil else { return [] }
    var homes: [Home] = []
    try LinuxHandle.workingFolder.open(servicesFolder, .folder(following: true)).forEachName {
      homes.append(try Home(path: servicesFolder.appending($0.path)))
    }
    return homes
  }

  /// Comes before the list of peers is stored, so that no crash leaves a new peer unmarked.
  func noteOwnPeers(changingFrom before: PeerList, to after: PeerList) throws {
    let (known, keys) = (Set(before.records.map(\.fingerprint)), after.records.map(\.fingerprint))
    guard !known.isSuperset(of: keys) else { return }
    let earlier = known.subtracting(try ownPeers())
    let text = Self.ownPeersFormat.text(keys.filter { !earlier.contains($0) }.map(\.description))
    try writing { try file(Self.ownPeersFormat).replacePrivateFile(with: text) }
  }

  private var servicesFolder: BytePath { path.appending("services") }

  private func ownPeers() throws -> Set<Fingerprint> {
    let (format, subject) = (Self.ownPeersFormat, "\(file(Self.ownPeersFormat))")
    let lines = try read(format).map { try format.lines(of: $0, subject: subject) } ?? []
    return Set(
      try lines.map { line in
        guard let key = line.words(1).flatMap({ Fingerprint($0[0]) }) else {
          throw format.damaged(subject, "line \(line.number): not a fingerprint")
        }
        return key
      })
  }

  /// Those peers know this machine by the command's identity, so that comes along. It is written last, and marks the
  /// home as set up.
  private func takeOverEarlierPeers(from command: Home) throws {
    guard try storedIdentity() == nil, let identity = try command.storedIdentity() else { return }
    let (all, own) = (try command.peers(), try command.ownPeers())
    let earlier = PeerList(records: all.records.filter { !own.contains($0.fingerprint) })
    guard !earlier.records.isEmpty else { return }
    try changing {
      guard try storedIdentity() == nil else { return }
      try store(earlier, over: peers())
      try writing { try file(Identity.format).replacePrivateFile(with: identity.text) }
    }
  }
}
