import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// One transfer at a receiver that forwards: it follows the sender's orders, and trusts no neighbour.
///
///     neighbour ═► PieceReceiveLoop ─► the sender's SHA-256? ─┬─► PieceCache ─► PieceSendLoop ═► neighbour
///                                                      └─► the transfer, as any chunk
final class Forwarder: Forwarding {
  /// A neighbour that is being fetched from, by a thread of its own.
  final class Supplier: Sendable {
    let neighbour: Neighbour
    let socket: Socket
    /// Signals a new order.
    let wakeup: Wakeup

    init(_ neighbour: Neighbour, on route: Route) throws {
      (self.neighbour, socket, wakeup) = try (neighbour, route.open(), Wakeup())
    }
  }

  private struct Order {
    let neighbour: Int
    let header: ChunkHeader
    let digest: Digest

    var cost: Int { Limits.cost(ofPiece: header.wireSize, extents: header.extents.count) }
  }

  private struct State {
    var neighbours: [Int: Neighbour] = [:]
    var orders: [PieceID: Order] = [:]
    var suppliers: [Int: Supplier] = [:]
    /// Those of suppliers that have been hung up on may still be writing.
    var threads = 0

    /// Returns false if something is still ordered from it.
    @discardableResult
    mutating func hangUpIfUnneeded(on neighbour: Int) -> Bool {
      guard !orders.values.contains(where: { $0.neighbour == neighbour }) else { return false }
      suppliers.removeValue(forKey: neighbour)?.socket.interrupt()
      return true
    }

    /// The sender takes orders back when a link is too slow, and what is queued on that link would only clog it.
    mutating func replaceOrder(for piece: PieceID, with order: Order?) {
      if let former = exchange(&orders[piece], with: order) { hangUpIfUnneeded(on: former.neighbour) }
    }
  }

  private struct Altered: Error {}

  let transfer: Transfer
  let shelf = PieceCache()
  private let session: Session
  private let context: TLSContext
  private let state = Locked(State())

  init(_ transfer: Transfer, in session: Session, context: TLSContext) {
    (self.transfer, self.session, self.context) = (transfer, session, context)
    transfer.whenOver { [shelf, outcome = transfer.outcome] in
      guard case .success = outcome.result, shelf.hasBeenUsed else { return shelf.close() }
    }
  }

  var isClosed: Bool { shelf.isClosed }

  func close() { shelf.close() }

  func report(_ report: ForwardingReport) { session.core.control.post(.fromForwarder(transfer.id, report)) }

  func handle(_ order: ForwardingOrder) throws {
    try state.withLock { state in
      switch order {
      case .introduce(let neighbour):
        if state.neighbours.count < Limits.neighbours.known { state.neighbours[neighbour.number] = neighbour }
      case .fetch(let piece, let neighbour, let header, let digest, let oldest):
        try demand(header.transfer == transfer.id, else: "a piece belongs to another transfer")
        shelf.discard(before: oldest)
        state.replaceOrder(for: piece, with: Order(neighbour: neighbour, header: header, digest: digest))
        let cost = state.orders.values.reduce(0) { $0 + $1.cost }
        try demand(cost <= 2 * Limits.pieceWindow, else: "too many pieces are ordered")
        do { try fetch(from: neighbour, &state) } catch { giveUp(on: neighbour, .unavailable, &state) }
      case .cancel(let pieces):
        for piece in pieces { state.replaceOrder(for: piece, with: nil) }
      case .release:
        close()
      }
    }
  }

  func keep(_ piece: PieceID, payload: UnsafeRawBufferPointer) {
    shelf.put(piece, Array(payload))
    report(.holds(piece, isForwarded: false))
  }

  // What a `PieceReceiveLoop` asks and tells.

  func pieces(orderedFrom supplier: Supplier) -> Set<PieceID> {
    state.withLock { Set($0.orders.lazy.filter { $0.value.neighbour == supplier.neighbour.number }.map(\.key)) }
  }

  /// Returns false if the supplier has just been given more to do.
  func hangUp(on supplier: Supplier) -> Bool { state.withLock { $0.hangUpIfUnneeded(on: supplier.neighbour.number) } }

  /// Throws unless the payload is the one that the sender has vouched for. One that is no longer ordered is dropped.
  func store(_ piece: PieceID, _ payload: [UInt8], digest: Digest, _ timer: ActivityTimer) throws {
    let order = try state.withLock { state -> Order? in
      guard let order = state.orders[piece] else { return nil }
      guard order.digest == digest, order.header.wireSize == payload.count else { throw Altered() }
      return state.orders.removeValue(forKey: piece)
    }
    guard let header = order?.header else { return }
    shelf.put(piece, payload)
    report(.holds(piece, isForwarded: true))
    transfer.tally.withLock { $0.summary.forwardedBytes += header.wantedSize }
    session.core.incoming.storeForwarded(payload, as: header, timer)
  }

  private func fetch(from number: Int, _ state: inout State) throws {
    if let supplier = state.suppliers[number] { return supplier.wakeup.signal() }
    guard let neighbour = state.neighbours[number], let route = session.peerState.route(to: neighbour),
      state.threads < Limits.neighbours.connected
    else { throw SystemError.addressUnavailable }
    let supplier = try Supplier(neighbour, on: route)
    try spawn("receive pieces") { [self] in run(supplier) }
    state.suppliers[number] = supplier
    state.threads += 1
  }

  private func run(_ supplier: Supplier) {
    let number = supplier.neighbour.number
    defer { state.withLock { $0.threads -= 1 } }
    do {
      try shelf.sockets.holding(supplier.socket) {
        let line = try NeighbourConnection(dialling: supplier.socket, with: supplier.neighbour.ticket, context: context)
        try session.monitor.receivers.time { timer in
          var loop = PieceReceiveLoop(line, from: supplier, for: self, timer)
          try loop.run()
        }
      }
    } catch {
      state.withLock { state in
        guard state.suppliers[number] === supplier || error is Altered else { return }
        giveUp(on: number, error is Altered ? .altered : .unavailable, &state)
      }
    }
  }

  private func giveUp(on neighbour: Int, _ trouble: ForwardingReport.Trouble, _ state: inout State) {
    let others = state.orders.filter { $0.value.neighbour != neighbour }
    if others.count < state.orders.count || trouble == .altered, !isClosed {
      report(.failed(neighbour: neighbour, trouble))
    }
    state.orders = others
    state.hangUpIfUnneeded(on: neighbour)
  }
}
