import P2PCodec
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire
import PeerTransfer

/// Where uploads go, and under which rules.
package struct Inbox: Sendable {
  private let folder: BytePath
  private let sizeLimit: Int?
  /// Asked for each transfer, since the tool's own files are known by inode.
  private let rules: @Sendable (_ isDryRun: Bool) throws -> Destination.Rules
  /// A phone calls every photo `image.jpg`, so the page keeps both unless the receiver has chosen otherwise.
  private let pageRenames: Bool

  package init(_ folder: RawPath, _ options: ReceiveOptions, protecting peer: PeerOptions) {
    (self.folder, sizeLimit) = (folder.path, options.sizeLimit)
    pageRenames = options.chosenPolicy == nil && options.backupFolder == nil
    rules = { isDryRun in
      var proposal = Proposal(kind: .files, names: [])
      proposal.isDryRun = isDryRun
      return try options.rules(for: proposal, into: folder.path, protecting: peer)
    }
  }

  var largestUpload: UInt64 { min(sizeLimit.map { UInt64(clamping: $0) } ?? .max, Limits.number) }

  func begin(_ web: WebTransfer, isBatch: Bool) throws -> Delivery {
    var rules = try rules(false)
    if isBatch, pageRenames { rules.onConflict = .rename }
    return try Delivery(web, isBatch: isBatch, to: self, rules: rules, sizeLimit: sizeLimit)
  }

  func open(under rules: Destination.Rules, sibling: Destination? = nil) throws -> Destination {
    try ReceiveOperation.open(folder, rules: rules, sibling: sibling)
  }

  /// Whether an earlier run has left all or part of the file.
  func holds(_ file: SequentialFile.Plan) -> Bool { (try? look().holds(file)) == true }

  /// What has the file's name now.
  func status(at file: SequentialFile.Plan) throws -> FileStatus? {
    do { return try look().status(at: file) } catch { throw try EntryFailure(error, at: file.path) }
  }

  /// Whether a file has the upload's name, size and time.
  func hasLookalike(of id: UploadID) -> Bool {
    guard let existing = try? status(at: id.plan) else { return false }
    return existing.kind == .file && existing.size == id.size && existing.modified == id.modified
  }

  /// How many bytes an unfinished copy is proven to have. Nil for a file that has arrived; it has then been flushed.
  func keptBytes(of plan: SequentialFile.Plan, _ timer: DiskTimer) throws -> UInt64? {
    let destination = try open(under: rules(false))
    defer { destination.leave(timer.noteProgress) }
    let file = try SequentialFile(plan, in: destination, noteProgress: timer.noteProgress)
    file?.close(keeping: true)
    return file?.offset
  }

  /// The SHA-256, in hex, of a range of the file that `open` gives.
  func digest(of range: Range<UInt64>, _ timer: DiskTimer, in open: (Destination) throws -> any Handle) throws -> String
  {
    let scanner = FileScanner(
      of: try open(look()), buffer: Buffer(size: WebLimits.block), noteProgress: timer.noteProgress)
    let digest = SHA256()
    try withExtendedLifetime(scanner) {
      for start in stride(from: range.lowerBound, to: range.upperBound, by: WebLimits.block) {
        digest.update(try scanner.read(start..<min(start + UInt64(WebLimits.block), range.upperBound)))
      }
    }
    return digest.finish().bytes.hex
  }

  /// The folder as it is now, for looks that change nothing.
  private func look() throws -> Destination { try open(under: rules(true)) }
}
