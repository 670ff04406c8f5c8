import P2PCodec
import P2PSystem
import P2PWire

/// The `Proposal.sourceKeys`. They go by paths, since a source stays the same job when it is restored or made anew.
extension Checksum {
  /// Containers have no id, and clones share one.
  private static let machine =
    ((try? LinuxHandle.workingFolder.open("/etc/machine-id", .read(following: true)).read(32, at: 0)) ?? [])
    + Machine.hostName + [0]

  /// For a pipe or a URL.
  package init(ofSourceNamed name: Name) { self.init(of: Self.machine + name.bytes) }

  /// The last key that an offer has room for stands for all further sources too, in any order.
  static func keys(ofSourcesAt paths: some Sequence<BytePath>) -> [Checksum] {
    let start = (try? BytePath(".").resolved().components) ?? []
    return paths.reduce(into: []) { keys, path in
      let names = path.components.reduce(path.isAbsolute ? [] : start) { $1 == ".." ? $0.dropLast() : $0 + [$1] }
      let key = Checksum(of: machine + names.flatMap { [.slash] + $0.bytes })
      let earlier = keys.count == Proposal.namesShown ? keys.removeLast() : Checksum(high: 0, low: 0)
      keys.append(Checksum(high: earlier.high &+ key.high, low: earlier.low &+ key.low))
    }
  }
}
