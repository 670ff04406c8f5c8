import P2PCodec
import P2PSystem
import P2PWire

/// The `Proposal.sourceKeys`. They go by paths, since a source stays the same job when it is restored or made anew.
extension Checksum {
  private static let machine =
    (try? LinuxHandle.workingFolder.open("/etc/machine-id", .read(following: true)).read(32, at: 0)) ?? []

  /// For a pipe or a URL.
  package init(ofSourceNamed name: Name) { self.init(of: Self.machine + name.bytes) }

  init(ofSourceAt path: BytePath) {
    let start = path.isAbsolute ? [] : (try? BytePath(".").resolved().components) ?? []
    let names = path.components.reduce(start) { $1 == ".." ? $0.dropLast() : $0 + [$1] }
    self.init(of: Self.machine + names.flatMap { [.slash] + $0.bytes })
  }
}
