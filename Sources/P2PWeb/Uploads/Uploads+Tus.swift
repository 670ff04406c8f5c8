import FoundationEssentials
import P2PExchange
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// tus 1.0 (tus.io/protocols/resumable-upload), with creation, creation with upload, and termination.
extension Uploads {
  private static let version = "1.0.0"
  private static let bodyType = "application/offset+octet-stream"

  /// `endpoint` is the path of `tus/`.
  func tus(_ request: Request, id text: String, endpoint: String) throws -> Reply {
    request.responseHeaders["Tus-Resumable"] = Self.version
    let method = request["X-HTTP-Method-Override"]?.uppercased() ?? request.method
    guard method != "OPTIONS" else {
      let abilities = [
        "Tus-Version": Self.version, "Tus-Extension": "creation,creation-with-upload,termination",
        "Tus-Max-Size": String(inbox.largestUpload),
      ]
      return .now(Response(.noContent, abilities))
    }
    guard request["Tus-Resumable"] == Self.version else {
      request.responseHeaders["Tus-Version"] = Self.version
      throw Refusal(.preconditionFailed, "This endpoint needs the header Tus-Resumable: \(Self.version).")
    }
    try request.requirePlainBody()
    try watch.requireRoom()
    guard !text.isEmpty else {
      try request.require("POST")
      return try create(request, under: endpoint)
    }
    guard let id = UploadID(text) else { throw Refusal.notFound }
    if method == "POST", let digest = request["P2PCP-SHA256"] {
      return .now(try comparePiece(of: id, with: digest, for: request))
    }
    switch method {
    case "HEAD": return .now(try describe(id, for: request))
    case "PATCH": return try patch(id, request)
    case "DELETE":
      if let upload = try find(id, for: request) {
        _ = try upload.progress()
        upload.cancel()
      }
      return .now(Response(.noContent))
    default:
      request.responseHeaders["Allow"] = "HEAD, PATCH, DELETE"
      throw Refusal(.methodNotAllowed, "An upload takes only HEAD, PATCH and DELETE.")
    }
  }

  /// With the file's time, the same file is the same upload, which may therefore not start at 0.
  private func create(_ request: Request, under endpoint: String) throws -> Reply {
    guard let size = try request.number("Upload-Length") else {
      throw Refusal(.badRequest, "Upload-Length is missing.")
    }
    let metadata = try Self.metadata(of: request)
    guard let path = metadata["filename"] else { throw Refusal(.badRequest, "The metadata must hold a filename.") }
    var id = try UploadID([Name](uploadPath: path), size: size, modified: metadata["modified"].map(Self.time) ?? .now)
    if request.hasBody { try Self.checkBody(of: request, fits: size) }
    id.replaced = try checkConditions(of: request, at: id.plan)

    let location = endpoint + id.description
    // The page asks again when an answer was lost, and the file must not count twice in its batch.
    if try batch(of: request)?.hasReceived(id.key) == true {
      let response = Response(.created, ["Location": location, "Upload-Offset": "\(size)"])
      return .afterBody(take: { _ in }, finish: { response })
    }
    if Existing(of: request) == .unchecked, try onDisk(for: request, { _ in inbox.hasLookalike(of: id) }) {
      return .now(Response(.ok, ["Location": location]))
    }
    var plan = Self.plan(of: id, for: request)
    if request.hasBody { plan.comparesContents = true }
    // The client will ask again to learn whether the file has arrived.
    let goesOn =
      try request["Prefer"] == "respond-async" && batch(of: request) != nil && size > 0 && request.bodySize() == size
    plan.isAwaited = !goesOn
    let upload = try join(id, for: request) ?? open(plan, for: request)
    if request.hasBody { try upload.admit(request, at: 0) } else { _ = try upload.progress() }
    request.responseHeaders["Location"] = location
    return upload.reading(request, waitsForFlush: !goesOn) {
      goesOn ? Response(.accepted) : Response(.created, ["Upload-Offset": "\(try upload.progress())"])
    }
  }

  private func describe(_ id: UploadID, for request: Request) throws -> Response {
    let offset = try offset(of: id, for: request)
    let metadata = "filename " + Data(id.plan.path.bytes).base64EncodedString()
    return Response(.ok, ["Upload-Offset": "\(offset)", "Upload-Length": "\(id.size)", "Upload-Metadata": metadata])
  }

  /// To ask is no transfer, unless the file has all its bytes and still lacks its name: the client would not come back.
  private func offset(of id: UploadID, for request: Request) throws -> UInt64 {
    if try batch(of: request)?.hasReceived(id.key) == true { return id.size }
    if try hasNothingLeft(id, for: request) { return 0 }
    if let upload = try join(id, for: request) { return try upload.progress() }
    if try hasArrived(id, for: request) { return id.size }
    let plan = Self.plan(of: id, for: request)
    let kept = try table.withRoom(for: request.connection) {
      try onDisk(for: request) { timer -> UInt64? in
        guard try plan.isMet(by: inbox.status(at: plan)) else {
          return try inbox.keptPart(of: plan)?.provenLength(timer.noteProgress) ?? 0
        }
        try inbox.flush(plan)
        return nil
      }
    }
    guard kept == id.size else { return kept ?? id.size }
    return try open(plan, for: request).progress()
  }

