import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The uploads and batches that are under way, and how the latest uploads have ended.
///
/// An upload stays open between its requests, since to open it again is to check all that it has. The table's lock is
/// never held while an upload is used.
final class UploadTable: Sendable {
  private struct State {
    var open: [Checksum: SharedUpload] = [:]
    /// Requests that have a file open for a moment, without being an upload.
    var inspections = 0
    var endings: [Checksum: Upload.Ending] = [:]
    var endingOrder = Queue<Checksum>()
    /// One that has failed stays for a while, so that the page can learn why.
    var batches: [String: Delivery] = [:]
  }

  private let timeout: Duration
  private let watch: DiskWatch
  private let state = Locked(State())
  private let departures = ChangeSignal()

  init(timeout: Duration, watch: DiskWatch) { (self.timeout, self.watch) = (timeout, watch) }

  func upload(for key: Checksum) -> SharedUpload? { state.withLock { $0.open[key] } }
  func ending(of key: Checksum) -> Upload.Ending? { state.withLock { $0.endings[key] } }
  func batch(_ id: String) -> Delivery? { state.withLock { $0.batches[id] } }
  var hasRoomForBatch: Bool { state.withLock { $0.batches.count < WebLimits.batches } }

  /// Returns the batch's new id.
  func add(batch: Delivery) -> String {
    let id = Machine.randomBytes(8).hex
    state.withLock { $0.batches[id] = batch }
    return id
  }

  /// Waits until there is room for it. `replaced` is as for `Upload.replaced`.
  func add(_ plan: SequentialFile.Plan, replacing replaced: [UInt8]?, to delivery: Delivery, for connection: Connection)
    throws -> SharedUpload
  {
    let key = plan.version ?? Checksum(high: .random(in: 0 ... .max), low: .random(in: 0 ... .max))
    let upload = Upload(plan, in: delivery, timer: DiskTimer(watch)) { [self] in
      note(plan.version == nil ? nil : $0, of: key, in: delivery)
    }
    upload.replaced = replaced
    let shared = SharedUpload(upload)
    var rival: SharedUpload?
    do {
      try waitForRoom(for: connection, in: delivery.web) { state, hasRoom in
        rival = state.open[key]
        guard hasRoom || rival != nil else { return false }
        if rival?.delivery !== delivery { state.open[key] = shared }
        return true
      }
    } catch {
      if !delivery.isBatch { delivery.web.lose("the upload has found no room") }
      throw error
    }
    if let rival, rival.delivery === delivery { return rival }
    try? rival?.use(for: connection) { $0.interrupt("the browser has started the upload again") }
    return shared
  }

  /// For work that needs as many descriptors as an upload.
  func withRoom<Result>(for connection: Connection, _ work: () throws -> Result) throws -> Result {
    try waitForRoom(for: connection, in: nil) { state, hasRoom in
      if hasRoom { state.inspections += 1 }
      return hasRoom
    }
    defer {
      state.withLock { $0.inspections -= 1 }
      departures.notify()
    }
    return try work()
  }

  func end(batch id: String, for connection: Connection) {
    guard let batch = state.withLock({ $0.batches.removeValue(forKey: id) }) else { return }
    for upload in uploads where upload.delivery === batch {
      try? upload.use(for: connection) { $0.interrupt("the browser has given it up") }
    }
    batch.endBatch()
  }

  /// Saves what has stalled, and lets go of what is stuck, has been silent for too long or is in another sender's way.
  func tidy() {
    let (open, batches) = state.withLock { ($0.open, $0.batches) }
    for delivery in open.values.map(\.delivery) + batches.values where delivery.web.isSilent(for: timeout) {
      delivery.web.lose("the browser has been silent for too long")
    }
    for (id, batch) in batches where batch.web.isSilent(for: timeout) { state.withLock { $0.batches[id] = nil } }
    for (key, shared) in open {
      if shared.isStuck { note(nil, of: key, in: shared.delivery) }
      let transfer = shared.delivery.web.transfer
      guard shared.peek({ transfer.isOver || $0.isStalled || Self.isAway($0) }) == true else { continue }
      shared.useInBackground { upload in
        do { try transfer.throwIfOver() } catch { upload.stop(because: error) }
        upload.saveIfStalled()
        if Self.isAway(upload), upload.isWanted { upload.interrupt("the browser was away when another transfer began") }
      }
    }
  }

  /// Each upload stops on a thread of its own, so that one that is stuck keeps no other from being saved.
  func stopAll() {
    let cause = Fault(.cancelled, "the receiver is stopping")
    for upload in uploads {
      @Sendable func stop() { try? upload.use(for: nil) { $0.stop(because: cause) } }
      do { try spawn("upload", stop) } catch { stop() }
    }
    departures.wait { uploads.isEmpty ? () : nil }
  }

  private var uploads: [SharedUpload] { state.withLock { Array($0.open.values) } }

  /// Only an upload that can be resumed holds a name that another sender may wait for.
  private static func isAway(_ upload: Upload) -> Bool {
    upload.plan.version != nil && Instant.now - upload.lastUse > (upload.writer == nil ? .seconds(1) : Limits.silence)
  }

  private func note(_ ending: Upload.Ending?, of key: Checksum, in delivery: Delivery) {
    defer { departures.notify() }
    state.withLock { state in
      if state.open[key]?.delivery === delivery { state.open[key] = nil }
      guard let ending, state.endings.updateValue(ending, forKey: key) == nil else { return }
      state.endingOrder.append(key)
      if state.endingOrder.count > WebLimits.rememberedUploads { state.endings[state.endingOrder.popFirst()!] = nil }
    }
  }

  /// Returns once `enter` has said yes. The wait needs no deadline of its own, since all that take up room have one.
  private func waitForRoom(
    for connection: Connection, in web: WebTransfer?, enter: (inout State, _ hasRoom: Bool) -> Bool
  ) throws {
    try departures.wait { () -> Void? in
      let left = WebLimits.diskUsers - watch.stuckCalls
      let hasEntered = state.withLock { state in
        enter(&state, state.open.count < WebLimits.openUploads && state.open.count + state.inspections < left)
      }
      if hasEntered { return () }
      try watch.requireRoom()
      try web?.transfer.throwIfOver()
      guard !connection.socket.hasPeerLeft else { throw Fault(.lost, "the browser has left") }
      web?.noteHeard()
      interruptIdlest()
      return nil
    } every: {
      WebLimits.tick
    }
  }

  /// One that is only between two requests keeps its place.
  private func interruptIdlest() {
    @Sendable func idleSince(_ upload: Upload) -> Instant? {
      upload.writer == nil && Instant.now - upload.lastUse > WebLimits.graceTime ? upload.lastUse : nil
    }
    let idle = uploads.compactMap { upload in upload.peek(idleSince).map { (since: $0, upload: upload) } }
    idle.min { $0.since < $1.since }?.upload.useInBackground {
      if idleSince($0) != nil { $0.interrupt("too many uploads were open at once") }
    }
  }
}
