import P2PSystem
import P2PWire

/// Decides who gets each piece from whom, and mends that when a receiver is dead, slow, wrong or out of reach.
///
/// It has no I/O and no clock: reports and the time go in, and actions come out.
package struct ForwardPlanner: Sendable {
  package enum Action: Equatable, Sendable {
    /// Replaces any earlier source of that piece. Nil is the sender.
    case deliver(PieceID, to: MemberID, from: MemberID?)
    /// The member gets no more pieces, nor those that it still lacks.
    case exclude(MemberID)
    case include(MemberID)
  }

  /// A piece that a member lacks.
  struct Delivery {
    let piece: PieceID
    var source: MemberID?
    /// Since when the source has had the piece, and the total of the member's meter at that time.
    var due: (since: Instant, total: Int)?
  }

  struct MemberState {
    var health = ForwarderHealth()
    var deliveries: [Delivery] = []
    /// One for each tree.
    var meters = [SpeedMeter(), SpeedMeter()]
    /// How many deliveries have it as their source.
    var duties = 0
  }

  struct PieceState {
    /// Speeds are in this measure too: a piece that has shrunk to nothing still takes time to write.
    let cost: Int
    var holders: [MemberID] = []
    /// Those who lack it, by their source.
    var takers: [MemberID?: [MemberID]] = [:]
    /// The latest source of each that has not got it, also of those that no longer wait for it.
    var sources: [MemberID: MemberID] = [:]
  }

  var members: [MemberState] = []
  var senderMeters = [SpeedMeter(), SpeedMeter()]
  private var window: [PieceState] = []
  private var actions: [Action] = []
  /// No member lacks a piece before this one.
  package private(set) var oldestPiece: PieceID = 0
  /// Before compression.
  package let pieceSize: Int

  /// Each piece costs the sender an order for each receiver, and each level of a tree delays all by a piece's time.
  package static func pieceSize(forReceivers count: Int) -> Int { count > 128 ? 512 << 10 : 256 << 10 }

  package init(pieceSize: Int) { self.pieceSize = pieceSize }

  package mutating func takeActions() -> [Action] { exchange(&actions, with: []) }

  package mutating func join() -> MemberID {
    members.append(MemberState())
    return members.count - 1
  }

  package mutating func leave(_ member: MemberID, at now: Instant) { change(member, at: now) { $0.hasLeft = true } }

  package func isNeeded(_ member: MemberID) -> Bool { members[member].duties > 0 }

  /// Whether another piece fits the forwarders' shelves, and the sender's link will soon be ready for it.
  package var hasRoom: Bool {
    let cost = window.reduce(Limits.cost(ofPiece: pieceSize, extents: Limits.extentsInChunk)) { $0 + $1.cost }
    let unsent = window.reduce(0) { $0 + ($1.holders.isEmpty && !$1.takers.isEmpty ? $1.cost : 0) }
    // A quarter of a second outlasts most round trips. More would only be more to lay out again after a failure.
    let lead = min(max(2 * senderSpeed / 4, Double(6 * pieceSize)), Double(Limits.pieceWindow / 2))
    return cost <= Limits.pieceWindow && Double(unsent) < lead
  }

  /// On one tree.
  var senderSpeed: Double { senderMeters.compactMap(\.bytesPerSecond).max() ?? 0 }

  /// Sends a new piece on its way to members that take pieces.
  package mutating func deal(size: Int, extents: Int, to takers: [MemberID], at now: Instant) -> PieceID {
    let piece = oldestPiece + PieceID(window.count)
    window.append(PieceState(cost: Limits.cost(ofPiece: size, extents: extents)))
    let layout = DoubleBinaryTree.sources(
      of: piece, forwarders: takers.filter { members[$0].health.forwards },
      leaves: takers.filter { !members[$0].health.forwards }
    ) { members[$0].health.canFetch(from: $1) }
    for (taker, source) in layout { assign(piece, to: taker, from: source, isHeld: source == nil, at: now) }
    return piece
  }

  package mutating func note(_ member: MemberID, holds piece: PieceID, at now: Instant) {
    guard unassign(piece, from: member, hasArrived: true, at: now) else { return }
    self[piece].holders.append(member)
    self[piece].sources[member] = nil
    for taker in self[piece].takers[member] ?? [] { makeDue(piece, to: taker, at: now) }
    advanceWindow()
  }

  /// Returns true if the source is found to alter pieces, the first time.
  @discardableResult
  package mutating func note(
    _ trouble: ForwardingReport.Trouble, of taker: MemberID, with source: MemberID, at now: Instant
  ) -> Bool {
    var isNews = false
    let isCredible = !members[taker].health.isCutOff
    if members[source].health.forwards { members[taker].health.avoid(source, at: now) }
    change(source, at: now) { health in
      guard isCredible else { return }
      if trouble == .altered { isNews = health.noteAlteration() } else { health.noteComplaint(by: taker, at: now) }
    }
    for delivery in members[taker].deliveries where delivery.source == source {
      reroute(delivery.piece, to: taker, at: now)
    }
    return isNews
  }

  /// Changes a member's health, and takes from it whatever it is no longer trusted with.
  mutating func change(_ member: MemberID, at now: Instant, _ change: (inout ForwarderHealth) -> Void) {
    let before = members[member].health
    change(&members[member].health)
    let after = members[member].health
    if before.takesPieces != after.takesPieces {
      actions.append(after.takesPieces ? .include(member) : .exclude(member))
    }
    if !after.takesPieces {
      for delivery in members[member].deliveries { unassign(delivery.piece, from: member, at: now) }
    }
    guard !after.forwards, before.forwards || before.takesPieces != after.takesPieces else { return }
    for piece in oldestPiece..<oldestPiece + PieceID(window.count) {
      for taker in self[piece].takers[member] ?? [] { reroute(piece, to: taker, at: now) }
    }
    advanceWindow()
  }

  subscript(piece: PieceID) -> PieceState {
    _read { yield window[Int(piece - oldestPiece)] }
    _modify { yield &window[Int(piece - oldestPiece)] }
  }

  private mutating func reroute(_ piece: PieceID, to taker: MemberID, at now: Instant) {
    unassign(piece, from: taker, at: now)
    let (source, isHeld) = otherSource(of: piece, for: taker)
    assign(piece, to: taker, from: source, isHeld: isHeld, at: now)
  }

  /// The new source lies above the old one, has the piece, or gets it from the sender. So no circle can form.
  ///
  /// A piece that is still high up in its tree has few holders, on which all repairs would pile up. So it keeps its way.
  private func otherSource(of piece: PieceID, for taker: MemberID) -> (source: MemberID?, isHeld: Bool) {
    let state = self[piece]
    func isUsable(_ source: MemberID) -> Bool {
      members[source].health.forwards && members[taker].health.canFetch(from: source)
    }
    func leastBusy(of candidates: [MemberID]) -> MemberID? {
      candidates.lazy.filter(isUsable).min { members[$0].duties < members[$1].duties }
    }
    let above = sequence(first: taker) { state.sources[$0] }.dropFirst(2).first { member in
      isUsable(member) && members[member].deliveries.contains { $0.piece == piece }
    }
    let holder = above == nil ? leastBusy(of: state.holders) : nil
    let source = above ?? holder ?? leastBusy(of: state.takers[nil] ?? [])
    return (source, source == holder)
  }

  private mutating func assign(
    _ piece: PieceID, to taker: MemberID, from source: MemberID?, isHeld: Bool, at now: Instant
  ) {
    members[taker].deliveries.append(Delivery(piece: piece, source: source))
    self[piece].takers[source, default: []].append(taker)
    self[piece].sources[taker] = source
    if let source { members[source].duties += 1 }
    if isHeld { makeDue(piece, to: taker, at: now) }
    actions.append(.deliver(piece, to: taker, from: source))
  }

  private mutating func makeDue(_ piece: PieceID, to taker: MemberID, at now: Instant) {
    guard let index = members[taker].deliveries.firstIndex(where: { $0.piece == piece }) else { return }
    let tree = DoubleBinaryTree.tree(of: piece)
    members[taker].deliveries[index].due = (now, members[taker].meters[tree].total)
    members[taker].meters[tree].expect(at: now)
    if members[taker].deliveries[index].source == nil { senderMeters[tree].expect(at: now) }
  }

  /// Returns false if the member does not lack that piece.
  @discardableResult
  private mutating func unassign(_ piece: PieceID, from taker: MemberID, hasArrived: Bool = false, at now: Instant)
    -> Bool
  {
    guard let index = members[taker].deliveries.firstIndex(where: { $0.piece == piece }) else { return false }
    let delivery = members[taker].deliveries.remove(at: index)
    let others = self[piece].takers[delivery.source]?.filter { $0 != taker } ?? []
    self[piece].takers[delivery.source] = others.isEmpty ? nil : others
    if let source = delivery.source { members[source].duties -= 1 }
    guard delivery.due != nil else { return true }
    let (tree, bytes) = (DoubleBinaryTree.tree(of: piece), hasArrived ? self[piece].cost : 0)
    members[taker].meters[tree].settle(bytes: bytes, at: now)
    if delivery.source == nil { senderMeters[tree].settle(bytes: bytes, at: now) }
    return true
  }

  private mutating func advanceWindow() {
    while window.first?.takers.isEmpty == true {
      window.removeFirst()
      oldestPiece += 1
    }
  }
}
