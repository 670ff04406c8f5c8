import P2PSystem

/// The `[peer NAME]` sections, on a line that may name several peers or none.
extension Arguments {
  var hasPeerSections: Bool { settings.contains { if case .peer = $0.section { true } else { false } } }

  /// The peers that get the same options, with those options. Without peers, it is one group.
  func groups(of peers: [BytePath]) throws(Failure) -> [(arguments: Arguments, peers: [BytePath])] {
    guard !settings.isEmpty, !peers.isEmpty else { return [(self, peers)] }
    var groups: [(arguments: Arguments, peers: [BytePath])] = []
    for peer in peers {
      let own = configured(for: [peer])
      if let index = groups.firstIndex(where: { $0.arguments.given.elementsEqual(own.given, by: ==) }) {
        groups[index].peers.append(peer)
      } else {
        groups.append((own, [peer]))
      }
    }
    guard groups.count > 1 else { return groups }
    // Each group reads the lists for itself, and ends by itself.
    if pipedList != nil { throw Self.differing(groups.map(\.peers[0]), with: "a list from a pipe") }
    if let option = [Option.removeSource, .checksums].first(where: has) {
      throw Self.differing(groups.map(\.peers[0]), with: option.flag)
    }
    return groups
  }

  /// For a command that reads from a peer. If none is named and that could matter, the user picks one now.
  func configuredForSource(_ console: Console) async throws -> Arguments {
    guard hasPeerSections else { return self }
    let peers = has(.source) ? all(.source) : operands.filter(\.isRemotePath)
    if peers.isEmpty, options.contains(.source) {
      let picked = BytePath(try await Caller(self, console).pick(for: .source).name)
      return adding(.source, picked).configured(for: [picked])
    }
    let groups = try groups(of: peers)
    guard groups.count == 1 else { throw Self.differing(groups.map(\.peers[0]), with: "one fetch") }
    return groups[0].arguments
  }

  private static func differing(_ peers: [BytePath], with what: String) -> Failure {
    .usage(
      "the config file has other options for \(peers[0]) than for \(peers[1]), which does not go with \(what)",
      hint: "Give each a line of its own, or add --no-config.")
  }
}
