import P2PCodec
import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PWire

extension PeerSession {
  /// Fetches what the peer shares into a folder, each path under its last name, and returns when it is on the disk.
  ///
  /// It is a transfer like any other: cancelling the task ends it, fetching the same again resumes it, and an entry that
  /// fails does not throw. Nothing is taken that was not asked for.
  ///
  /// - Parameters:
  ///   - paths: As `list` gives them. `*`, `?` and `[…]` match at the peer. None stands for all that is shared.
  ///   - folder: Made if it is missing.
  ///   - name: For a single path. `.` takes a folder's contents without the folder.
  ///   - options: What the peer is to send. It removes its sources only if it `allowsRemoving`.
  ///   - receiving: How to take it. What `options` asks for needs no leave here.
  ///   - onEntry: As for `send`.
  ///   - progress: As for `send`.
  /// - Returns: What the transfer has done.
  /// - Throws: `PeerError`, with `source` for a path that is not shared.
  @discardableResult
  public func fetch(
    _ paths: [RawPath] = [], into folder: RawPath, as name: RawPath? = nil, options: SendOptions = SendOptions(),
    receiving: ReceiveOptions = ReceiveOptions(), onEntry: (@Sendable (EntryReport) -> Void)? = nil,
    progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws -> TransferSummary {
    try await fetch(
      FetchOrder(paths.map(\.path), as: name?.path), into: folder, options: options, receiving: receiving,
      onEntry: onEntry, progress: progress)
  }

  package func fetch(
    _ order: FetchOrder, into folder: RawPath, options: SendOptions, receiving: ReceiveOptions,
    onEntry: (@Sendable (EntryReport) -> Void)?, progress: (@Sendable (TransferProgress) -> Void)?
  ) async throws -> TransferSummary {
    try await exposed {
      let request = try request(order, options, wantsTotal: progress != nil)
      let target = try options.folderNames().reduce(folder.path) { $0.appending($1.path) }
      var receiving = receiving
      (receiving.allowsDeleting, receiving.allowsOwners, receiving.dotNames) = (true, true, request.dotNames)
      if receiving.isFolderUnnamed, request.name?.names == [] { receiving.dotNames = .nowhere }
      if receiving.foldersToMake < .max { receiving.foldersToMake += try options.folderNames().count }
      var (pending, offer): (PendingRequest?, Offer?) = (nil, nil)
      let removals = options.removesSources ? RemoteRemovals(reporting: onEntry) : nil
      let onEntry = removals.map { $0.note } ?? onEntry
      var summary = try await resuming {
        let next = try await nextOffer(for: request, isLogin: order.isLogin, &pending)
        offer = next
        removals?.request.value = pending
        return next.transfer
      } finish: { _ in
        try await offer!.accept(into: RawPath(path: target), options: receiving, onEntry: onEntry, progress: progress)
          .counts
      }
      if var late = try await removals?.finish() {
        late.bottleneck = summary.bottleneck
        summary = summary + late
      }
      // An older sharer only skips a file that was asked for and has vanished.
      if offer?.features.contains(.safeguards) == false, offer?.kind == .file, summary.skipped > 0, !options.keepsNewer
      {
        summary.isComplete = false
      }
      return TransferSummary(summary)
    }
  }

  /// Writes one shared file to a descriptor, such as a pipe, in order. The descriptor stays open.
  @discardableResult
  public func fetch(
    _ path: RawPath, writingTo descriptor: Int32, followingLinks: Bool = false,
    receiving: ReceiveOptions = ReceiveOptions(),
    progress: (@Sendable (TransferProgress) -> Void)? = nil
  ) async throws -> TransferSummary {
    try await exposed {
      var (pending, options): (PendingRequest?, _) = (nil, SendOptions())
      options.followsLinks = followingLinks
      let request = try request(FetchOrder([path.path]), options, wantsTotal: false)
      let offer = try await nextOffer(for: request, isLogin: false, &pending)
      guard offer.kind == .file else {
        throw Fault(.invalidArgument, "\"\(path)\" is not one regular file, so it can only go into a folder")
      }
      return try await offer.accept(writingTo: descriptor, options: receiving, progress: progress)
    }
  }

  /// The peer offers again by itself if only the transfer was given up. After a restart it is asked again.
  private func nextOffer(for request: ReadRequest, isLogin: Bool, _ pending: inout PendingRequest?) async throws
    -> Offer
  {
    while true {
      let current =
        if let pending { pending } else { try await PendingRequest(request, to: peerState, isLogin: isLogin) }
      pending = current
      do {
        guard case .offer(let offer) = try await current.nextAnswer() else {
          throw Fault.violation("a fetch brings nothing")
        }
        let answer = Offer(offer, in: current.session, options, receives: receives, answering: request)
        let doubt = answer.features.contains(.safeguards) ? nil : request.objection(toOlderSharers: offer.proposal)
        if let fault = offer.proposal.answers(request) ? doubt : .violation("the offer is not what was asked for") {
          answer.refuse(with: fault)
          throw fault
        }
        return answer
      } catch let fault as Fault where fault.code == .displaced && current.session.core.ending.result != nil {
        pending = nil
      }
    }
  }

  private func request(_ order: FetchOrder, _ sending: SendOptions, wantsTotal: Bool) throws -> ReadRequest {
    if let name = order.name, name.names != [] { _ = try Name(chosen: name) }
    var request = ReadRequest(order.keepsFolders ? .fetchListed : .fetch, order.paths)
    if order.keepsFolders { try PathList(order.paths).check() }
    guard let patterns = sending.patternLines else {
      throw Fault(.invalidArgument, "there are too many patterns to send")
    }
    (request.name, request.excludes) = (order.name, patterns)
    (request.isDryRun, request.comparesContents, request.wantsTotal) = (
      sending.isDryRun, sending.comparesContents || sending.removesSources, wantsTotal
    )
    (request.walk, request.sync, request.safeguards) = (sending.walk, sending.sync, sending.safeguards)
    let settings = peerState.settings
    (request.tuning.streams, request.tuning.chunkSize) = (settings.transport.streams, settings.chunkSize)
    request.tuning.bytesPerSecond = settings.bytesPerSecond
    if case .fixed(let level) = settings.compression { request.tuning.level = level ?? 0 }
    return request
  }
}

/// What to fetch.
package struct FetchOrder: Sendable {
  package let paths: [BytePath]
  package var name: BytePath?
  /// The paths are taken as they are spelled, and each arrives with the folders that lead to it.
  package let keepsFolders: Bool
  /// The peer is an account that has been logged in to, and no share.
  package var isLogin = false

  package init(_ paths: [BytePath], as name: BytePath? = nil, keepsFolders: Bool = false) {
    (self.paths, self.name, self.keepsFolders) = (paths, name, keepsFolders)
  }
}

extension RawPath {
  /// False only if what this path fetches and what the other does cannot arrive under one name.
  package func mayArrive(as other: RawPath) -> Bool {
    guard let own = path.components.last, let theirs = other.path.components.last, own != "..", theirs != ".." else {
      return true
    }
    return NamePattern(own).mayOverlap(NamePattern(theirs))
  }
}

extension ReadRequest {
  /// Only what the user has named may bring dot names into a home folder.
  fileprivate var dotNames: ReceiveOptions.DotNames {
    guard name != nil || kind == .fetchListed || !asksForEverything else { return .nowhere }
    let hasWildcards =
      kind == .fetch && paths.contains { $0.components.last.map(NamePattern.init)?.hasWildcards == true }
    return hasWildcards && name == nil ? .intoTheFolderItself : .anywhere
  }
}

extension Proposal {
  fileprivate func answers(_ request: ReadRequest) -> Bool {
    kind != .stream && folder.isEmpty && sync == request.sync && isDryRun == request.isDryRun
      && comparesContents == request.comparesContents
  }
}
