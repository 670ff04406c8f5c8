import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The transfer to one of a `Fanout`'s peers. It is an ordinary one, with its own entries, wants and acknowledgements.
/// Only while the receiver is included do its wants go to the `Fanout` in place of the session's streams.
package final class FanoutMember: BroadcastSending {
  /// What the session knows of the peer. Neither call may wait.
  package struct Peer: Sendable {
    let core: SessionCore
    let asNeighbour: @Sendable (_ number: MemberID, ShelfAccess, _ holder: MemberID) -> Neighbour
    /// The peer has passed on other bytes than it was given.
    let hasAltered: @Sendable () -> Void

    package init(
      core: SessionCore, asNeighbour: @escaping @Sendable (MemberID, ShelfAccess, MemberID) -> Neighbour,
      hasAltered: @escaping @Sendable () -> Void
    ) {
      (self.core, self.asNeighbour, self.hasAltered) = (core, asNeighbour, hasAltered)
    }
  }

  /// A piece that the receiver has yet to report.
  private struct Delivery {
    enum Way { case neighbour, queued, onStream }

    let chunk: PackedChunk
    var way: Way
  }

  private struct State {
    var number: MemberID?
    var hasAnswered = false
    var isIncluded = false
    var deliveries: [PieceID: Delivery] = [:]
    /// Holes have no payload to share.
    var holes = WorkQueue()
    var introduced: Set<MemberID> = []
  }

  let sender: FileSender
  let peer: Peer
  private let fanout: Fanout
  private let state = Locked(State())

  /// How long a receiver that has all is kept for the neighbours that fetch from it.
  private static let longestStay = Duration.seconds(2)

  package init(_ sender: FileSender, of fanout: Fanout, peer: Peer) {
    (self.sender, self.fanout, self.peer) = (sender, fanout, peer)
    transfer.whenOver { [weak self] in if case .failure = self?.transfer.outcome.result { self?.depart() } }
  }

  package var transfer: Transfer { sender.transfer }

  var vitals: ForwardPlanner.Vitals {
    let silence = peer.core.isConnected ? Instant.now - peer.core.lastHeard : .forever
    return ForwardPlanner.Vitals(silence: silence, bytesMoved: transfer.tally.withLock(\.moved))
  }

  /// A transfer that is too small for data streams is too small to share.
  private var isShared: Bool { state.withLock(\.isIncluded) && transfer.tally.withLock(\.needsStreams) }

  /// Call it when the transfer is over.
  package func leave() async {
    if let number = state.withLock(\.number), !Task.isCancelled {
      await fanout.waitUntilUnneeded(number, for: Self.longestStay)
    }
    depart()
  }

  private func depart() {
    noteAnswer()
    guard let number = state.withLock({ $0.number.take() }) else { return }
    fanout.remove(number)
    order(.release)
  }

  // What the session asks and tells.

  package var awaited: BottleneckKind {
    isShared ? fanout.awaited ?? sender.awaited : sender.awaited
  }

  package func inOrder() throws -> any Sending {
    noteAnswer()
    return try sender.inOrder()
  }

  package func handle(_ message: ReceiverMessage) throws {
    noteAnswer()
    try sender.handle(message)
    if case .want = message { fanout.changes.notify() }
  }

  package func handle(_ report: ForwardingReport) throws {
    switch (report, state.withLock(\.number)) {
    case (.available(let access), _):
      try demand(!state.withLock(\.hasAnswered), else: "a receiver offers to forward too late")
      fanout.add(self, access: access)
      noteAnswer()
    case (.holds(let piece, let isForwarded), let number?):
      guard let delivery = state.withLock({ $0.deliveries.removeValue(forKey: piece) }) else { return }
      if isForwarded { countForwarded(delivery.chunk.header.wantedSize) }
      fanout.note(number, holds: piece)
    case (.failed(let neighbour, let trouble), let number?):
      try demand(state.withLock { $0.introduced.contains(neighbour) }, else: "an unknown neighbour has failed")
      fanout.note(trouble, of: number, with: neighbour)
    case (_, nil):
      break
    }
  }

  package func takePacked() -> PackedChunk? {
    state.withLock { state in
      guard let piece = state.deliveries.lazy.filter({ $0.value.way == .queued }).map(\.key).min() else { return nil }
      state.deliveries[piece]?.way = .onStream
      return state.deliveries[piece]?.chunk
    }
  }

  package func take(bytes: Int) -> [Extent] {
    let holes = state.withLock { $0.holes.take(bytes: bytes) { _ in true } }
    return holes.isEmpty && !isShared ? sender.take(bytes: bytes) : holes
  }

  package func read(_ extents: [Extent], into buffer: UnsafeMutableRawBufferPointer) -> [Extent] {
    sender.read(extents, into: buffer)
  }

  /// A piece that a lost stream had taken must go again as that piece, since neighbours are waiting for it.
  package func putBack(_ extents: [Extent]) {
    let isPiece = state.withLock { state in
      let piece = state.deliveries.first { $0.value.way == .onStream && $0.value.chunk.extents == extents }?.key
      if let piece { state.deliveries[piece]?.way = .queued }
      return piece != nil
    }
    if !isPiece { giveBack(extents) }
  }

  // What the `Fanout` asks and tells, under its lock.

  func include(as number: MemberID) { state.withLock { ($0.number, $0.isIncluded) = (number, true) } }

  /// From now on the session's streams send what the receiver lacks.
  func exclude() {
    let deliveries = state.withLock { state in
      state.isIncluded = false
      return exchange(&state.deliveries, with: [:]).sorted { $0.key < $1.key }
    }
    if !deliveries.isEmpty { order(.cancel(deliveries.map(\.key))) }
    giveBack(deliveries.filter { $0.value.way != .onStream }.flatMap(\.value.chunk.extents))
  }

  /// Returns extents to the wants that are waiting.
  func giveBack(_ extents: [Extent]) {
    sender.putBack(extents.map { $0.kind == .sealed ? Extent($0.attempt, $0.range) : $0 })
    sender.work.notify()
  }

  func nextWants(bytes: Int) -> [PieceCutter.Want] {
    while isShared, !transfer.isOver, case let extents = sender.take(bytes: bytes), !extents.isEmpty {
      if case let holes = extents.filter({ $0.kind == .hole }), !holes.isEmpty {
        state.withLock { for hole in holes { $0.holes.append(hole) } }
        sender.work.notify()
      }
      let wants = extents.filter { $0.payloadSize > 0 }.compactMap { extent in
        sender.file(extent.attempt).map { PieceCutter.Want(extent, version: $0.status) }
      }
      if !wants.isEmpty { return wants }
    }
    return []
  }

  func send(_ chunk: PackedChunk, as piece: PieceID) {
    let former = state.withLock { $0.deliveries.updateValue(Delivery(chunk: chunk, way: .queued), forKey: piece) }
    if former != nil { order(.cancel([piece])) }
    sender.work.notify()
  }

  func have(
    _ chunk: PackedChunk, as piece: PieceID, digest: Digest, fetchedFrom source: MemberID, oldest: PieceID,
    _ neighbour: () -> Neighbour
  ) {
    let isStranger = state.withLock { state in
      state.deliveries[piece] = Delivery(chunk: chunk, way: .neighbour)
      return state.introduced.insert(source).inserted
    }
    if isStranger { order(.introduce(neighbour())) }
    order(.fetch(piece, from: source, chunk.header, digest, oldest: oldest))
  }

  private func order(_ order: ForwardingOrder) { peer.core.control.post(.toForwarder(transfer.id, order)) }

  private func noteAnswer() { if state.withLock({ $0.hasAnswered.turnOn() }) { fanout.noteArrival() } }

  private func countForwarded(_ bytes: Int) {
    transfer.tally.withLock { tally in
      tally.moved += UInt64(bytes)
      tally.summary.carriedBytes += bytes
      tally.summary.forwardedBytes += bytes
    }
  }
}
