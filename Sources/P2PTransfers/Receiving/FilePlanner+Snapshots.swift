import P2PStorage
import P2PSystem
import P2PWire

/// In a snapshot a file replaces nothing, and is compared with what the earlier trees have under its path.
extension FilePlanner {
  /// Nil if the file needs contents of its own. `request` then says where some or all of them are.
  func carryOver(_ request: inout FileRequest, in snapshot: NewSnapshot) throws -> Plan? {
    let location = request.location
    if case .notSought = request.renamed, case let doubtful = findEarlier(&request, in: snapshot), !doubtful.isEmpty {
      request.renamed = .candidates(doubtful)
      return .check(.compare(IncomingFile(request, existing: nil)))
    }
    guard let original = request.renamed.proven, try isExact(original, request) else { return nil }
    request.isUnchanged = original.status.identity == request.older?.status.identity
    let size = request.info.size
    if context.destination.rules.isDryRun { return request.isUnchanged ? .settle(.present(location, size: size)) : nil }
    // Two files of the source must not become two names of one.
    guard !snapshot.clones, context.claimAnyway(original.status),
      original.link(as: location.name, in: location.folder.target, of: context.destination)
    else { return nil }
    return .settle(request.isUnchanged ? .present(location, size: size) : .linked(location, size: size))
  }

  /// Returns those of which only the contents can tell, unless another is known to be the same.
  private func findEarlier(_ request: inout FileRequest, in snapshot: NewSnapshot) -> [LocalCopy] {
    let (name, info) = (request.location.name, request.info)
    var doubtful: [LocalCopy] = []
    for (earlier, folder) in zip(snapshot.earlier, request.location.folder.earlier) {
      guard let file = earlier.tree.version(of: name, in: folder), case let status = file.status, status.kind == .file
      else { continue }
      if request.older == nil { request.older = file }
      guard status.size == info.size else { continue }
      let isKnown =
        status.modified == info.attributes.modified && !context.terms.comparesContents
        && !context.changeCheck.mayDiffer(request, from: status, rightAt: earlier.start)
      guard isKnown || info.size == 0 else {
        doubtful.append(file)
        continue
      }
      request.renamed = .proven(file)
      return []
    }
    return doubtful
  }

  private func isExact(_ original: LocalCopy, _ request: FileRequest) throws -> Bool {
    try request.location.isExact(original.status, request.info.attributes) { try original.metadata }
  }
}

extension Destination {
  fileprivate func version(of name: Name, in folder: TargetFolder) -> LocalCopy? {
    folder.isNew ? nil : (try? lookUp(name, in: folder)).map { LocalCopy(name, in: folder, $0, of: self) }
  }
}

extension NewSnapshot {
  /// What each earlier tree has in the place of a folder. Where it has none, that `isNew`.
  func counterparts(of name: Name, in parents: [TargetFolder]) -> [TargetFolder] {
    zip(earlier, parents).map { earlier, parent in
      (try? earlier.tree.enter(name, in: parent, nil)) ?? TargetFolder(missing: name, in: parent)
    }
  }

  /// What the last snapshot has in the place of an entry.
  func lastVersion(of location: EntryLocation) -> LocalCopy? {
    location.folder.earlier.first.flatMap { earlier.first?.tree.version(of: location.name, in: $0) }
  }

  func close(_ counterparts: [TargetFolder]) {
    for (earlier, folder) in zip(earlier, counterparts) where folder.isTopOfVolume {
      earlier.tree.leaveVolume(at: folder) {}
    }
  }
}
