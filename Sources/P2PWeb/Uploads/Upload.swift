import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// One file on its way from a browser, over any number of requests. It is safe only in a `SharedUpload`.
final class Upload {
  enum Ending {
    case arrived
    case cancelled
    /// What is flushed of a tus upload stays, and a later request may take it up again.
    case interrupted
  }

  private struct ConditionFailure: Error {}

  let plan: SequentialFile.Plan
  let delivery: Delivery
  let timer: DiskTimer
  /// For an upload with a condition: the `version` of what had the name when that held. It replaces nothing else.
  var replaced: [UInt8]?
  private(set) var lastUse = Instant.now
  /// The connection whose body is being written.
  private(set) var writer: Connection?
  private let onEnd: (Ending) -> Void
  private var ending: Result<Void, any Error>?
  private var destination: Destination?
  private var file: SequentialFile?
  /// Nil until the delivery has counted the file.
  private var reserved: UInt64?
  /// Where the writer's next byte belongs. It is before `offset` while known bytes come again.
  private var position: UInt64 = 0
  /// Only while there is a `writer`.
  private var blocks: BlockWriter?

  /// Touches no disk yet.
  init(_ plan: SequentialFile.Plan, in delivery: Delivery, timer: DiskTimer, onEnd: @escaping (Ending) -> Void) {
    var plan = plan
    plan.defersConflict = true
    (self.plan, self.delivery, self.timer, self.onEnd) = (plan, delivery, timer, onEnd)
  }

  /// Empty where there is no file.
  static func version(of file: FileStatus?) -> [UInt8] { file?.versionKey.bytes ?? [] }

  var isWanted: Bool { destination?.hasWaitingWriter == true }
  private var web: WebTransfer { delivery.web }
  private var offset: UInt64 { blocks?.offset ?? file?.offset ?? plan.size ?? 0 }

  /// How many bytes are there. It is the whole size only once the file is flushed under its name.
  func progress() throws -> UInt64 {
    try prepare()
    if ending == nil, plan.version != nil, offset == plan.size { try attempt(publish) }
    try ending?.get()
    return offset
  }

  /// Lets a request write, in place of any other: a client that has lost its link may be back before that is noticed.
  func admit(_ connection: Connection, at start: UInt64) throws {
    try prepare()
    guard file != nil else { return }
    if writer !== connection { writer?.socket.interrupt() }
    (writer, position) = (connection, start)
    blocks = blocks ?? makeBlockWriter()
  }

  func append(_ bytes: UnsafeRawBufferPointer, from connection: Connection) throws {
    try ending?.get()
    guard ending != nil || writer === connection else { throw Self.displaced }
    guard ending == nil, position + UInt64(bytes.count) <= plan.size ?? Limits.number else { throw Self.tooLong }
    lastUse = .now
    try attempt {
      try noteProgress()
      if plan.size == nil { try reserve(UInt64(bytes.count)) }
      let known = try countKnown(of: bytes)
      try blocks?.append(bytes.part(from: known))
      position += UInt64(bytes.count)
    }
  }

  /// The request's body has ended, or has been cut. All that a tus upload has got is made safe.
  func dismiss(_ connection: Connection, isWhole: Bool) throws {
    guard writer === connection, ending == nil else { return try ending?.get() ?? () }
    (writer, lastUse) = (nil, .now)
    defer { blocks = nil }
    if isWhole, offset == plan.size ?? offset { return try attempt(publish) }
    guard plan.version != nil else { return interrupt("the browser's connection was lost") }
    try attempt(save)
  }

  /// Drops what has come if `isRight`, which may read it from the disk, says no. Returns what it has said.
  func startAgain(unless isRight: () throws -> Bool) throws -> Bool {
    var verdict = false
    try attempt {
      try save()
      verdict = try isRight()
      guard !verdict, let destination else { return }
      writer?.socket.interrupt()
      (writer, blocks) = (nil, nil)
      file.take()?.close(keeping: false)
      try openFile(in: destination)
    }
    return verdict
  }

  /// Its bytes come slowly, or have stopped without a word.
  var isStalled: Bool { blocks.map { Instant.now - $0.lastHandOver > DurableWrite.checkpointInterval } == true }

  func saveIfStalled() { if isStalled { try? attempt(save) } }

  /// Lets go of the file. A delivery that has no other upload ends with it.
  func interrupt(_ cause: String) {
    guard ending == nil else { return }
    writer?.socket.interrupt()
    end(.interrupted, .failure(Fault(.lost, cause)))
    if !delivery.isBatch { web.lose(cause) }
  }

