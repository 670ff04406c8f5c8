import P2PExchange
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire
import PeerTransfer

/// The addresses under which things are uploaded: `files/`, `batches/` and, in its own file, `tus/`.
struct Uploads: Sendable {
  let inbox: Inbox
  let table: UploadTable
  let queue: TransferQueue
  let watch: DiskWatch

  /// `PUT files/PATH`. With a slash at its end and no body, it makes a folder.
  func put(_ request: Request, at path: [UInt8]) throws -> Reply {
    try request.require("PUT")
    try request.requirePlainBody()
    try watch.requireRoom()
    guard request["Content-Length"] != nil || request.hasBody else {
      throw Refusal(.lengthRequired, "An upload needs a Content-Length, or a body in chunks.")
    }
    guard !path.isEmpty, path.last != .slash || !request.hasBody else {
      throw Refusal(.badRequest, "The address must end in the file's name.")
    }
    let (names, size) = (try [Name](uploadPath: path), try request.bodySize())
    // `curl -C - -T` says that it sends all of the file. Any other part would pass for the whole.
    if let range = request["Content-Range"], range != size.map({ "bytes 0-\(Int($0) - 1)/\($0)" }) {
      throw Refusal(.badRequest, "PUT takes only whole files. To resume an upload, use tus.")
    }
    var plan = OrderedFile.Plan(names, size: size, modified: nil, version: nil)
    plan.condition = try checkConditions(of: request, at: plan)
    guard path.last != .slash else { return .now(try makeFolder(plan, for: request)) }
    let upload = try open(plan, for: request)
    try upload.admit(request, at: 0)
    return upload.reading(request) { Response(.created) }
  }

  private func makeFolder(_ plan: OrderedFile.Plan, for request: Request) throws -> Response {
    let result = Locked<Outcome?>(nil)
    let outcome = try withDelivery(of: plan, for: request) { delivery in
      defer { if !delivery.isBatch { delivery.waitToLeaveDisk() } }
      try delivery.announce(plan.names, nil) { result.value = $0 }
      return try delivery.wait { result.value }
    }
    guard outcome.hasArrived || outcome == .passed else { throw EntryFailure(outcome: outcome) }
    return Response(.created)
  }

  /// `POST batches/` and `DELETE batches/ID`, between which the page's uploads are one transfer.
  func batches(_ request: Request, id: String) throws -> Reply {
    try request.require(id.isEmpty ? "POST" : "DELETE")
    guard id.isEmpty else {
      _ = try batch(id, for: request)
      table.end(batch: id)
      return .now(Response(.noContent))
    }
    func number(_ name: String) throws -> Int {
      guard let number = Int(digits: String(decoding: request.argument(name) ?? [], as: UTF8.self)),
        number <= Limits.number
      else { throw Refusal(.badRequest, "A batch needs a number as its \(name).") }
      return number
    }
    let names = (request.argument("names") ?? []).split(separator: .slash).prefix(Proposal.namesShown)
    let subject = try WebTransfer.Subject(
      direction: .upload, names: names.map { RawPath(bytes: [UInt8](percentEncoded: $0).prefix(Name.longest)) },
      count: number("count"), size: UInt64(number("size")), files: number("files"))
    guard table.hasRoomForBatch else { throw Refusal(.unavailable, "The receiver has too many transfers. Try later.") }
    try watch.requireRoom()
    let id = table.add(batch: try begin(queue.begin(subject, for: request), isBatch: true))
    return .now(Response(.created, ["P2PCP-Batch": id]))
  }

  /// The batch that the request names, if it names one.
  func batch(of request: Request) throws -> Delivery? { try request["P2PCP-Batch"].map { try batch($0, for: request) } }

  func open(_ plan: OrderedFile.Plan, for request: Request) throws -> Upload {
    try withDelivery(of: plan, for: request) { table.add(plan, to: $0) }
  }

  /// With the request's batch, or else a new transfer for this one file, once there is room for the file.
  private func withDelivery<Result>(
    of plan: OrderedFile.Plan, for request: Request, _ body: (Delivery) throws -> Result
  ) throws -> Result {
    if let batch = try batch(of: request) {
      return try table.withRoom(for: request.connection, in: batch.web) { try body(batch) }
    }
    let subject = WebTransfer.Subject(
      direction: .upload, names: [RawPath(path: plan.path)], size: plan.size, canResume: request.method != "PUT")
    let web = try queue.begin(subject, for: request)
    var hasRoom = false
    defer { if !hasRoom { web.lose("the upload could not start") } }
    return try table.withRoom(for: request.connection, in: web) {
      hasRoom = true
      return try body(begin(web, isBatch: false))
    }
  }

  /// Throws unless the request's conditions hold. If it has any, returns the plan's `condition`.
  func checkConditions(of request: Request, at plan: OrderedFile.Plan) throws -> [UInt8]? {
    let conditions = try Preconditions(request)
    guard !conditions.isEmpty else { return nil }
    let existing = try onDisk(for: request) { _ in try inbox.status(at: plan) }
    try conditions.require(existing)
    return OrderedFile.Plan.condition(for: existing)
  }

  /// For the disk calls of a request that are no upload's.
  func onDisk<Result>(for request: Request, in web: WebTransfer? = nil, _ work: (DiskTimer) throws -> Result) throws
    -> Result
  {
    let timer = DiskTimer(watch)
    return try timer.run(for: request.connection, in: web) { try work(timer) }
  }

  private func begin(_ web: WebTransfer, isBatch: Bool) throws -> Delivery {
    do { return try Delivery(web, isBatch: isBatch, to: inbox, in: table, timedBy: watch.timers) } catch {
      web.refuse(because: error)
      throw error
    }
  }

  private func batch(_ id: String, for request: Request) throws -> Delivery {
    guard let batch = table.batch(id) else { throw Refusal(.gone, "That batch has ended.") }
    try batch.web.transfer.throwIfOver()
    batch.web.include(request)
    return batch
  }
}
