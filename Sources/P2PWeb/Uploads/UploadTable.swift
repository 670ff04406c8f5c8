import P2PExchange
import P2PSystem
import P2PTransfers
import P2PWire

/// The uploads and batches that are under way, and how the latest uploads have ended.
///
/// An upload stays open between its requests, since to open it again is to check all that it has.
final class UploadTable: Sendable {
  private struct State {
    var open: [Checksum: Upload] = [:]
    var endings: [Checksum: Upload.Ending] = [:]
    var endingOrder = Queue<Checksum>()
    /// One that has failed stays for a while, so that the page can learn why.
    var batches: [String: Delivery] = [:]
    /// Requests that have been promised room, and receivers that are letting go of their descriptors.
    var others = 0
  }

  private let timeout: Duration
  private let watch: DiskWatch
  private let state = Locked(State())
  private let departures = ChangeSignal()

  init(timeout: Duration, watch: DiskWatch) { (self.timeout, self.watch) = (timeout, watch) }

  func upload(for key: Checksum) -> Upload? { state.withLock { $0.open[key] } }
  func uploads(of delivery: Delivery) -> [Upload] { uploads.filter { $0.delivery === delivery } }
  func ending(of key: Checksum) -> Upload.Ending? { state.withLock { $0.endings[key] } }
  func batch(_ id: String) -> Delivery? { state.withLock { $0.batches[id] } }
  var hasRoomForBatch: Bool { state.withLock { $0.batches.count < WebLimits.batches } }

  /// Returns the batch's new id.
  func add(batch: Delivery) -> String {
    let id = Machine.randomBytes(8).hex
    state.withLock { $0.batches[id] = batch }
    return id
  }

  func add(_ plan: OrderedFile.Plan, to delivery: Delivery) -> Upload {
    let key = plan.version ?? Checksum(high: .random(in: 0 ... .max), low: .random(in: 0 ... .max))
    let upload = Upload(plan, in: delivery) { [self] in note(plan.version == nil ? nil : $0, of: key, in: delivery) }
    let rival = state.withLock { state in
      defer { if state.open[key]?.delivery !== delivery { state.open[key] = upload } }
      return state.open[key]
    }
    if let rival, rival.delivery === delivery { return rival }
    rival?.interrupt("the browser has started the upload again")
    return upload
  }

  /// For work that needs as many descriptors as an upload. The wait needs no deadline of its own, since all that take
  /// up room have one.
  func withRoom<Result>(for connection: HTTPConnection, in web: WebTransfer? = nil, _ work: () throws -> Result) throws
    -> Result
  {
    try departures.wait { () -> Void? in
      let left = min(WebLimits.diskUsers - watch.stuckCalls, WebLimits.openUploads)
      if state.withLock({ $0.open.count + $0.others < left ? $0.others.takeNext() : nil }) != nil { return () }
      try watch.requireRoom()
      try web?.transfer.throwIfOver()
      guard !connection.socket.hasPeerLeft else { throw Fault(.lost, "the browser has left") }
      web?.noteHeard()
      // One that is only between two requests keeps its place.
      let idlest = uploads.compactMap { upload in upload.idleSince.map { ($0, upload) } }.min { $0.0 < $1.0 }
      if let (since, upload) = idlest, .now - since > WebLimits.graceTime {
        upload.interrupt("too many uploads were open at once")
      }
      return nil
    } every: {
      WebLimits.tick
    }
    defer { freeRoom() }
    return try work()
  }

  private func freeRoom() {
    state.withLock { $0.others -= 1 }
    departures.notify()
  }

  func end(batch id: String) {
    guard let batch = state.withLock({ $0.batches.removeValue(forKey: id) }) else { return }
    for upload in uploads(of: batch) { upload.interrupt("the browser abandoned the upload") }
    batch.endBatch()
  }

  /// Lets go of what has been silent for too long, or has failed between two requests.
  func tidy() {
    let batches = state.withLock { $0.batches }
    for delivery in uploads.map(\.delivery) + batches.values where delivery.web.isSilent(for: timeout) {
      delivery.web.lose("the browser has been silent for too long")
    }
    for (id, batch) in batches where batch.web.isSilent(for: timeout) { state.withLock { $0.batches[id] = nil } }
    for upload in uploads where upload.delivery.web.transfer.isOver { upload.stop() }
  }

  /// Gives each receiver a moment for its last checkpoint.
  func stopAll() {
    let deliveries = uploads.map(\.delivery) + state.withLock(\.batches).values
    for delivery in deliveries { delivery.web.refuse(because: Fault(.cancelled, "the receiver is stopping")) }
    for delivery in deliveries { delivery.waitToLeaveDisk() }
  }

  private var uploads: [Upload] { state.withLock { Array($0.open.values) } }

  private func note(_ ending: Upload.Ending?, of key: Checksum, in delivery: Delivery) {
    defer { if delivery.isBatch { departures.notify() } else { delivery.web.transfer.whenOver { self.freeRoom() } } }
    state.withLock { state in
      if state.open[key]?.delivery === delivery { state.open[key] = nil }
      if !delivery.isBatch { state.others += 1 }
      guard let ending, state.endings.updateValue(ending, forKey: key) == nil else { return }
      state.endingOrder.append(key)
      if state.endingOrder.count > WebLimits.rememberedUploads { state.endings[state.endingOrder.popFirst()!] = nil }
    }
  }
}