  /// For a delivery that is over. A request that is still writing learns why.
  func stop(because error: any Error) { if ending == nil { end(.interrupted, .failure(error)) } }

  /// Removes what has come.
  func cancel() {
    guard ending == nil else { return }
    writer?.socket.interrupt()
    end(.cancelled, .failure(Refusal.notFound))
    web.noteGivenUp()
    _ = report(EntryFailure("the browser has cancelled it"))
  }

  private static let displaced = Refusal(.conflict, "Another request has taken this upload over.")
  static let tooLong = Refusal(.tooLarge, "The body goes past the upload's length.")

  private func prepare() throws {
    lastUse = .now
    if ending == nil, destination == nil { try attempt(open) }
    try ending?.get()
  }

  private func makeBlockWriter() -> BlockWriter? {
    guard let file else { return nil }
    return BlockWriter(to: file) { [web, timer] count in
      web.noteMoved(count)
      try? timer.noteProgress()
    }
  }

  /// How many of the bytes at `position` are there already. If those are another version's, all from there is dropped.
  private func countKnown(of bytes: UnsafeRawBufferPointer) throws -> Int {
    let count = Int(min(offset - position, UInt64(bytes.count)))
    guard count > 0, let file else { return 0 }
    try blocks?.drain()
    try file.rewind(to: position, unlessHolding: bytes.part(from: 0, count: count))
    guard file.offset == position else { return count }
    blocks = makeBlockWriter()
    return 0
  }

  private func open() throws {
    try reserve(plan.size ?? 0)
    let destination = try delivery.openDestination()
    self.destination = destination
    // When a frozen disk comes back, the uploads that have died meanwhile must not all set to work on it.
    try noteProgress()
    try openFile(in: destination)
  }

  private func openFile(in destination: Destination) throws {
    file = try SequentialFile(plan, in: destination, noteProgress: noteProgress)
    web.notePresent(offset)
    if file == nil { arrive(.unchanged) }
  }

  private func noteProgress() throws {
    web.noteHeard()
    try timer.noteProgress()
    try web.transfer.throwIfOver()
  }

  private func reserve(_ bytes: UInt64) throws {
    try delivery.reserve(bytes, files: reserved == nil ? 1 : 0)
    reserved = (reserved ?? 0) + bytes
  }

  private func save() throws {
    try blocks?.drain()
    try file?.checkpoint()
  }

  private func publish() throws {
    try blocks?.drain()
    let existing = replaced == nil || file == nil ? nil : try delivery.inbox.status(at: plan)
    if let replaced, file != nil, Self.version(of: existing) != replaced { throw ConditionFailure() }
    // The last of these calls comes just before the file gets its name. The backup has moved the change time by then.
    let outcome = try file?.publish { [self] in
      try noteProgress()
      guard replaced != nil else { return }
      let now = try delivery.inbox.status(at: plan)
      guard existing.map({ now?.isSameFile(as: $0) == true }) ?? (now == nil) else { throw ConditionFailure() }
    }
    if let outcome { arrive(outcome) }
  }

  private func arrive(_ outcome: Outcome) {
    let (size, resumed, keptTimes) = (offset, file?.resumedBytes ?? 0, destination?.keepsTimes != false)
    if let version = plan.version { delivery.noteArrival(of: version) }
    end(.arrived, .success(()))
    web.noteArrival()
    timer.pausing { web.settle(plan.path, as: outcome, size: size, resumedBytes: resumed, keptTimes: keptTimes) }
    delivery.noteSettled()
  }

  /// Any error ends the upload.
  private func attempt(_ step: () throws -> Void) throws {
    do {
      try step()
    } catch is ConditionFailure {
      end(.cancelled, .failure(Preconditions.failure))
      _ = report(EntryFailure("the file there has changed, and the upload was meant to replace only what it was"))
      throw Preconditions.failure
    } catch {
      end(.interrupted, .failure(error))
      let told = report(error)
      ending = .failure(told)
      throw told
    }
  }

  /// Returns what to tell the browser.
  private func report(_ error: any Error) -> any Error {
    timer.pausing { delivery.fail(plan.path, size: plan.size ?? 0, because: error) }
  }

  private func end(_ kind: Ending, _ result: Result<Void, any Error>) {
    try? blocks?.drain()
    file?.close(keeping: kind != .cancelled)
    destination?.leave(timer.noteProgress)
    if kind != .arrived, let reserved { delivery.release(fileOf: reserved) }
    (ending, file, destination, blocks, writer) = (result, nil, nil, nil, nil)
    onEnd(kind)
  }
}
