import P2PCodec
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire
import PeerTransfer

/// Where uploads go, and under which rules.
package struct Inbox: Sendable {
  private let folder: BytePath
  private let options: ReceiveOptions
  private let peer: PeerOptions

  package init(_ folder: RawPath, _ options: ReceiveOptions, protecting peer: PeerOptions) {
    (self.folder, self.options, self.peer) = (folder.path, options, peer)
  }

  var sizeLimit: Int? { options.sizeLimit }
  var largestUpload: UInt64 { min(sizeLimit.map { UInt64(clamping: $0) } ?? .max, Limits.number) }

  /// Anew for each transfer, since the tool's own files are known by inode.
  func open(forPage isPage: Bool = false, isDryRun: Bool = false) throws -> Destination {
    var proposal = Proposal(kind: .files, names: [])
    proposal.isDryRun = isDryRun
    var rules = try options.rules(for: proposal, into: folder, protecting: peer)
    // A phone calls every photo `image.jpg`, so the page keeps both unless the receiver has chosen otherwise.
    if isPage, options.chosenPolicy == nil, options.backupFolder == nil { rules.onConflict = .rename }
    return try Destination(at: folder, rules: rules)
  }

  /// What has the file's name now.
  func status(at file: OrderedFile.Plan) throws -> FileStatus? { try look(at: file) { try $0.inspect($1, in: $2) } }

  /// Whether a file has the upload's name, size and time.
  func hasLookalike(of id: UploadID) -> Bool { id.plan.isMet(by: try? status(at: id.plan)) }

  func open(existingAt file: OrderedFile.Plan) throws -> any Handle {
    try look(at: file) { try $0.open(existing: $1, in: $2) }
  }

  func keptPart(of file: OrderedFile.Plan) throws -> KeptPart? {
    try look(at: file) { try $0.keptPart(of: $1, in: $2, version: file.version) }
  }

  /// For a file that is found there: the run that put it there may have died before it flushed.
  func flush(_ file: OrderedFile.Plan) throws {
    try look(at: file, isDryRun: false) { destination, name, folder in
      let write = DurableWrite(to: destination)
      write.add(namesIn: folder)
      write.add(existing: name, in: folder)
      try write.commit {}
    }
  }

  /// As a dry run it makes no folder on the way.
  private func look<Result>(
    at file: OrderedFile.Plan, isDryRun: Bool = true, _ body: (Destination, Name, TargetFolder) throws -> Result
  ) throws -> Result {
    do {
      let destination = try open(isDryRun: isDryRun)
      let folder = try file.names.dropLast().reduce(destination.root) { try destination.enter($1, in: $0, nil) }
      return try body(destination, file.names[file.names.count - 1], folder)
    } catch { throw try EntryFailure(error, at: file.path) }
  }
}
