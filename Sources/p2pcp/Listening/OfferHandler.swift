import P2PSystem
import P2PWeb
import P2PWire
import PeerTransfer

/// What a receiver does with each sender that the listener has admitted, and with each upload from a browser.
final class OfferHandler: Sendable {
  /// Nil for standard output.
  let folder: BytePath?
  private let options: ReceiveOptions
  /// Only with `--ask`.
  private let keyboard: Keyboard?
  private let isPerSender: Bool
  private let notifies: Bool
  private let hook: ReceiveHook?
  private let tracker: TransferTracker
  private var console: Console { tracker.console }
  private let lastMentionOfPartials = Locked(Instant.longAgo)
  private let mayHavePartials = Locked(false)

  init(_ arguments: Arguments, tracker: TransferTracker) throws(Failure) {
    self.tracker = tracker
    guard arguments.operands.isEmpty || !arguments.has(.dir) else {
      throw .usage(
        "unexpected argument \"\(arguments.operands[0])\"", hint: "Name the folder once, with or without --dir.")
    }
    let named = arguments.path(.dir) ?? arguments.operands.first?.expandingHome ?? arguments.path(.defaultDir)
    folder = arguments.has(.stdout) ? nil : named ?? "."
    guard folder != "" else { throw .usage("the folder to receive into is empty", hint: "Is a shell variable unset?") }
    var options = try ReceiveOptions(arguments)
    (isPerSender, options.snapshots) = (arguments.has(.perSender), try arguments.snapshots())
    options.isFolderUnnamed = named == nil && !isPerSender
    self.options = options
    notifies = folder != nil && !arguments.has(.noNotify) && tracker.console.style.level > .quiet
    hook = arguments[.onReceive].map { ReceiveHook($0, console: tracker.console) }
    keyboard = arguments.has(.ask) ? Keyboard(tracker.console) : nil
    guard keyboard != nil || !arguments.has(.ask) else {
      throw .usage("--ask needs a terminal", hint: "Without one, choose who may send with --from or --key-file.")
    }
  }

  /// Fails now rather than at the first sender. Returns the folder's whole path, or nil for standard output.
  func prepare() async throws -> BytePath? {
    guard let folder else { return nil }
    return try await offload("prepare") { [options] in
      try Offer.prepare(RawPath(path: folder), options: options)
      return (try? folder.resolved()) ?? folder
    }
  }

  @Sendable func serve(_ session: PeerSession) async throws {
    // A session in which the peer only reads is no transfer of this kind.
    let opening = await Result { try await session.offers.first { _ in true } }
    let first = try? opening.get()
    guard first != nil || !session.hasAskedToRead else { return }
    // Nor is one that was meant for another receiver of this user.
    if case .failure(let error as PeerError) = opening, error.code == .notFound { return }
    let folder = folder.map { isPerSender ? $0.appending(SenderFolder.name(for: session.peer)) : $0 }
    let arrivals = hook.map { _ in ReceiveHook.Arrivals() }
    // A dry run is not the one transfer of `--once`.
    try await tracker.attend(session, as: .receiver, into: folder, takesTurn: first?.isDryRun != true) {
      [self] report in
      try await takeOffers(of: session, startingWith: first, into: folder, report, arrivals)
    } after: { code, glance in
      // Each save of a sender that follows changes would be one.
      if first?.isRound == false { notify(of: glance, endingWith: code) }
      await conclude(
        with: session, in: folder, first?.isDryRun == false && first?.isRound == false ? arrivals : nil, code)
    }
  }

  /// Nil for standard output.
  private var browserFolder: BytePath? {
    folder.map { isPerSender ? $0.appending(BytePath(SenderFolder.browsers)) : $0 }
  }

  func inbox(protecting peer: PeerOptions) -> Inbox? {
    browserFolder.map { Inbox(RawPath(path: $0), options, protecting: peer) }
  }

