import P2PCodec
import P2PExchange
import P2PSystem
import P2PWire

/// Sends the same files to several receivers for about the price of one.
///
///     each member's wants ─► PieceCutter ─► PiecePacker ─► ForwardPlanner ─┬─► the piece, to one member
///                                                                          └─► an order to fetch it, to the others
package final class Fanout: Sendable {
  private struct State {
    var planner: ForwardPlanner
    var cutter: PieceCutter
    var members: [MemberID: (member: FanoutMember, access: ShelfAccess)] = [:]
    /// Those in the planner's window.
    var pieces: [PieceID: Piece] = [:]
    /// The parts that are being read, and those of their members that have not been excluded since.
    var reading: (parts: [PieceCutter.Part], members: Set<MemberID>, since: Instant)?
    /// The peers that have yet to say whether they forward.
    var awaitedPeers: Int
    var lastArrival = Instant.longAgo
    /// When the rate limit allows the next piece.
    var nextDeal = Instant.longAgo
    /// When the planner last had no room, and what took longest in making the last piece.
    var lastFull = Instant.longAgo
    var slowerStep = BottleneckKind.source
    var hasThreads = false
    var isClosed = false
  }

  /// Notified when there may be a piece to make, or a member is no longer needed.
  let changes = ChangeSignal()
  private let state: Locked<State>
  private let compression: CompressionSetting
  private let bytesPerSecond: Int?

  /// Whoever comes after the start costs the sender a copy of what it has missed, so peers that keep coming are awaited.
  private static let longestPause = Duration.milliseconds(500)
  /// After this long over one piece, the members read for themselves: a session knows what to do about a stalled disk.
  private static let longestReading = Duration.seconds(5)

  /// Nil under a limit so low that single pieces would be bursts. The limit is what each receiver gets.
  package init?(peerCount: Int, compression: CompressionSetting, bytesPerSecond: Int?) {
    let pieceSize = min(ForwardPlanner.pieceSize(forReceivers: peerCount), (bytesPerSecond ?? .max) / 8)
    guard pieceSize >= Limits.chunkSizes.lowerBound else { return nil }
    (self.compression, self.bytesPerSecond) = (compression, bytesPerSecond)
    state = Locked(
      State(
        planner: ForwardPlanner(pieceSize: pieceSize), cutter: PieceCutter(pieceSize: pieceSize),
        awaitedPeers: peerCount))
  }

  /// One of the peers has answered, or never will.
  package func noteArrival() { update { ($0.awaitedPeers, $0.lastArrival) = (max($0.awaitedPeers - 1, 0), .now) } }

  /// Ends its threads. Whoever is still a member is served directly from now on.
  package func close() {
    update { state in
      state.isClosed = true
      for number in state.members.keys { state.planner.leave(number, at: .now) }
    }
  }

  // What a member asks and tells.

  func add(_ member: FanoutMember, access: ShelfAccess) {
    let needsThreads = update { state in
      guard !state.isClosed else { return false }
      let number = state.planner.join()
      state.members[number] = (member, access)
      include(number, &state)
      return state.hasThreads.turnOn()
    }
    guard needsThreads else { return }
    do {
      try spawn("deal pieces", deal)
      try spawn("review peers", review)
    } catch { close() }
  }

  func remove(_ number: MemberID) {
    update { $0.planner.leave(number, at: .now) }
    state.withLock { $0.members[number] = nil }
  }

  func note(_ number: MemberID, holds piece: PieceID) { update { $0.planner.note(number, holds: piece, at: .now) } }

  func note(_ trouble: ForwardingReport.Trouble, of taker: MemberID, with source: MemberID) {
    let culprit = update { $0.planner.note(trouble, of: taker, with: source, at: .now) ? $0.members[source] : nil }
    culprit?.member.peer.hasAltered()
  }

  func waitUntilUnneeded(_ number: MemberID, for limit: Duration) async {
    update { _ = $0.cutter.remove(number) }
    await changes.waitIgnoringCancellation(for: limit) { [state] in !state.withLock { $0.planner.isNeeded(number) } }
  }

  /// Nil while no piece is under way, so that a member must be waiting for something of its own.
  var awaited: BottleneckKind? {
    state.withLock { state in
      let now = Instant.now
      if now - state.lastFull < ForwardPlanner.reviewInterval * 2 { return .network }
      if now - state.nextDeal < ForwardPlanner.reviewInterval { return .rateLimit }
      return state.reading != nil ? state.slowerStep : state.pieces.isEmpty ? nil : .network
    }
  }

  // Its threads.

  @Sendable private func deal() {
    var packer = PiecePacker(compression)
    while true {
      var looks = 0
      func look() throws -> (parts: [PieceCutter.Part], senders: [MemberID: FileSender])? {
        looks += 1
        return try state.withLock(cut)
      }
      guard let (parts, senders) = try? changes.wait(for: look, every: timeUntilNextLook) else { return }
      let (piece, unread) = packer.pack(parts, senders: senders, hasWaited: looks > 1)
      update { state in
        state.slowerStep = packer.slowerStep
        deal(piece, unread: unread, &state)
      }
    }
  }

  private func timeUntilNextLook() -> Duration {
    state.withLock { state in
      let pause = state.nextDeal - Instant.now
      return state.members.isEmpty ? .forever : pause > .zero ? pause : .milliseconds(50)
    }
  }

  private func cut(_ state: inout State) throws -> (parts: [PieceCutter.Part], senders: [MemberID: FileSender])? {
    guard !state.isClosed else { throw CancellationError() }
    let (now, members, pieceSize) = (Instant.now, state.members, state.planner.pieceSize)
    guard state.awaitedPeers == 0 || now - state.lastArrival > Self.longestPause, now >= state.nextDeal else {
      return nil
    }
    guard state.planner.hasRoom else {
      state.lastFull = now
      return nil
    }
    state.cutter.refill { members[$0]?.member.nextWants(bytes: pieceSize) ?? [] }
    guard state.cutter.isReady(at: now) else { return nil }
    let parts = state.cutter.cut()
    state.reading = (parts, Set(parts.joined().lazy.map(\.member)), now)
    return (parts, members.mapValues(\.member.sender))
  }

  private func deal(_ piece: Piece, unread: PieceCutter.Part, _ state: inout State) {
    guard let (_, members, start) = state.reading.take() else { return }
    for (number, want) in unread.reversed() where members.contains(number) {
      state.members[number]?.member.giveBack([want.extent])
    }
    guard case let takers = piece.extents.keys.filter(members.contains).sorted(), !takers.isEmpty else { return }
    let extents = piece.extents.values.reduce(0) { max($0, $1.count) }
    state.pieces[state.planner.deal(size: piece.payload.count, extents: extents, to: takers, at: .now)] = piece
    if let bytesPerSecond { state.nextDeal = start + .seconds(Double(piece.payload.count) / Double(bytesPerSecond)) }
  }

  @Sendable private func review() {
    while changes.wait(for: { state.withLock { $0.isClosed ? false : $0.members.isEmpty ? nil : true } }) == true {
      Machine.sleep(ForwardPlanner.reviewInterval)
      let isStuck = update { state in
        let now = Instant.now
        let members = state.members
        state.planner.review(at: now) { members[$0]?.member.vitals ?? .init(silence: .forever, bytesMoved: 0) }
        // One receiver alone is better served by all of its session's streams.
        if state.awaitedPeers == 0, state.members.count == 1, state.pieces.isEmpty, let only = state.members.keys.first
        {
          state.planner.leave(only, at: now)
        }
        return state.reading.map { now - $0.since > Self.longestReading } ?? false
      }
      if isStuck { close() }
    }
  }

  /// Makes a change, and carries out what the planner has decided because of it.
  @discardableResult
  private func update<Result>(_ change: (inout State) -> Result) -> Result {
    defer { changes.notify() }
    return state.withLock { state in
      let result = change(&state)
      for action in state.planner.takeActions() {
        switch action {
        case .deliver(let piece, let taker, let source): deliver(piece, to: taker, from: source, state)
        case .include(let number): include(number, &state)
        case .exclude(let number): exclude(number, &state)
        }
      }
      while let oldest = state.pieces.keys.min(), oldest < state.planner.oldestPiece { state.pieces[oldest] = nil }
      return result
    }
  }

  private func deliver(_ number: PieceID, to taker: MemberID, from source: MemberID?, _ state: State) {
    guard let piece = state.pieces[number], let member = state.members[taker]?.member else { return }
    let chunk = piece.chunk(numbered: number, for: taker, in: member.transfer)
    guard let source, let (supplier, access) = state.members[source] else { return member.send(chunk, as: number) }
    member.have(chunk, as: number, digest: piece.digest, fetchedFrom: source, oldest: state.planner.oldestPiece) {
      supplier.peer.asNeighbour(source, access, taker)
    }
  }

  private func include(_ number: MemberID, _ state: inout State) {
    state.cutter.add(number)
    state.members[number]?.member.include(as: number)
  }

  /// Gives back all that has been taken for a member, the latest first.
  private func exclude(_ number: MemberID, _ state: inout State) {
    guard let member = state.members[number]?.member else { return }
    member.giveBack(state.cutter.remove(number))
    if state.reading?.members.remove(number) != nil, let parts = state.reading?.parts {
      member.giveBack(parts.joined().filter { $0.member == number }.map(\.want.extent))
    }
    member.exclude()
  }
}
