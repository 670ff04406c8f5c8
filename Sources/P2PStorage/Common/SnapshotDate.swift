import P2PSystem
import P2PWire

/// The second, in UTC, at which a snapshot was begun. It is also the name of its folder.
package struct SnapshotDate: Hashable, Comparable, Sendable {
  package let time: Timestamp

  private static let format = "%4Y-%m-%dT%H%M%SZ"

  package init(_ time: Timestamp) { self.time = Timestamp(seconds: time.seconds) }

  /// Nil unless it is spelled just as `name` would be.
  package init?(_ name: Name) {
    guard let time = Timestamp(name.path, format: "%Y-%m-%dT%H%M%SZ"), Self(time).name == name else { return nil }
    self.init(time)
  }

  package var name: Name { Name(known: time.formatted(Self.format)) }

  package static func < (first: Self, second: Self) -> Bool { first.time < second.time }

  /// Those in a folder, the oldest first. A file or link of such a name is none.
  package static func all(in folder: any Handle) throws -> [Self] {
    var dates: [Self] = []
    try folder.forEachName { name in
      if let date = Self(name), try folder.status(of: name.path)?.kind == .folder { dates.append(date) }
    }
    return dates.sorted()
  }
}