  func serve(upload: WebTransfer) async throws {
    let arrivals = hook.map { _ in ReceiveHook.Arrivals() }
    try await tracker.attend(upload, as: .receiver, into: browserFolder) { [self] report in
      let amount = Self.amount(files: upload.subject.files, bytes: upload.subject.size.map { Int($0) })
      if let reason = try await ask(about: upload.title, from: upload, notes: { [amount] }) {
        throw PeerError(.declined, "declined \(upload.title): \(reason)")
      }
      if let browserFolder { try makeSenderFolder(browserFolder) }
      try await report.part(upload.title, isDryRun: false, canResume: upload.subject.canResume) {
        noting(try await upload.accept(onEntry: report.onEntry(noting: arrivals?.note), progress: report.onProgress))
      }
    } after: { code, glance in
      notify(of: glance, endingWith: code)
      await conclude(with: upload, in: browserFolder, arrivals, code)
    }
  }

  private func notify(of transfer: TransferGlance, endingWith code: ExitCode) {
    guard notifies, let arrivals = transfer.arrivals else { return }
    let summary = "\(Format.count(transfer.summary.files, "file")) from \(printable(transfer.peer.utf8))"
    Desktop.notify(summary + (code == .success ? "" : ", but not all that was sent"), body: arrivals)
  }

  private func conclude(
    with sender: any Client, in folder: BytePath?, _ arrivals: ReceiveHook.Arrivals?, _ code: ExitCode
  ) async {
    guard let folder else { return }
    if let arrivals { hook?.run(for: arrivals, from: sender.name, in: folder, endingWith: code) }
    // Where many send at once, there is always something unfinished.
    if code == .success || code == .partial, mayHavePartials.value,
      Instant.now > lastMentionOfPartials.value + .seconds(60),
      await console.mentionPartials(in: RawPath(path: folder))
    {
      lastMentionOfPartials.value = Instant.now
    }
  }

  private func noting(_ summary: TransferSummary) -> TransferSummary {
    mayHavePartials.value = summary.hasLeftovers
    return summary
  }

  private func makeSenderFolder(_ folder: BytePath) throws {
    if isPerSender, let mode = options.modes?.folders { try SenderFolder.make(folder, mode: mode) }
  }

  private func takeOffers(
    of session: PeerSession, startingWith first: Offer?, into folder: BytePath?, _ report: TransferReport,
    _ arrivals: ReceiveHook.Arrivals?
  ) async throws {
    var (first, later) = (first, session.offers.makeAsyncIterator())
    func next() async throws -> Offer? { if let offer = first.take() { offer } else { try await later.next() } }
    var taken = 0
    // A transfer that another displaced is offered again, and then its loss is made good.
    var loss: PeerError?
    while let offer = try await next() {
      if let reason = try await objection(to: offer, from: session, afterTaking: taken) {
        offer.decline(reason: reason)
        throw PeerError(.declined, "declined \(offer.title): \(reason)")
      }
      guard !offer.isRound else {
        // The hook then runs after each round.
        return try await takeRounds(startingWith: offer, of: session, into: folder, report, arrivals)
      }
      taken += 1
      do {
        try await report.part(
          offer.title, isDryRun: offer.isDryRun, verifies: offer.proposal.sync.aim == .verification,
          canResume: folder != nil && offer.kind != .stream
        ) {
          noting(try await accept(offer, into: folder, report, arrivals))
        }
        loss = nil
      } catch let error as PeerError where error.code == .lost && folder != nil {
        loss = error
      } catch let error as PeerError where error.code == .cancelled {
        throw PeerError(
          .lost, "the sender was stopped", hint: report.canResume ? "Run the same command again there to resume." : nil)
      }
    }
    try Task.checkCancellation()
    if let loss { throw loss }
    if folder == nil, taken == 0 { throw PeerError(.source, "the sender left without sending anything") }
  }

