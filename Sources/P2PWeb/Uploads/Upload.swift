import P2PExchange
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// One file on its way from a browser, over any number of requests. It makes no disk call itself.
final class Upload: Sendable {
  enum Ending {
    case arrived
    case cancelled
    /// What is flushed of a tus upload stays, and a later request may take it up again.
    case interrupted
  }

  private struct State {
    var file: OrderedFile?
    /// The request whose body is being written.
    var writer: (connection: HTTPConnection, input: StreamReceiver)?
    /// How many bytes it had when that request began.
    var length: UInt64 = 0
    /// Nil until the delivery has counted the file.
    var reserved: UInt64?
    var lastUse = Instant.now
    /// The requests that have their turn, or wait for it.
    var users = 0
    var ending: Result<Void, any Error>?
    /// Counts the times that it has started again, so that the end of an earlier file is not taken for its own.
    var round = 0
  }

  let plan: OrderedFile.Plan
  let delivery: Delivery
  private let onEnd: @Sendable (Ending?) -> Void
  private let state = Locked(State())
  /// Held by a request for as long as it changes the file or its writer, which may mean waiting for the disk.
  private let turn = Locked.turn()

  static let tooLong = Refusal(.tooLarge, "The body goes past the upload's length.")

  /// `onEnd` hears nil once all has come of an upload that nobody waits for.
  init(_ plan: OrderedFile.Plan, in delivery: Delivery, onEnd: @escaping @Sendable (Ending?) -> Void) {
    var plan = plan
    plan.isComparedLater = true
    (self.plan, self.delivery, self.onEnd) = (plan, delivery, onEnd)
  }

  var lastUse: Instant { state.withLock(\.lastUse) }

  /// Since when it has been between two requests.
  var idleSince: Instant? { state.withLock { $0.writer == nil && $0.users == 0 && $0.file != nil ? $0.lastUse : nil } }

  /// Only an upload that can be resumed holds a name that another sender may wait for.
  var isAway: Bool {
    state.withLock {
      plan.version != nil && $0.users == 0 && .now - $0.lastUse > ($0.writer == nil ? .seconds(1) : Limits.silence)
    }
  }

  /// How many bytes are there. It is the whole size only once the file is flushed under its name.
  func progress() throws -> UInt64 {
    try inTurn {
      let state = state.value
      if let writer = state.writer, case let length = max(writer.input.end.offset, state.length), length != plan.size {
        return length
      }
      guard let (file, length) = try rest() else { return plan.size ?? 0 }
      guard length == plan.size, plan.version != nil else { return length }
      try feed(file, from: length).end(at: length)
      _ = try rest()
      return length
    }
  }

  /// Lets a request write, in place of any other: a client that has lost its link may be back before that is noticed.
  func admit(_ request: Request, at start: UInt64, on condition: [UInt8]? = nil) throws {
    try inTurn {
      guard let (file, length) = try rest() else { return }
      guard start == 0 || start == length else { throw Uploads.outOfStep(request, at: length) }
      file.require(condition)
      let input = feed(file, from: start)
      state.withLock { ($0.writer, $0.length) = ((request.connection, input), length) }
    }
  }

  /// Writes a request's body to the upload, which has `admit`ted it.
  func reading(_ request: Request, waitsForFlush: Bool = true, then respond: @escaping () throws -> Response) -> Reply {
    let connection = request.connection
    request.atEnd { [self] _ in try? dismiss(connection, isWhole: false) }
    return .afterBody { [self] bytes in
      try inTurn { try append(bytes, from: connection) }
    } finish: { [self] in
      try dismiss(connection, isWhole: true, waitsForFlush: waitsForFlush)
      return try respond()
    }
  }

  /// Drops what has come.
  func startAgain() throws {
    try inTurn {
      guard let (file, _) = try rest() else { return }
      state.withLock { ($0.file, $0.round) = (nil, $0.round + 1) }
      file.withdraw(as: .passed, keepingPart: false)
      _ = try rest()
    }
  }

  /// Lets go of the file, without waiting for that. A delivery that has no other upload ends with it.
  func interrupt(_ cause: String) {
    guard let file = end(.interrupted, .failure(Fault(.lost, cause))) else { return }
    if delivery.isBatch { file?.withdraw(as: .passed, keepingPart: true) } else { delivery.web.lose(cause) }
  }

  /// Removes what has come.
  func cancel() {
    guard let file = end(.cancelled, .failure(Refusal.notFound)) else { return }
    delivery.web.noteGivenUp()
    file?.withdraw(as: .failed("the browser has cancelled it"), keepingPart: false)
    if !delivery.isBatch { delivery.waitToLeaveDisk() }
  }

  private func append(_ bytes: UnsafeRawBufferPointer, from connection: HTTPConnection) throws {
    let (writer, ending) = state.withLock { ($0.writer, $0.ending) }
    guard try ending?.get() == nil else { throw Self.tooLong }
    guard let input = writer?.input, writer?.connection === connection else {
      throw Refusal(.conflict, "Another request has taken this upload over.")
    }
    guard input.end.offset + UInt64(bytes.count) <= plan.size ?? Limits.number else { throw Self.tooLong }
    if plan.size == nil { try reserve(UInt64(bytes.count)) }
    var rest = bytes
    while !rest.isEmpty {
      let (offset, room) = try wait { input.end.room > 0 ? input.end : nil }
      let part = rest.part(from: 0, count: min(room, rest.count))
      try input.put(part, at: offset)
      rest = rest.part(from: part.count)
    }
    delivery.web.noteMoved(bytes.count)
  }

