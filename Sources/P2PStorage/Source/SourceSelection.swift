import P2PSystem
import P2PWire

/// Which of the sources themselves are sent. A wildcard may have named any of them, so patterns apply to them too.
final class SourceSelection {
  private let plan: Walk.Plan
  private let folders: FolderCache
  /// The folder of the last file that git was asked about.
  private var last: (folder: BytePath, tree: WorkingTree?)?

  /// Whoever names only folders that the patterns match has meant the patterns for what is in them.
  private lazy var leavesNone =
    plan.list.isEmpty && !plan.hasStreams && !plan.sources.isEmpty
    && plan.sources.allSatisfy { verdictOfPatterns(on: $0) == .excluded }

  init(_ plan: Walk.Plan, folders: FolderCache) { (self.plan, self.folders) = (plan, folders) }

  /// A folder that is sent although the patterns match it.
  var excludedFolder: Name? { leavesNone ? plan.sources.first(where: isFolder)?.ownName : nil }

  func verdict(on source: Source) -> Selection.Verdict {
    let verdict = verdictOfPatterns(on: source)
    return verdict == .excluded && leavesNone && isFolder(source) ? .sent : verdict
  }

  /// For what is no folder. A folder's `Selection` asks git itself.
  func isIgnored(_ source: Source) throws -> Bool {
    guard plan.options.readsIgnoreFiles, let name = source.wholePath.components.last, name != Filter.repository.path
    else { return false }
    let folder = source.wholePath.folder
    if last?.folder != folder { last = (folder, try WorkingTree(at: folder, isShallow: true)) }
    return last?.tree?.lists(name) == false
  }

  private func verdictOfPatterns(on source: Source) -> Selection.Verdict {
    guard !plan.excludes.isEmpty, let name = source.ownName else { return .sent }
    let (names, isFolder) = (source.isListed ? source.names : [name], isFolder(source))
    return names.indices.lazy.map { [plan] index in
      let path = PatternPath(BytePath(Array(names[...index])))
      return Selection.Verdict(plan.excludes.verdict(on: path, isFolder: isFolder || index < names.count - 1))
    }.first { $0 != .sent } ?? .sent
  }

  private func isFolder(_ source: Source) -> Bool {
    let home = try? folders.open(source.home ?? FolderNode())
    return (try? home?.status(of: source.path, following: folders.followsLinks))?.kind == .folder
  }
}
