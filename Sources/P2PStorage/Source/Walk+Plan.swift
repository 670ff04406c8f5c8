import P2PSystem
import P2PWire

extension Walk {
  package struct Plan: Sendable {
    package var sources: [Source]
    package var list: PathList
    /// The folders, under the receiver's, that all of it goes into.
    package var prefix: [Name]
    package var excludes: Excludes
    package var options = WalkOptions()
    package var sync = SyncOptions()
    package var safeguards = Safeguards() { didSet { excludes.isTypedForRsync = safeguards.isTypedForRsync } }
    /// What the receiver understands.
    package var features: Features = []
    /// Pipes or URLs are sent beside these.
    package var hasStreams = false
    /// False for a listing that names folders without going into them.
    var entersFolders = true
    var hidden: Hidden?
    /// The receiver's folder, if it is on this machine.
    package var localFolder: BytePath?
    /// Set for one round of a run that follows changes.
    package var round: (any RoundGate)?

    package init(
      sources: [Source], list: PathList = PathList([]), prefix: [Name] = [], excludes: Excludes = Excludes(lines: [])
    ) {
      (self.sources, self.list, self.prefix, self.excludes) = (sources, list, prefix, excludes)
    }

    /// For one walk on the real disk.
    package func makeFolderCache(ownRemovals: OwnRemovals? = nil) -> FolderCache {
      FolderCache(
        root: LinuxHandle.workingFolder, followsLinks: options.followsLinks, hidden: hidden, ownRemovals: ownRemovals)
    }

    package var proposal: Proposal {
      let isOneFile = round == nil && sources.count == 1 && list.isEmpty && excludes.isEmpty && options.leastAge == nil
      let size = isOneFile && sources[0].names.count == 1 ? sources[0].fileSize : nil
      var seen: Set<Name> = []
      var names = sources.compactMap(\.names.first).filter { seen.insert($0).inserted }
      var count = names.count
      for name in list.topNames where !seen.contains(name) {
        if count < Proposal.namesShown { names.append(name) }
        count += 1
      }
      var proposal = Proposal(kind: size == nil ? .files : .file, names: names, count: count, size: size)
      (proposal.folder, proposal.sync, proposal.safeguards, proposal.run) = (prefix, sync, safeguards, round?.run)
      guard round == nil else { return proposal }
      let paths = [AnySequence(sources.lazy.map(\.wholePath)), AnySequence(list.sources.lazy.map(\.path))]
      proposal.sourceKeys = Checksum.keys(ofSourcesAt: paths.joined())
      return proposal
    }

    /// Throws for a plan that could mean two things, or in which a mirror would delete what it should not.
    package func check() throws {
      if safeguards.isTypedForRsync, let folder = SourceSelection(self, folders: makeFolderCache()).excludedFolder {
        throw Fault(
          .invalidArgument, "the patterns match \"\(folder)\" itself, so rsync would send nothing",
          hint: "To apply them only to its contents, write \(folder)/. and end the destination in /\(folder).")
      }
      func refuse(_ text: String) -> Fault { Fault(.invalidArgument, text) }
      if case .snapshot = sync.aim, options.leastAge != nil { throw refuse("a snapshot cannot leave out recent files") }
      for source in sources where sync.removesSources {
        guard let snapshot = source.wholePath.enclosingSnapshot else { continue }
        throw refuse("a move would change the snapshot \(snapshot), so copy from it instead")
      }
      guard sync.deletes else { return }
      if sync.removesSources {
        throw refuse("a transfer cannot both delete and remove its sources: a second run would delete what was moved")
      }
      if excludes.text == nil { throw refuse("a transfer that deletes has at most 2 MiB of patterns") }
      let sendsContents = sources.contains(where: \.names.isEmpty) || list.sources.contains(where: \.names.isEmpty)
      if sendsContents, sync.aim != .verification, hasStreams || sources.count + (list.isEmpty ? 0 : 1) > 1 {
        throw refuse("a folder's contents can be mirrored only by themselves, without other sources")
      }
    }
  }
}