  /// The request's body has ended, or has been cut. All that a tus upload has got is made safe.
  private func dismiss(_ connection: HTTPConnection, isWhole: Bool, waitsForFlush: Bool = true) throws {
    try inTurn {
      guard let (_, input) = state.withLock({ $0.writer?.connection === connection ? $0.writer.take() : nil }) else {
        return try state.withLock(\.ending)?.get() ?? ()
      }
      let length = input.end.offset
      guard isWhole && length == plan.size ?? length || plan.version != nil else {
        return interrupt("the browser's connection was lost")
      }
      try input.end(at: length)
      guard !waitsForFlush, let version = plan.version else { return _ = try rest() }
      // So that no more than a ring of each connection is in memory.
      try wait { input.offset == length || state.withLock({ $0.ending != nil }) ? () : nil }
      delivery.noteUnconfirmed(self, as: version)
      onEnd(nil)
    }
  }

  /// Announces the file if that is still to do, ends any writer's turn, and waits until all is saved. Nil if it has arrived.
  private func rest() throws -> (file: OrderedFile, length: UInt64)? {
    if let (connection, input) = state.withLock({ $0.writer.take() }) {
      connection.socket.interrupt()
      try input.end(at: input.end.offset)
    }
    if state.withLock({ $0.file == nil && $0.ending == nil }) {
      if state.withLock(\.reserved) == nil { try reserve(plan.size ?? 0) }
      let round = state.withLock(\.round)
      let file = try delivery.announce(plan.names, plan) { [self] in settle(as: $0, round: round) }
      // It may have been interrupted meanwhile.
      state.withLock { $0.file = file }
      if state.withLock({ $0.ending != nil }) { file?.withdraw(as: .passed, keepingPart: true) }
    }
    return try wait {
      let state = state.value
      return state.ending != nil ? .some(nil) : state.file.flatMap { file in file.savedLength.map { (file, $0) } }
    }
  }

  private func feed(_ file: OrderedFile, from start: UInt64) -> StreamReceiver {
    let input = StreamReceiver(
      delivery.web.transfer, from: start, atMost: plan.size.map { max(1, Int($0 - start)) } ?? .max,
      leastRun: WebLimits.block, onData: file.wake)
    file.feed(input)
    return input
  }

  /// Throws if the upload fails meanwhile.
  private func wait<Found>(for look: () -> Found?) throws -> Found {
    try delivery.wait {
      let found = look()
      try state.withLock(\.ending)?.get()
      return found
    }
  }

  private func reserve(_ bytes: UInt64) throws {
    do {
      try delivery.reserve(bytes, files: state.withLock(\.reserved) == nil ? 1 : 0)
      state.withLock { $0.reserved = ($0.reserved ?? 0) + bytes }
    } catch let failure as EntryFailure {
      if let file = end(.interrupted, .failure(failure), keepsConnection: true) {
        file?.withdraw(as: failure.outcome, keepingPart: true)
        if file == nil { delivery.web.settle(plan.path, as: failure.outcome, size: bytes) }
      }
      throw failure
    } catch {
      delivery.web.refuse(because: error)
      throw error
    }
  }

  private func inTurn<Result>(_ body: () throws -> Result) throws -> Result {
    state.withLock { $0.users += 1 }
    defer {
      state.withLock { ($0.lastUse, $0.users) = (.now, $0.users - 1) }
      if delivery.web.transfer.isOver { stop() }
      if !delivery.isBatch, state.withLock({ $0.ending != nil }) { delivery.waitToLeaveDisk() }
    }
    return try turn.withLock { _ in try body() }
  }

  /// For a delivery that is over. A request that is still writing learns why.
  func stop() { _ = end(.interrupted, Result(catching: delivery.web.transfer.throwIfOver), keepsConnection: true) }

  private func settle(as outcome: Outcome, round: Int) {
    guard state.withLock(\.round) == round else { return }
    if let version = plan.version, outcome.hasArrived { delivery.noteArrival(of: version) }
    let kind: Ending =
      outcome.hasArrived ? .arrived : outcome == OrderedFile.conditionFailed ? .cancelled : .interrupted
    _ = end(kind, outcome.hasArrived ? .success(()) : .failure(EntryFailure(outcome: outcome)), keepsConnection: true)
  }

  /// Returns its file, if any; or nil if it had ended already.
  private func end(_ kind: Ending, _ result: Result<Void, any Error>, keepsConnection: Bool = false) -> OrderedFile?? {
    let former = state.withLock { state in
      defer { (state.ending, state.writer) = (state.ending ?? result, nil) }
      return state
    }
    guard former.ending == nil else { return nil }
    if !keepsConnection { former.writer?.connection.socket.interrupt() }
    if kind != .arrived, let reserved = former.reserved { delivery.release(fileOf: reserved) }
    onEnd(kind)
    delivery.web.transfer.changes.notify()
    return .some(former.file)
  }
}
