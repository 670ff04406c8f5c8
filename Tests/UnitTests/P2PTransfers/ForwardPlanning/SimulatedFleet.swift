import P2PSystem
import P2PTransfers
import P2PWire
import TestSupport

/// One sender and many receivers on a switch, driven by the real `PieceCutter` and `ForwardPlanner`.
///
/// Each link carries one piece at a time in each direction. The sender's also pays for its orders and heartbeats.
final class SimulatedFleet {
  enum Mishap: Equatable {
    case killed, frozen, alters
    /// Its neighbours' packets are dropped.
    case firewalled
    /// As shares of the usual speed.
    case slow(up: Double, down: Double)
  }

  struct Result {
    /// Until the last receiver without a mishap has all.
    var seconds = 0.0
    /// All that has left the sender, over the size of the data.
    var copies = 0.0
    var named: Set<MemberID> = []
  }

  private struct Upload {
    let taker: MemberID
    let block: Int
    /// Nil for a member that is served directly.
    let piece: PieceID?
  }

  private final class Node {
    var mishap: (kind: Mishap, time: Double)?
    /// What is waiting for each taker.
    var connections: [[Upload]] = []
    var isSending = false
    var (uplinkFree, downlinkFree) = (0.0, 0.0)
    /// The blocks that nobody has been told to bring yet, the next one last.
    var wanted: [Int] = []
    var missing: Set<Int> = []
    var orders: [PieceID: MemberID?] = [:]
    var shelf: Set<PieceID> = []
    var askers: [PieceID: [MemberID]] = [:]
    var isIncluded = true
  }

  /// 100 Mbit/s, less the packets' headers.
  static let speed = 11.9e6
  /// Each in a packet of its own, and with the packet that acknowledges the report.
  private static let (orderSize, heartbeatSize) = (230.0, 110.0)
  private static let tick = 0.001

  private let (sender, version) = (
    Node(), FileStatus(identity: FileIdentity(device: 1, inode: 1), kind: .file, mode: 0)
  )
  private let nodes: [Node]
  private let pieceSize: Int
  private let size: Int
  private var planner: ForwardPlanner
  private var cutter: PieceCutter
  private var blocks: [PieceID: Int] = [:]
  private var events: [Int: [() -> Void]] = [:]
  private var ticks = 0
  private var result = Result()

  private var time: Double { Double(ticks) * Self.tick }
  private var now: Instant { .at(time) }

  init(receivers: Int, mebibytes: Int) {
    (size, pieceSize) = (mebibytes << 20, ForwardPlanner.pieceSize(forReceivers: receivers))
    (planner, cutter) = (ForwardPlanner(pieceSize: pieceSize), PieceCutter(pieceSize: pieceSize))
    nodes = (0..<receivers).map { _ in Node() }
    for node in nodes {
      node.wanted = (0..<size / pieceSize).reversed()
      node.missing = Set(node.wanted)
      cutter.add(planner.join())
    }
  }

  var secondsForOne: Double { Double(size) / Self.speed }

  func strike(_ member: MemberID, with mishap: Mishap, at time: Double) { nodes[member].mishap = (mishap, time) }

  /// Gives up at `limit` times the time for one receiver.
  func run(limit: Double = 40) -> Result {
    var unfinished = nodes.filter { $0.mishap == nil }
    while !unfinished.isEmpty, time < limit * secondsForOne {
      for event in events.removeValue(forKey: ticks) ?? [] { event() }
      if ticks % 100 == 0 { review() }
      if ticks % 5 == 0 { deal() }
      for action in planner.takeActions() { carryOut(action) }
      while unfinished.last?.missing.isEmpty == true { unfinished.removeLast() }
      ticks += 1
    }
    events = [:]
    result.seconds = time
    return result
  }

  private func mishap(of node: Node) -> Mishap? {
    node.mishap.flatMap { time >= $0.time ? $0.kind : nil }
  }

  private func isDead(_ node: Node) -> Bool { mishap(of: node) == .killed || mishap(of: node) == .frozen }
  private func node(_ source: MemberID?) -> Node { source.map { nodes[$0] } ?? sender }

  private func speeds(of node: Node) -> (up: Double, down: Double) {
    guard case .slow(let up, let down) = mishap(of: node) else { return (Self.speed, Self.speed) }
    return (up * Self.speed, down * Self.speed)
  }

  private func at(_ time: Double, _ event: @escaping () -> Void) {
    events[max(Int(time / Self.tick), ticks + 1), default: []].append(event)
  }

  private func charge(_ bytes: Double) {
    sender.uplinkFree = max(sender.uplinkFree, time) + bytes / Self.speed
    result.copies += bytes / Double(size)
  }

  private func review() {
    charge(Self.heartbeatSize * Double(nodes.count))
    let (time, nodes, size, pieceSize) = (time, nodes, size, pieceSize)
    planner.review(at: now) { member in
      let silence: Duration =
        switch nodes[member].mishap {
        case (.killed, let start)? where time >= start: .forever
        case (.frozen, let start)?: .seconds(time - start)
        default: .zero
        }
      return .init(silence: silence, bytesMoved: UInt64(size - nodes[member].missing.count * pieceSize))
    }
  }

