import P2PSystem
import PeerTransfer

/// What a receiver does with each sender that the listener has admitted.
final class OfferHandler: Sendable {
  private static let timeToAnswer = Duration.seconds(60)

  /// Nil for standard output.
  private let folder: BytePath?
  private let options: ReceiveOptions
  /// Only with `--ask`.
  private let keyboard: Keyboard?
  /// Only with `--once`.
  private let single: SingleTransfer?
  private let console: Console
  private let interruption = Locked<ExitCode?>(nil)
  private let lastMentionOfPartials = Locked(Instant.longAgo)

  init(_ arguments: Arguments, timeout: Duration, console: Console) throws(Failure) {
    self.console = console
    folder = arguments.has(.stdout) ? nil : arguments.path(.dir) ?? "."
    var options = ReceiveOptions()
    options.onConflict = try arguments.conflictPolicy(.conflict) ?? options.onConflict
    options.flushes = !arguments.has(.noSync)
    options.sizeLimit = try arguments.value(.maxSize, expecting: "a size, such as 500M or 1.5G", Quantity.size)
    self.options = options
    single = arguments.has(.once) || folder == nil ? SingleTransfer(rerunsWithin: folder == nil ? nil : timeout) : nil
    keyboard = arguments.has(.ask) ? Keyboard(console) : nil
    guard keyboard != nil || !arguments.has(.ask) else {
      throw .usage("--ask needs a terminal", hint: "Without one, choose who may send with --from or --key-file.")
    }
  }

  var exitCode: ExitCode { interruption.value ?? (try? single?.outcome.result?.get()) ?? .success }

  /// Fails now rather than at the first sender. Returns the words for where things will land.
  func prepare() async throws -> String {
    guard let folder else { return "to standard output" }
    return try await offload("prepare") {
      try Offer.prepare(RawPath(path: folder))
      return "into \((try? folder.resolved()) ?? folder)"
    }
  }

  /// Without `--once`, only cancellation ends this.
  func waitUntilDone() async throws { _ = try await (single?.outcome ?? Promise()).value }

  @Sendable func serve(_ session: PeerSession) async throws {
    let report = TransferReport(.receiver, peer: session.peer.name, isOneOfMany: single == nil, console: console)
    let outcome = await Result {
      try await promptly { [self] in
        try await report.following(session) {
          guard let single else { return try await takeOffers(of: session, report) }
          try await single.admit(session, report) { try await self.takeOffers(of: session, report) }
        }
      }
    }
    var failure: Failure?
    if case .failure(let error) = outcome { failure = Failure(error) }
    if failure?.isInterruption == true {
      interruption.value = failure?.exitCode
      if folder != nil { failure?.hint = "What has arrived is kept, and running both commands again resumes." }
    }
    let code = report.finish(failure)
    // Where many send at once, there is always something unfinished.
    if failure == nil, let folder, Instant.now > lastMentionOfPartials.value + .seconds(60),
      await Partials.mention(in: RawPath(path: folder), on: console)
    {
      lastMentionOfPartials.value = Instant.now
    }
    single?.end(session, with: code)
    try outcome.get()
  }

  private func takeOffers(of session: PeerSession, _ report: TransferReport) async throws {
    var taken = 0
    // A transfer that another displaced is offered again, and then its loss is made good.
    var loss: PeerError?
    for try await offer in session.offers {
      if let reason = try await objection(to: offer, from: session, afterTaking: taken) {
        offer.decline(reason: reason)
        throw PeerError(.declined, "declined \(offer.title): \(reason)")
      }
      taken += 1
      do {
        try await report.part(offer.title, isDryRun: offer.isDryRun) { try await accept(offer, report) }
        loss = nil
      } catch let error as PeerError where error.code == .lost && folder != nil {
        loss = error
      } catch let error as PeerError where error.code == .cancelled {
        throw PeerError(.lost, "the sender was stopped", hint: folder == nil ? nil : "A rerun there resumes.")
      }
    }
    try Task.checkCancellation()
    if let loss { throw loss }
    if folder == nil, taken == 0 { throw PeerError(.source, "the sender left without sending anything") }
  }

  private func accept(_ offer: Offer, _ report: TransferReport) async throws -> TransferSummary {
    guard let folder else {
      return try await offer.accept(
        writingTo: Descriptor.standardOutput.number, options: options, progress: report.onProgress)
    }
    return try await offer.accept(
      into: RawPath(path: folder), options: options, onEntry: report.onEntry, progress: report.onProgress)
  }

  private func objection(to offer: Offer, from session: PeerSession, afterTaking taken: Int) async throws -> String? {
    if folder == nil, taken > 0 || offer.kind == .files {
      return "the receiver writes to standard output, and takes only one file or stream"
    }
    if folder == nil, offer.isDryRun { return "the receiver writes to standard output, which has no dry run" }
    guard let keyboard, taken == 0 else { return nil }
    return try await race {
      try await keyboard.inTurn { try await Self.ask(about: offer, from: session.peer, on: keyboard) }
    } against: {
      for await _ in session.states {}
      try Task.checkCancellation()
      throw PeerError(.lost, "the sender left before the question was answered")
    }
  }

  private static func ask(about offer: Offer, from peer: Peer, on keyboard: Keyboard) async throws -> String? {
    let notes = [offer.size.map(Format.size), offer.isDryRun ? "dry run" : nil].compactMap { $0.map { " (\($0))" } }
    let question = "\(Format.quoted(peer.name)) offers \(offer.title)\(notes.joined()). Accept? [y/N] "
    keyboard.discardTypeAhead()
    let answer = try await within(timeToAnswer) { try await keyboard.ask(question) ?? "" }
    guard let answer else { return "nobody answered within a minute" }
    return ["y", "yes"].contains(answer.lowercased()) ? nil : "the answer was no"
  }
}

extension Offer {
  fileprivate var title: String {
    let shown = names.prefix(3).map(\.description)
    guard !shown.isEmpty else { return "files" }
    return shown.joined(separator: ", ") + (count > shown.count ? " and \(Format.count(count - shown.count)) more" : "")
  }
}