  private func patch(_ id: UploadID, _ request: Request) throws -> Reply {
    guard let offset = try request.number("Upload-Offset") else {
      throw Refusal(.badRequest, "Upload-Offset is missing.")
    }
    func expect(_ actual: UInt64) throws {
      guard offset == actual else { throw Self.outOfStep(request, at: actual) }
      try Self.checkBody(of: request, fits: id.size - offset)
    }
    try Self.checkType(of: request)
    let replaced = try checkConditions(of: request, at: id.plan)
    if try batch(of: request)?.hasReceived(id.key) != true, try hasNothingLeft(id, for: request) { try expect(0) }
    guard let upload = try find(id, for: request) else {
      try expect(id.size)
      return .now(Response(.noContent, ["Upload-Offset": "\(id.size)"]))
    }
    try expect(upload.progress())
    try upload.admit(request, at: offset, on: replaced)
    return upload.reading(request) { Response(.noContent, ["Upload-Offset": "\(try upload.progress())"]) }
  }

  static func outOfStep(_ request: Request, at offset: UInt64) -> Refusal {
    request.responseHeaders["Upload-Offset"] = "\(offset)"
    return Refusal(.conflict, "The upload is at offset \(offset).")
  }

  /// Other clients are taken at their word that the same name, size and time are the same file.
  private static func plan(of id: UploadID, for request: Request) -> OrderedFile.Plan {
    var plan = id.plan
    plan.comparesContents = Existing(of: request) ?? .same != .same
    return plan
  }

  private func isOnDisk(_ id: UploadID, for request: Request) throws -> Bool {
    let plan = Self.plan(of: id, for: request)
    return try onDisk(for: request) { _ in
      plan.isMet(by: try? inbox.status(at: plan)) || (try? inbox.keptPart(of: plan)) != nil
    }
  }

  /// To open such an upload would throw away what another has brought for the same name.
  private func hasNothingLeft(_ id: UploadID, for request: Request) throws -> Bool {
    try table.upload(for: id.key) == nil && table.ending(of: id.key) == .interrupted && !isOnDisk(id, for: request)
  }

  /// Nil for an upload that has arrived.
  func find(_ id: UploadID, for request: Request) throws -> Upload? {
    if try batch(of: request)?.hasReceived(id.key) == true { return nil }
    if let upload = try join(id, for: request) { return upload }
    return try hasArrived(id, for: request) ? nil : open(Self.plan(of: id, for: request), for: request)
  }

  /// For an upload that is not open. Throws if there is no such upload.
  private func hasArrived(_ id: UploadID, for request: Request) throws -> Bool {
    let ending = table.ending(of: id.key)
    guard try ending.map({ $0 != .cancelled }) ?? isOnDisk(id, for: request) else { throw Refusal.notFound }
    return ending == .arrived
  }

  /// The upload, if it is open and the request has no other batch to move it to, as after a reload of the page.
  private func join(_ id: UploadID, for request: Request) throws -> Upload? {
    guard let upload = table.upload(for: id.key) else { return nil }
    let former = upload.delivery.web
    if !former.transfer.isOver {
      guard let batch = try batch(of: request), batch !== upload.delivery else {
        former.include(request)
        return upload
      }
      guard Instant.now - upload.lastUse > .seconds(2) else {
        throw Refusal(.locked, "Another page is sending the same file.")
      }
    }
    upload.interrupt("the browser has started again")
    former.lose("the browser has started again")
    return nil
  }

  private static func checkType(of request: Request) throws {
    guard request["Content-Type"]?.prefix(while: { $0 != ";" }).trimmed.lowercased() == bodyType else {
      throw Refusal(.unsupportedType, "The Content-Type must be \(bodyType).")
    }
  }

  private static func checkBody(of request: Request, fits room: UInt64) throws {
    try checkType(of: request)
    guard try request.bodySize() ?? 0 <= room else { throw Upload.tooLong }
  }

  private static func metadata(of request: Request) throws -> [Substring: Data] {
    try (request["Upload-Metadata"] ?? "").split(separator: ",").reduce(into: [:]) { metadata, pair in
      let words = pair.split(whereSeparator: \.isWhitespace)
      guard words.count <= 2, let value = Data(base64Encoded: words.dropFirst().joined()) else {
        throw Refusal(.badRequest, "Upload-Metadata must hold keys, each with its value in base64.")
      }
      if let key = words.first { metadata[key] = value }
    }
  }

  /// From the milliseconds that a browser gives as a file's `lastModified`.
  private static func time(_ text: Data) throws -> Timestamp {
    guard let milliseconds = Int64(String(decoding: text, as: UTF8.self).trimmed) else {
      throw Refusal(.badRequest, "In the metadata, modified must be the milliseconds since 1970.")
    }
    let (seconds, rest) = milliseconds.quotientAndRemainder(dividingBy: 1000)
    return Timestamp(seconds: seconds - (rest < 0 ? 1 : 0), nanoseconds: UInt32((rest + 1000) % 1000) * 1_000_000)
  }
}