  private func deal() {
    while planner.hasRoom {
      for action in planner.takeActions() { carryOut(action) }
      cutter.refill { member in
        guard let block = nodes[member].wanted.popLast() else { return [] }
        let range = UInt64(block * pieceSize)..<UInt64((block + 1) * pieceSize)
        return [PieceCutter.Want(Extent(Attempt(entry: 0), range), version: version)]
      }
      guard cutter.isReady(at: now), let part = cutter.cut().first else { return }
      let piece = planner.deal(size: pieceSize, extents: 1, to: part.map(\.member).sorted(), at: now)
      blocks[piece] = Int(part[0].want.extent.range.lowerBound) / pieceSize
    }
  }

  private func carryOut(_ action: ForwardPlanner.Action) {
    switch action {
    case .deliver(let piece, let taker, let source):
      charge(Self.orderSize)
      nodes[taker].orders[piece] = source
      ask(source, for: piece, by: taker)
    case .exclude(let member):
      let node = nodes[member]
      let waiting = cutter.remove(member).map { Int($0.range.lowerBound) / pieceSize }
      node.wanted = (node.wanted + waiting + node.orders.keys.compactMap { blocks[$0] }).sorted(by: >)
      (node.orders, node.isIncluded) = ([:], false)
      serveDirectly(member)
    case .include(let member):
      nodes[member].isIncluded = true
      cutter.add(member)
    }
  }

  private func serveDirectly(_ member: MemberID) {
    guard !nodes[member].isIncluded, !isDead(nodes[member]), let block = nodes[member].wanted.popLast() else { return }
    enqueue(Upload(taker: member, block: block, piece: nil), at: nil)
  }

  private func ask(_ source: MemberID?, for piece: PieceID, by taker: MemberID) {
    guard let source else { return enqueue(Upload(taker: taker, block: blocks[piece]!, piece: piece), at: nil) }
    switch mishap(of: nodes[source]) {
    case .killed: report(.unavailable, of: taker, with: source, at: time)
    case .firewalled: report(.unavailable, of: taker, with: source, at: time + 1.5)
    case _ where nodes[source].shelf.contains(piece):
      enqueue(Upload(taker: taker, block: blocks[piece]!, piece: piece), at: source)
    default: nodes[source].askers[piece, default: []].append(taker)
    }
  }

  private func report(_ trouble: ForwardingReport.Trouble, of taker: MemberID, with source: MemberID, at time: Double) {
    at(time) { [unowned self] in
      guard !isDead(nodes[taker]), nodes[taker].orders.values.contains(source) else { return }
      if planner.note(trouble, of: taker, with: source, at: now) { result.named.insert(source) }
    }
  }

  private func enqueue(_ upload: Upload, at source: MemberID?) {
    let from = node(source)
    if let index = from.connections.firstIndex(where: { $0[0].taker == upload.taker }) {
      from.connections[index].append(upload)
    } else {
      from.connections.append([upload])
    }
    if from.isSending.turnOn() { at(from.uplinkFree) { [unowned self] in transmit(from: source) } }
  }

  /// The connections take turns, as under TCP, and one whose far end is full loses its turn.
  private func transmit(from source: MemberID?) {
    let from = node(source)
    from.connections = from.connections.map { uploads in
      let to = nodes[uploads[0].taker]
      return uploads.filter { !isDead(to) && $0.piece.map { to.orders[$0] == .some(source) } ?? true }
    }.filter { !$0.isEmpty }
    guard !isDead(from), !from.connections.isEmpty else { return from.isSending = false }
    let horizon = time + 2 * Double(pieceSize) / Self.speed
    guard let index = from.connections.firstIndex(where: { nodes[$0[0].taker].downlinkFree < horizon }) else {
      return at(time + 0.005) { [unowned self] in transmit(from: source) }
    }
    let uploads = from.connections.remove(at: index).sorted { $0.block < $1.block }
    if uploads.count > 1 { from.connections.append(Array(uploads.dropFirst())) }
    let (to, start) = (nodes[uploads[0].taker], max(from.uplinkFree, time))
    from.uplinkFree = start + Double(pieceSize) / speeds(of: from).up
    to.downlinkFree = max(to.downlinkFree, start) + Double(pieceSize) / speeds(of: to).down
    if source == nil { result.copies += Double(pieceSize) / Double(size) }
    at(max(from.uplinkFree, to.downlinkFree) + Self.tick) { [unowned self] in arrive(uploads[0], from: source) }
    at(from.uplinkFree) { [unowned self] in transmit(from: source) }
  }

  private func arrive(_ upload: Upload, from source: MemberID?) {
    let node = nodes[upload.taker]
    guard !isDead(node) else { return }
    guard let piece = upload.piece else {
      node.missing.remove(upload.block)
      return serveDirectly(upload.taker)
    }
    if let source, mishap(of: nodes[source]) == .alters {
      return report(.altered, of: upload.taker, with: source, at: time)
    }
    guard node.orders.removeValue(forKey: piece) != nil else { return }
    node.missing.remove(upload.block)
    node.shelf.insert(piece)
    for taker in node.askers.removeValue(forKey: piece) ?? [] { ask(upload.taker, for: piece, by: taker) }
    planner.note(upload.taker, holds: piece, at: now)
  }
}
