import P2PSystem
import P2PWire

/// What a reader has asked for in one folder. A sender that announces anything else has broken the protocol.
package struct Expectation: Sendable {
  private enum Names {
    /// All that a folder holds.
    case contents
    /// Each stands for a whole source. Nil is any name.
    case sources([NamePattern]?)
    case way(to: [Name: [ArraySlice<Name>]])
  }

  private let names: Names
  private let excludes: Excludes
  /// The reader's own patterns.
  package let filter: Filter

  private init(_ names: Names, _ excludes: Excludes, _ filter: Filter) {
    (self.names, self.excludes, self.filter) = (names, excludes, filter)
  }

  /// For the folder that is fetched into.
  package init(_ request: ReadRequest) {
    var excludes = Excludes(lines: request.excludes)
    excludes.isTypedForRsync = request.safeguards.isTypedForRsync
    let filter = Filter().adding(excludes)
    if request.kind == .fetchListed {
      self.init(Self.way(to: request.paths.compactMap { $0.names?[...] }), excludes, filter)
    } else if request.name.map({ $0.names == [] }) == true {
      self.init(.contents, excludes, filter)
    } else if request.name == nil, request.asksForEverything {
      self.init(.sources(nil), excludes, Filter())
    } else {
      let patterns = request.name.map { [$0] } ?? request.paths.compactMap(\.components.last)
      self.init(.sources(patterns.map(NamePattern.init)), excludes, Filter())
    }
  }

  package var isWholeFolder: Bool { if case .contents = names { true } else { false } }

  /// Returns what is expected inside it. `original` is the name that it has at the sender, if it is being renamed.
  package func admit(_ name: Name, isFolder: Bool?, original: Name? = nil) throws(Fault) -> Expectation {
    func require(_ condition: Bool) throws(Fault) { try demand(condition, else: "\"\(name)\" comes unasked") }
    // The kind of an entry that the sender cannot read is unknown, and nothing is written for it.
    try require(isFolder.map { filter.excludes(name, isFolder: $0) } != true)
    let inside = isFolder == true ? filter.entering(name) : filter
    switch names {
    case .contents:
      return Expectation(names, excludes, inside)
    case .sources(let patterns):
      try require(patterns?.contains { $0.matches(name) } != false)
      return Expectation(.contents, excludes, Filter().adding(excludes, underSource: (original ?? name).path))
    case .way(let paths):
      let next = Self.way(to: paths[name] ?? [])
      let expectation = Expectation(next, excludes, inside)
      try require(paths[name] != nil && (isFolder != false || expectation.isWholeFolder))
      return expectation
    }
  }

  private static func way(to paths: [ArraySlice<Name>]) -> Names {
    guard !paths.contains(where: \.isEmpty) else { return .contents }
    return .way(to: Dictionary(grouping: paths) { $0[$0.startIndex] }.mapValues { $0.map { $0.dropFirst() } })
  }
}

extension ReadRequest {
  /// The reader cannot know which names will come.
  package var asksForEverything: Bool {
    paths.isEmpty || paths.contains { $0.components.last.flatMap { Name($0) } == nil }
  }
}
