import P2PCodec
import P2PSystem
import P2PWire

/// The transfers that one end of a session receives, and the way from a chunk to the right one.
package final class IncomingTransfers: Sendable {
  /// A chunk has failed its check.
  struct Damaged: Error {}

  private struct State {
    var receivers: [TransferID: any Receiving] = [:]
    var offers = Queue<PendingOffer>()
    var nextID: TransferID = 0
    var inline = Queue<(header: ChunkHeader, payload: [UInt8])>()
    var inlineCost = 0
    var unreported: [UInt64] = []
    var damagedChunks = 0
    var isClosed = false
  }

  /// Notified when a chunk has come over the control connection.
  package let inlineWork = ChangeSignal()
  package let forwarders = Forwarders()
  private let state = Locked(State())
  private let inlineMemory = MemoryGauge.Reading(MemoryBudget.shared.inlineChunks)
  private let control: ControlQueue
  private let requests: ReadRequests

  /// A damaged chunk is sent again. Several mean bad memory, which trying again will not mend.
  private static let damageTolerated = 8

  init(control: ControlQueue, requests: ReadRequests) { (self.control, self.requests) = (control, requests) }

  package var transfers: [Transfer] {
    state.withLock { state in
      state.receivers = state.receivers.filter { !$0.value.transfer.isOver }
      return state.receivers.values.map(\.transfer)
    }
  }

  /// The process holds so many chunks from control connections that this one should not be read for now.
  package var isBackedUp: Bool { inlineMemory.isExcessive(holding: state.withLock(\.inlineCost)) }

  package func handle(_ message: SenderMessage, for id: TransferID) throws {
    if case .offer(let proposal) = message { return try admit(proposal, as: id) }
    guard let receiver = receiver(id) else { return }
    switch message {
    case .abort(let fault): receiver.transfer.fail(fault)
    case .bottleneck(let bottleneck): receiver.transfer.tally.withLock { $0.summary.bottleneck = bottleneck }
    case .total(let bytes, let files):
      receiver.transfer.tally.withLock { $0.total = (bytes, files) }
      receiver.transfer.changes.notify()
    default: try receiver.handle(message)
    }
  }

  private func admit(_ proposal: Proposal, as id: TransferID) throws {
    let transfer = Transfer(id: id, end: .receiver, control: control)
    transfer.tally.withLock { $0.total = proposal.size.map { ($0, 1) } }
    let running = transfers.count
    let offer = PendingOffer(proposal, transfer)
    try state.withLock { state in
      try demand(id == state.nextID, else: "a transfer has the wrong number")
      state.nextID += 1
      // An offer that has crossed the goodbye fails at its sender, when that arrives.
      guard !state.isClosed else { return }
      // Twice the limit, since the sender may hear of an end that is still being noted here.
      try demand(running < 2 * Limits.transfers, else: "more than \(Limits.transfers) transfers are offered at once")
      state.receivers[id] = offer
      guard proposal.request == nil else { return }
      let waiting = state.offers.popFirst(.max).filter { !$0.transfer.isOver }
      state.offers.append(contentsOf: waiting + [offer])
    }
    if let request = proposal.request, receiver(id) != nil { try requests.take(offer, for: request) }
  }

  package func nextOffer() -> PendingOffer? { state.withLock { $0.offers.popFirst() } }

  /// From now on the transfer's messages and chunks go to this receiver.
  package func install(_ receiver: any Receiving) {
    let id = receiver.transfer.id
    let offer = state.withLock { $0.receivers[id] as? PendingOffer }
    do { try offer?.handOver(to: receiver) } catch { receiver.transfer.abort(error) }
    state.withLock { if !$0.isClosed { $0.receivers[id] = receiver } }
  }

  /// Unpacks a chunk, checks it and has it written.
  package func store(
    _ payload: UnsafeRawBufferPointer, as header: ChunkHeader, using decompressor: Decompressor, _ timer: ActivityTimer
  ) throws {
    try write(payload, as: header, using: decompressor, timer)
    noteReceived(header.serial)
  }

  /// For a payload that a neighbour has brought. It has the sender's digest, so no other copy would be any better.
  package func storeForwarded(_ payload: [UInt8], as header: ChunkHeader, _ timer: ActivityTimer) {
    do {
      try MemoryBudget.shared.withWorkspace(gather: {}) { workspace in
        try payload.withUnsafeBytes { try write($0, as: header, using: workspace.decompressor, timer) }
      }
    } catch { receiver(header.transfer)?.transfer.abort(Self.damageFault) }
  }

  private func write(
    _ payload: UnsafeRawBufferPointer, as header: ChunkHeader, using decompressor: Decompressor, _ timer: ActivityTimer
  ) throws {
    guard let receiver = receiver(header.transfer) else { return }
    timer.begin(.processor)
    timer.assign(to: receiver.transfer, chunk: header.serial)
    guard let plain = decompressor.unpack(payload, as: header) else { throw damage(to: receiver.transfer) }
    if let piece = header.piece { forwarders[header.transfer]?.keep(piece, payload: payload) }
    receiver.transfer.tally.withLock { $0.summary.carriedBytes += header.wantedSize }
    do { try receiver.store(plain, as: header, timer) } catch { receiver.transfer.abort(error) }
    timer.begin(.processor)
  }

  package func noteReceived(_ serial: UInt64) { state.withLock { $0.unreported.append(serial) } }

  private func damage(to transfer: Transfer) -> Damaged {
    if state.withLock({ $0.damagedChunks.takeNext() }) >= Self.damageTolerated { transfer.abort(Self.damageFault) }
    return Damaged()
  }

  private static let damageFault = Fault(
    .other, "data keeps arriving damaged at the receiver", hint: "Test the memory of both machines.")

  /// Acknowledges the chunks stored since the last call. Nothing waits for that, so it rides along with other frames.
  package func reportReceived() {
    let serials = state.withLock { exchange(&$0.unreported, with: []) }
    for page in serials.pages(of: 4096) { control.post(.received(page)) }
  }

  /// The control connection's reader must not wait for a disk, so its chunks queue up, within their window.
  func enqueue(_ payload: [UInt8], as header: ChunkHeader) throws {
    try state.withLock { state in
      state.inlineCost += UnackedChunks.inlineCost(of: header.extents)
      try demand(state.inlineCost <= 2 * Limits.inlineWindow, else: "chunks go past their window")
      state.inline.append((header, payload))
    }
    inlineWork.notify()
  }

  /// Returns false if no chunk was queued.
  package func storeInline(using decompressor: Decompressor, _ timer: ActivityTimer) -> Bool {
    let next = state.withLock { state in
      let next = state.inline.popFirst()
      state.inlineCost -= next.map { UnackedChunks.inlineCost(of: $0.header.extents) } ?? 0
      return next
    }
    guard let (header, payload) = next else { return false }
    do {
      try payload.withUnsafeBytes { try store($0, as: header, using: decompressor, timer) }
    } catch {
      // There is no stream whose loss would bring the chunk again.
      receiver(header.transfer)?.transfer.abort(Self.damageFault)
      noteReceived(header.serial)
    }
    reportReceived()
    return true
  }

  package func close(_ cause: Fault) {
    state.withLock { $0.isClosed = true }
    for transfer in transfers { transfer.fail(cause) }
    state.withLock { ($0.receivers, $0.offers) = ([:], Queue()) }
    forwarders.close()
    inlineWork.notify()
  }

  private func receiver(_ id: TransferID) -> (any Receiving)? {
    state.withLock { $0.receivers[id] }.flatMap { $0.transfer.isOver ? nil : $0 }
  }
}
