import P2PSystem

/// All the patterns that hold in one folder. Any set of excludes leaves a name out; of git's, the innermost that has a
/// matching pattern decides.
package struct Filter: Sendable {
  package enum Origin: Sendable {
    case user
    /// What a sharer hides is left out without a word, in any reading.
    case sharer
    case git
  }

  struct Layer {
    let excludes: Excludes
    let origin: Origin
    /// The folder, as these patterns see it.
    var path: PatternPath
  }

  static let repository = Name(known: ".git")

  private(set) var layers: [Layer] = []

  package init() {}

  /// For patterns that start `path` above this folder.
  package func adding(_ excludes: Excludes, from origin: Origin = .user, at path: BytePath = "") -> Filter {
    adding(excludes, origin, PatternPath(path))
  }

  /// For patterns that start in a folder which is sent under its name. `path` leads from that name to this folder.
  package func adding(_ excludes: Excludes, from origin: Origin = .user, underSource path: BytePath) -> Filter {
    adding(excludes, origin, PatternPath(underSource: path))
  }

  /// Git applies no `.gitignore` to its own folder.
  package func entering(_ name: Name) -> Filter {
    guard !layers.isEmpty else { return self }
    var filter = self
    if name == Self.repository { filter.layers.removeAll { $0.origin == .git } }
    for index in filter.layers.indices { filter.layers[index].path = filter.layers[index].path.appending(name) }
    return filter
  }

  package func excludes(_ name: Name, isFolder: Bool) -> Bool { verdict(on: name, isFolder: isFolder) != .included }

  func verdict(on name: Name, isFolder: Bool) -> Excludes.Verdict {
    guard !layers.isEmpty else { return .included }
    var (result, isDecidedByGit) = (Excludes.Verdict.included, name == Self.repository)
    for layer in layers.reversed() where layer.origin != .git || !isDecidedByGit {
      guard let verdict = layer.excludes.verdict(on: layer.path.appending(name), isFolder: isFolder) else { continue }
      if layer.origin == .git { isDecidedByGit = true }
      guard verdict != .included else { continue }
      guard verdict != .excluded, layer.origin == .user else { return .excluded }
      result = verdict
    }
    return result
  }

  private func adding(_ excludes: Excludes, _ origin: Origin, _ path: PatternPath) -> Filter {
    var filter = self
    if !excludes.isEmpty { filter.layers.append(Layer(excludes: excludes, origin: origin, path: path)) }
    return filter
  }
}
