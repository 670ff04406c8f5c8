import P2PSystem
import P2PWire

/// Which names of one folder are sent, and what a mirror's receiver must know to protect the others.
struct Selection {
  enum Verdict: Equatable {
    case sent, excluded
    /// By git, which the receiver cannot ask.
    case ignored
    case ambiguous(String)
  }

  /// The user's patterns and the sharer's.
  private(set) var filter = Filter()
  private var secrets = Filter()
  /// Git's patterns. In a working tree they decide only about the folders in which git lists nothing.
  private var ignored = Filter()
  private var git: (tree: WorkingTree, path: BytePath)?
  private var isInRepository = false
  /// Git ignores this folder, or one above it, so all that is not tracked is left out.
  private(set) var isIgnored = false
  /// What holds here and not in the folder above, besides the user's patterns and the folder's own `.gitignore`.
  private(set) var outerLayers: [Filter.Layer] = []
  private(set) var ignoreFile: Excludes?

  /// Whether `outerLayers` may hold the text of any file that this user can read.
  var mayRevealSecrets: Bool {
    get throws { try outerLayers.contains { $0.origin == .git } && git?.tree.choosesPatternFile == true }
  }

  /// For a folder that is a source.
  init(for source: Source, excluding excludes: Excludes) {
    (secrets, outerLayers) = (source.filter, source.filter.layers)
    if let name = source.ownName, !source.isListed {
      filter = secrets.adding(excludes, underSource: name.path)
    } else {
      filter = secrets.adding(excludes, at: BytePath(source.names))
    }
  }

  func entering(_ name: Name) -> Selection {
    var inner = self
    (inner.filter, inner.secrets, inner.ignored) = (
      filter.entering(name), secrets.entering(name), ignored.entering(name)
    )
    (inner.outerLayers, inner.ignoreFile) = ([], nil)
    inner.isInRepository = isInRepository || name == Filter.repository
    inner.git = inner.isInRepository ? nil : git.map { ($0.tree, $0.path.appending(name.path)) }
    inner.isIgnored = inner.git != nil && (isIgnored || ignored.excludes(name, isFolder: true))
    return inner
  }

  /// Git lists nothing in it, and ignores it.
  var isWhollyIgnored: Bool { isIgnored && git?.path.isEmpty == true && git?.tree.isEmpty == true }

  mutating func hideDotNames() {
    (filter, secrets) = (filter.hidingDotNames, secrets.hidingDotNames)
    outerLayers += secrets.layers.suffix(1)
  }

  /// `isNewPlace` if the folder is a source, or was reached through a link, so that git's last answer does not cover it.
  mutating func readIgnoreRules(
    in folder: any Handle, at node: FolderNode, isNewPlace: Bool, for scope: Scope, _ folders: FolderCache
  )
    throws
  {
    guard !isInRepository else { return }
    if try isNewPlace || folder.status(of: Filter.repository.path) != nil {
      git = try WorkingTree(at: node.sourcePath(of: "."), only: scope.tips).map { ($0, "") } ?? (isNewPlace ? nil : git)
      if let (tree, path) = git, path.isEmpty {
        ignored = try tree.outerPatterns().reduce(Filter()) { $0.adding($1.excludes, from: .git, at: $1.path) }
        isIgnored = try tree.isIgnored
        // These files lie outside what is shared.
        if folders.hidden?.isConfined != true { outerLayers += ignored.layers }
      }
    }
    guard !secrets.excludes(Excludes.ignoreFile, isFolder: false),
      try folder.status(of: Excludes.ignoreFile.path).map({ folders.hides(nil, $0) }) == false
    else { return }
    ignoreFile = try Excludes(ignoreFile: Excludes.ignoreFile.path, in: folder)
    if let ignoreFile { ignored = ignored.adding(ignoreFile, from: .git) }
  }

  func verdict(on name: Name, isFolder: Bool) -> Verdict {
    let verdict = filter.verdict(on: name, isFolder: isFolder)
    guard verdict != .excluded else { return .excluded }
    if let (tree, path) = git {
      let isListed = name == Filter.repository || tree.lists(path.appending(name.path))
      guard isListed || isFolder && !isIgnored && !ignored.excludes(name, isFolder: true) else { return .ignored }
    } else if ignored.excludes(name, isFolder: isFolder) {
      return .excluded
    }
    return Verdict(verdict)
  }
}

extension Selection.Verdict {
  init(_ verdict: Excludes.Verdict?) {
    switch verdict {
    case nil, .included: self = .sent
    case .excluded: self = .excluded
    case .ambiguous(let reason): self = .ambiguous(reason)
    }
  }
}

extension Filter {
  /// For a home folder that is shared.
  var hidingDotNames: Filter { adding(Excludes(lines: ["./.*"]), from: .sharer, underSource: "home") }
}
