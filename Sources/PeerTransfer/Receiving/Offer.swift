import FoundationEssentials
import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// Something that the peer wants to send. Answer it once; an offer that is dropped is declined.
public final class Offer: Sendable {
  /// What is offered.
  @nonexhaustive public enum Kind: Sendable {
    /// Files, folders and links, which can only go into a folder.
    case files
    /// Exactly one regular file.
    case file
    /// A stream, pipe or URL.
    case stream
  }

  private let offer: PendingOffer
  private let session: Session
  private let ownOptions: PeerOptions
  private let receives: ActiveReceives
  /// Set if it answers a fetch.
  private let request: ReadRequest?
  private let isAnswered = Locked(false)

  /// A reader's guards are its own, whatever the sharer says.
  package var proposal: Proposal {
    var proposal = offer.proposal
    proposal.safeguards = request?.safeguards ?? proposal.safeguards
    if proposal.sync.aim == .verification { proposal.isDryRun = true }
    return proposal
  }
  var features: Features { session.core.features }
  var transfer: Transfer { offer.transfer }

  init(
    _ offer: PendingOffer, in session: Session, _ ownOptions: PeerOptions, receives: ActiveReceives,
    answering request: ReadRequest? = nil
  ) {
    self.request = request
    (self.offer, self.session, self.ownOptions, self.receives) = (offer, session, ownOptions, receives)
  }

  deinit { decline() }

  /// What is offered.
  public var kind: Kind { proposal.kind == .files ? .files : proposal.kind == .file ? .file : .stream }
  /// The first few names at the top level, as the sender gives them. Only a stream is bound by its name.
  public var names: [RawPath] { proposal.names.map { RawPath(path: BytePath(proposal.folder + [$0])) } }
  /// How many names there are at the top level.
  public var count: Int { proposal.count }
  /// In bytes, if the sender has said so yet.
  public var size: Int? { transfer.tally.withLock(\.total).map { Int($0.bytes) } }
  /// The sender only wants to know what it would have to send.
  public var isDryRun: Bool { proposal.isDryRun }
  /// What the sending application has attached.
  public var context: [UInt8] { proposal.context }
  /// The sender wants what its folders lack to be deleted here.
  public var deletes: Bool { proposal.sync.deletes && proposal.sync.aim == .copy }

  /// It is a round of a sender that follows changes. Accept such offers side by side, so that saves overtake large files.
  public var isRound: Bool { proposal.run != nil }

