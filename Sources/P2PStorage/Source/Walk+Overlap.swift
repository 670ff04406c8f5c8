import P2PSystem
import P2PWire

extension Walk.Plan {
  /// For a copy into a folder of this machine: throws if it would read what it writes, or delete what it reads. Inodes
  /// decide, so that no link or second mount hides that.
  package func checkIsApart() throws {
    guard let base else { return }
    let outside = Self.ancestry(of: base)
    var targets: [FileIdentity: (path: BytePath, source: BytePath)] = [:]
    for source in [AnySequence(sources), AnySequence(list.sources)].joined() {
      let follows = options.followsLinks || source.names.isEmpty
      guard let status = try? LinuxHandle.workingFolder.status(of: source.path, following: follows) else { continue }
      let target = source.names.reduce(base) { $0.appending($1.path) }
      let existing = try? LinuxHandle.workingFolder.status(of: target, following: source.names.isEmpty)
      // A file may have other names, of which only the one in its own folder is the source.
      let isSource =
        existing?.identity == status.identity
        && (status.kind == .folder || status.links == 1
          || Self.ancestry(of: source.path.folder).first?.identity == outside.first?.identity)
      if isSource { throw Fault(.invalidArgument, "\"\(target)\" is the source \"\(source.path)\" itself") }
      guard status.kind == .folder else { continue }
      if outside.contains(where: { $0.identity == status.identity }),
        !options.staysOnVolume || outside.first?.mount == status.mount
      {
        throw Fault(
          .invalidArgument, "\"\(base)\" is inside the source \"\(source.path)\"",
          hint: "Copy to a folder outside it.")
      }
      if let existing { targets[existing.identity] = (target, source.path) }
    }
    let named = sources.map(\.path)
    for path in named + Set(targets.values.map(\.source)).subtracting(named) {
      try checkIsNotChanged(path, by: targets, in: base)
    }
  }

  /// For a source that may lie inside the copy of a folder, or in an older snapshot.
  private func checkIsNotChanged(
    _ source: BytePath, by targets: [FileIdentity: (path: BytePath, source: BytePath)], in base: BytePath
  ) throws {
    let disk = LinuxHandle.workingFolder
    if case .snapshot(let keepRules) = sync.aim {
      guard keepRules != nil, let snapshot = source.enclosingSnapshot,
        (try? source.resolved().components.starts(with: base.resolved().components + [snapshot.path])) == true
      else { return }
      throw Fault(.invalidArgument, "the source \"\(source)\" is in a snapshot that may then be removed")
    }
    guard !targets.isEmpty, sync.aim == .copy, let status = try? disk.status(of: source),
      let real = try? status.kind == .link
        ? source.folder.resolved().appending(source.components.last ?? "") : source.resolved()
    else { return }
    for (depth, folder) in Self.ancestry(of: real.folder).enumerated() {
      guard let target = targets[folder.identity] else { continue }
      let rival = real.components.suffix(depth + 1).reduce(target.source) { $0.appending($1) }
      guard sync.deletes || (try? disk.status(of: rival)) != nil else { continue }
      throw Fault(
        .invalidArgument,
        "the source \"\(source)\" is inside \"\(target.path)\", and would be \(sync.deletes ? "deleted" : "changed by \"\(rival)\"")",
        hint: "Rename it, or move it out of there first.")
    }
  }

  /// Whether a folder that a link or a mount has led to is part of the copy, which would then grow without end.
  func writes(into folder: any Handle) -> Bool {
    func identity(_ path: BytePath) -> FileIdentity? {
      try? LinuxHandle.workingFolder.status(of: path, following: true)?.identity
    }
    guard let base, let top = identity(base), case let outside = Self.ancestry(of: folder).map(\.identity),
      outside.contains(top)
    else { return false }
    let tops = sources.map { $0.names.first?.path ?? "." } + list.topNames.map(\.path)
    return tops.contains { identity(base.appending($0)).map(outside.contains) == true }
  }

  private var base: BytePath? { localFolder.map { prefix.reduce($0) { $0.appending($1.path) } } }

  /// The nearest folder of the path that exists, and each one above it.
  private static func ancestry(of path: BytePath) -> [FileStatus] {
    path.nearestExisting.flatMap { real in
      [real, real.folder].lazy.compactMap { try? LinuxHandle.workingFolder.open($0, .passage) }.first
    }.map(ancestry) ?? []
  }

  private static func ancestry(of first: any Handle) -> [FileStatus] {
    var (folder, found): ((any Handle)?, [FileStatus]) = (first, [])
    while let status = try? folder?.status(), status.identity != found.last?.identity {
      found.append(status)
      folder = try? folder?.open("..", .passage)
    }
    return found
  }
}
