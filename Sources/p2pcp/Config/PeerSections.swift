import P2PSecurity
import P2PSystem
import PeerTransfer

/// The `[peer NAME]` sections, on a line that may name several peers or none.
extension Arguments {
  var hasPeerSections: Bool { settings.contains { $0.peer != nil } }

  /// The peers that get the same options, with those options. Without peers, it is one group.
  func groups(of peers: [BytePath]) throws(Failure) -> [(arguments: Arguments, peers: [BytePath])] {
    guard !settings.isEmpty, !peers.isEmpty else { return [(self, peers)] }
    var groups: [(arguments: Arguments, peers: [BytePath])] = []
    for peer in peers {
      let own = configured(for: [peer])
      try own.checkNoSectionIsMisspelt()
      if let index = groups.firstIndex(where: { $0.arguments.given.elementsEqual(own.given, by: ==) }) {
        groups[index].peers.append(peer)
        groups[index].arguments.peerNames += own.peerNames
      } else {
        groups.append((own, [peer]))
      }
    }
    guard groups.count > 1 else { return groups }
    // Each group reads the lists for itself, and ends by itself.
    if pipedFile != nil { throw Self.differing(groups.map(\.peers[0]), with: "a list or a key from a pipe") }
    if let option = [Option.removeSource, .checksums].first(where: has) {
      throw Self.differing(groups.map(\.peers[0]), with: option.flag)
    }
    return groups
  }

  /// For a command that reads from a peer. If none is named and that could matter, the user picks one now.
  func configuredForSource(_ console: Console) async throws -> Arguments {
    guard hasPeerSections else { return self }
    let peers = has(.source) ? all(.source) : operands.filter(\.isRemotePath)
    if peers.isEmpty, options.contains(.source) { return try await pickingPeer(for: .source, console) }
    let groups = try groups(of: peers)
    guard groups.count == 1 else { throw Self.differing(groups.map(\.peers[0]), with: "one fetch") }
    return groups[0].arguments
  }

  /// The peer's section may change what is copied, so this comes before all else.
  func pickingPeer(for option: Option, _ console: Console) async throws -> Arguments {
    let name = try await Caller(self, console).pick(for: option).name
    var arguments = configured(for: [BytePath(name)])
    try arguments.checkNoSectionIsMisspelt()
    arguments.pickedPeer = name
    return arguments
  }

  /// For each peer with a section, the options for what it sends here.
  var ofSenders: [(name: String, arguments: Arguments)] {
    Set(settings.compactMap(\.peer)).map { ($0, configured(for: [BytePath($0)])) }
  }

  /// A section that keeps files back must not miss its peer by a slip. Names that differ in a number are two machines.
  private func checkNoSectionIsMisspelt() throws(Failure) {
    guard !settings.contains(where: { peerNames.contains(where: $0.isAbout) }) else { return }
    func letters(_ name: String) -> String { name.lowercased().filter(\.isLetter) }
    for setting in settings where Option.omitting.contains(where: { $0.name == setting.name && options.contains($0) }) {
      guard let written = setting.peer, !pairedPeers.contains(where: { setting.isAbout($0.name) }),
        let name = peerNames.first(where: {
          letters($0) != letters(written) && nearest(to: $0, among: [written.lowercased()]) != nil
        })
      else { continue }
      throw Failure.usage(
        "the section of \(Format.quoted(written)) may be meant for \(Format.quoted(name))",
        hint: "Correct its name, or give \(Format.quoted(name)) a section of its own, which may be empty."
      ).located(at: setting.place)
    }
  }

  private static func differing(_ peers: [BytePath], with what: String) -> Failure {
    .usage(
      "\(what) needs the same options for every peer, but the config file gives \(peers[0]) and \(peers[1]) different ones",
      hint: "Use a separate command for each, or add --no-config.")
  }
}