  /// Takes it into a folder, which is made if it is missing. Nothing outside that folder can be touched.
  ///
  /// The callbacks are called one at a time, on no particular thread.
  @discardableResult
  public func accept(
    into folder: RawPath, options: ReceiveOptions = ReceiveOptions(), onEntry: (@Sendable (EntryReport) -> Void)? = nil,
    progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws -> TransferSummary {
    try await accept(
      into: folder, options: options, from: nil, TransferObserver(reporting: onEntry, progress: progress))
  }

  /// `local` are the transfers of a sender in this process.
  func accept(
    into folder: RawPath, options: ReceiveOptions, from local: OutgoingTransfers?,
    _ observer: TransferObserver = TransferObserver()
  ) async throws -> TransferSummary {
    try await answer(options, observer) { sizeLimit in
      var (terms, proposal) = (ReceiveTerms(), proposal)
      terms.snapshot = try options.snapshotTerms(for: proposal, isFetch: request != nil).map { NewSnapshot($0) }
      terms.namesExtraEntries = options.allowsDeleting
      let verifies = proposal.sync.aim == .verification
      try demand(!verifies || proposal.kind != .stream, else: "a stream is to be verified")
      if terms.snapshot != nil || verifies { proposal.sync.deletes = false }
      if let objection = options.objection(to: proposal.sync) { throw objection }
      if let sender = local?.sender(transfer.id) as? FileSender { terms.borrowSource = { sender.lend($0, to: $1) } }
      (terms.sync, terms.safeguards) = (proposal.sync, proposal.safeguards)
      // It looks for what a mirror would delete, under the rules of a plain copy.
      if verifies { terms.sync.deletes = true }
      (terms.allowsOwners, terms.expectation) = (options.allowsOwners, request.map(Expectation.init))
      let forwards = if case .groupMember = ownOptions.role { true } else { options.forwards }
      if forwards, kind != .stream {
        ownOptions.forwardingPoint?.volunteer(for: transfer, in: session)
      }
      terms.sizeLimit = sizeLimit
      try PeerSender(of: offer, in: session.core).accept(
        into: folder.path, terms: terms, timedBy: session.monitor.workers, among: receives
      ) { [ownOptions, proposal] in
        try options.rules(for: proposal, into: folder.path, protecting: ownOptions)
      }
      return TransferSummary(try await transfer.completion())
    }
  }

  /// Takes it into the folder at a `file` URL.
  @discardableResult @_disfavoredOverload
  public func accept(
    into folder: URL, options: ReceiveOptions = ReceiveOptions(), onEntry: (@Sendable (EntryReport) -> Void)? = nil,
    progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws -> TransferSummary {
    guard folder.isFileURL else { throw PeerError(.invalidArgument, "an offer can only be taken into a file URL") }
    return try await accept(
      into: RawPath(folder.path(percentEncoded: false)), options: options, onEntry: onEntry, progress: progress)
  }

  /// Writes one file or stream to a descriptor, such as a pipe, in order. The descriptor stays open.
  @discardableResult
  public func accept(
    writingTo descriptor: Int32, options: ReceiveOptions = ReceiveOptions(),
    progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws -> TransferSummary {
    try await answer(options, TransferObserver(reporting: nil, progress: progress)) { sizeLimit in
      let output = try writingOutput { try Descriptor(duplicating: descriptor) }
      let stream = try openStream(sizeLimit)
      output.widenPipe()
      transfer.start("write", timedBy: session.monitor.workers) { [self] _ in
        while let bytes = try transfer.changes.wait(for: { try stream.available() }), !bytes.isEmpty {
          try writingOutput { try output.write(bytes) }
          stream.consume(bytes.count)
        }
        stream.finish(as: proposal.streamPath)
      }
      return TransferSummary(try await transfer.completion())
    }
  }

  /// Reads one file or stream, in order. If `body` returns before the end, both ends fail with `cancelled`.
  public func read<Result>(
    isolation: isolated (any Actor)? = #isolation, _ body: (StreamReader) async throws -> Result
  ) async throws -> Result {
    try await answer(ReceiveOptions(), TransferObserver()) { _ in
      let stream = try openStream(nil)
      let result = try await body(StreamReader(stream: stream))
      // A reader that has all that was offered may be ahead of the sender's word that this is the end.
      let rest =
        stream.offset == proposal.size
        ? try await transfer.changes.next { try stream.available() } : try stream.available()
      guard rest?.isEmpty == true else { throw Fault(.cancelled, "the receiver has stopped reading before the end") }
      stream.finish(as: proposal.streamPath)
      return result
    }
  }

  /// Tells the sender no.
  public func decline(reason: String? = nil) {
    refuse(with: Fault(.declined, "the receiver has declined the transfer" + (reason.map { ": \($0)" } ?? "")))
  }

  func refuse(with fault: Fault) { if isAnswered.withLock({ $0.turnOn() }) { transfer.abort(fault) } }

  /// The size once the sender has counted it.
  package func totals() async throws -> (bytes: Int, files: Int) {
    let total = try await transfer.changes.next { transfer.tally.withLock(\.total) }
    return (Int(total.bytes), Int(total.files))
  }

  /// Makes the folder and the one for backups, and proves that they can be written, as `accept(into:)` would.
  package static func prepare(_ inbox: RawPath, options: ReceiveOptions) throws {
    try exposed {
      try options.checkPath(to: inbox.path)
      for folder in [options.backupFolder, inbox].compactMap({ $0 }) {
        let destination = try Destination(at: folder.path, rules: Destination.Rules())
        do { try destination.proveWritable() } catch { throw Fault(writing: "to \"\(folder)\"", error) }
      }
    }
  }

  private func answer<Result>(
    _ options: ReceiveOptions, _ observer: TransferObserver, isolation: isolated (any Actor)? = #isolation,
    _ body: (SizeLimit?) async throws -> Result
  ) async throws -> Result {
    try await exposed {
      guard isAnswered.withLock({ $0.turnOn() }) else {
        throw Fault(.invalidArgument, "the offer has been answered already")
      }
      let spent = isRound ? Locked<UInt64>(0) : session.peerState.bytesAccepted
      let sizeLimit = options.sizeLimit.map { SizeLimit(limit: $0, spentBySession: spent) }
      do {
        try transfer.throwIfOver()
        transfer.noteAcceptance()
        transfer.observer.value = observer
        try sizeLimit?.reach(proposal.size ?? 0)
        return try await body(sizeLimit)
      } catch {
        transfer.abort(error is CancellationError ? error : Fault(ending: error, at: .receiver))
        if (error as? Fault)?.code == .displaced { sizeLimit?.refund() }
        throw error
      }
    }
  }

  private func openStream(_ sizeLimit: SizeLimit?) throws -> StreamReceiver {
    guard kind != .files, !isDryRun else {
      throw Fault(
        .declined, "the receiver takes only one file or stream, and no dry run", hint: "Send a folder with tar.")
    }
    if proposal.sync.removesSources { throw Fault.notDurable }
    return PeerSender(of: offer, in: session.core).acceptInOrder(sizeLimit: sizeLimit)
  }

  private func writingOutput<Result>(_ body: () throws -> Result) throws -> Result {
    do { return try body() } catch let error as SystemError {
      throw Fault(.destination, "the receiver cannot write \"\(proposal.streamPath)\" to its output: \(error)")
    }
  }

}
