import P2PExchange
import P2PStorage
import P2PSystem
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
    let plan = SequentialFile.Plan(names, size: size, modified: nil, version: nil)
    let replaced = try checkConditions(of: request, at: plan)
    let (delivery, connection) = (try delivery(of: plan, for: request), request.connection)
    guard path.last != .slash else {
      try delivery.makeFolder(names, DiskTimer(watch), for: connection)
      return .now(Response(.created))
    }
    let upload = try table.add(plan, replacing: replaced, to: delivery, for: connection)
    try upload.use(for: connection) { try $0.admit(connection, at: 0) }
    return upload.reading(request) { Response(.created) }
  }

  /// `POST batches/` and `DELETE batches/ID`, between which the page's uploads are one transfer.
  func batches(_ request: Request, id: String) throws -> Reply {
    try request.require(id.isEmpty ? "POST" : "DELETE")
    guard id.isEmpty else {
      _ = try batch(id, for: request)
      table.end(batch: id, for: request.connection)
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
    let id = table.add(batch: try begin(subject, isBatch: true, for: request))
    return .now(Response(.created, ["P2PCP-Batch": id]))
  }

  /// The batch that the request names, if it names one.
  func batch(of request: Request) throws -> Delivery? { try request["P2PCP-Batch"].map { try batch($0, for: request) } }

  /// The request's batch, or else a new transfer for this one file.
  func delivery(of plan: SequentialFile.Plan, for request: Request) throws -> Delivery {
    let subject = WebTransfer.Subject(direction: .upload, names: [RawPath(path: plan.path)], size: plan.size)
    return try batch(of: request) ?? begin(subject, isBatch: false, for: request)
  }

  /// Throws unless the request's conditions hold. If it has any, returns what `Upload.replaced` is to be.
  func checkConditions(of request: Request, at plan: SequentialFile.Plan) throws -> [UInt8]? {
    let conditions = try Preconditions(request)
    guard !conditions.isEmpty else { return nil }
    let existing = try onDisk(for: request) { _ in try inbox.status(at: plan) }
    try conditions.require(existing)
    return Upload.version(of: existing)
  }

  /// For the disk calls of a request that are no upload's.
  func onDisk<Result>(for request: Request, in web: WebTransfer? = nil, _ work: (DiskTimer) throws -> Result) throws
    -> Result
  {
    let timer = DiskTimer(watch)
    return try timer.run(for: request.connection, in: web) { try work(timer) }
  }

  private func begin(_ subject: WebTransfer.Subject, isBatch: Bool, for request: Request) throws -> Delivery {
    let web = try queue.begin(subject, for: request)
    do {
      return try onDisk(for: request, in: web) { _ in try inbox.begin(web, isBatch: isBatch) }
    } catch {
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