  /// Side by side, so that a save overtakes a large file. The sender is told of each failure, and tries again.
  private func takeRounds(
    startingWith first: Offer, of session: PeerSession, into folder: BytePath?, _ report: TransferReport,
    _ arrivals: ReceiveHook.Arrivals?
  ) async throws {
    let lastTrouble = Locked<String?>(nil)
    @Sendable func take(_ offer: Offer) async {
      var code = ExitCode.partial
      do {
        let summary = try await accept(offer, into: folder, report, arrivals)
        report.add(round: summary)
        if summary.isComplete { code = .success }
      } catch {
        let failure = Failure(error)
        let isNews = lastTrouble.withLock { exchange(&$0, with: failure.message) } != failure.message
        if isNews, !failure.isInterruption, failure.exitCode != .lost { console.report(failure, peer: report.peer) }
      }
      guard let folder, let arrivals, !arrivals.isEmpty else { return }
      hook?.run(for: arrivals, from: session.name, in: folder, endingWith: code)
    }
    try await withThrowingDiscardingTaskGroup { group in
      group.addTask { await take(first) }
      for try await offer in session.offers { group.addTask { await take(offer) } }
    }
    try Task.checkCancellation()
  }

  private func accept(
    _ offer: Offer, into folder: BytePath?, _ report: TransferReport, _ arrivals: ReceiveHook.Arrivals?
  ) async throws -> TransferSummary {
    guard let folder else {
      return try await offer.accept(
        writingTo: Descriptor.standardOutput.number, options: options, progress: report.onProgress)
    }
    if !offer.isDryRun { try makeSenderFolder(folder) }
    let summary = try await offer.accept(
      into: RawPath(path: folder), options: options, onEntry: report.onEntry(noting: arrivals?.note),
      progress: report.onProgress)
    arrivals?.snapshot.value = summary.snapshot.map { BytePath(offer.proposal.folder).appending($0.path) }
    return summary
  }

  private func objection(to offer: Offer, from session: PeerSession, afterTaking taken: Int) async throws -> String? {
    if folder == nil, taken > 0 || offer.kind == .files {
      return "the receiver writes to standard output, and takes only one file or stream"
    }
    if folder == nil, offer.isDryRun { return "the receiver writes to standard output, which has no dry run" }
    guard taken == 0 else { return nil }
    return try await ask(about: offer.title, from: session) {
      // A sender counts a large folder while it waits.
      let totals = offer.kind == .files ? try await within(.seconds(3)) { try await offer.totals() } : nil
      let amount = Self.amount(files: totals?.files, bytes: totals?.bytes ?? offer.size)
      return [amount, offer.deletes ? "deletes extra files" : nil, offer.isDryRun ? "dry run" : nil].compactMap { $0 }
    }
  }

  /// Returns why not, unless the answer is yes or there is no `--ask`.
  private func ask(
    about title: String, from sender: any Client, notes: @escaping @Sendable () async throws -> [String]
  ) async throws -> String? {
    guard let keyboard else { return nil }
    return try await race {
      try await keyboard.inTurn {
        let details = try await notes().joined(separator: "; ")
        let question = "\(Format.quoted(sender.name)) offers \(title) (\(details)). Accept? [y/N] "
        keyboard.discardTypeAhead()
        let answer = try await within(Limits.timeToAnswer) { try await keyboard.ask(question) ?? "" }
        guard let answer else { return "nobody answered within a minute" }
        return answer.isYes ? nil : "the answer was no"
      }
    } against: {
      await sender.waitForEnd()
      try Task.checkCancellation()
      throw PeerError(.lost, "the sender left before the question was answered")
    }
  }

  private static func amount(files: Int?, bytes: Int?) -> String {
    bytes.map { (files.map { Format.count($0, "file") + ", " } ?? "") + $0.asSize } ?? "size unknown"
  }
}

extension Offer {
  fileprivate var title: String { Format.title(names, of: count) }
}
