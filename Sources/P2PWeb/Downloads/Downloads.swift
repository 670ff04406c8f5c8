import P2PExchange
import P2PSession
import P2PStorage
import P2PSystem
import P2PWire
import PeerTransfer

private struct ServedRange: ResponseStream {
  let reader: VersionReader
  let onRead: (_ offset: UInt64) -> Void

  func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    let count = try reader.fill(buffer)
    onRead(reader.offset)
    return count
  }
}

/// The addresses under `shared/`: files, listings and ZIP archives.
struct Downloads: Sendable {
  private let shares: any Shares
  private let queue: TransferQueue
  private let watch: DiskWatch
  /// For all browsers together.
  private let limiter: RateLimiter?
  private let served: ServedFiles
  private let copies: ClientCopies

  /// Only these get a type of their own, for an `img` to show. SVG is safe there, and is a download anywhere else.
  private static let pictureTypes = [
    "avif": "avif", "bmp": "bmp", "gif": "gif", "jpeg": "jpeg", "jpg": "jpeg", "png": "png", "svg": "svg+xml",
    "webp": "webp",
  ]

  init(_ shares: any Shares, bytesPerSecond: Int?, queue: TransferQueue, watch: DiskWatch, after former: Downloads?)
    throws
  {
    try ZipWriter.load()
    (served, copies) = (former?.served ?? ServedFiles(), former?.copies ?? ClientCopies())
    (self.shares, self.queue, self.watch, limiter) = (shares, queue, watch, bytesPerSecond.map(RateLimiter.init))
  }

  func get(_ request: Request, at path: BytePath) throws -> Response {
    try request.require("GET", "HEAD")
    try watch.requireRoom()
    let (wantsZip, timer, connection) = (request.argument("zip") != nil, DiskTimer(watch), request.connection)
    let found = try timer.run(for: connection) { try? shares.plan(exactly: path, listing: !wantsZip) }
    guard let (plan, isFolder) = found else { throw Refusal.notFound }
    if wantsZip { return try zip(plan, timer, for: request) }
    if isFolder {
      let listing = Download(ListingStream(plan, timer: timer), for: connection, timer: timer)
      return Response(.ok, ["Content-Type": "application/x-ndjson"], body: .stream(listing, size: nil))
    }
    let folders = plan.makeFolderCache()
    let file = try timer.run(for: connection) {
      let listed = try? Walk(plan, folders: folders).next(noteProgress: {})?.file
      guard request.method == "GET", request["Range"] == nil else { return try? listed?.current(through: folders) }
      return try? listed?.currentForOneReading(through: folders, noteProgress: timer.noteProgress)
    }
    guard let file else { throw Refusal.notFound }
    return try send(file, at: BytePath(path.names ?? []), through: folders, timer, for: request)
  }

  private func send(
    _ file: SourceFile, at path: BytePath, through folders: FolderCache, _ timer: DiskTimer, for request: Request
  ) throws -> Response {
    let (size, name) = (file.status.size, path.components.last ?? "")
    let picture = Self.pictureTypes[String(name.description.lowercased().reversed().prefix { $0 != "." }.reversed())]
    // To look at a picture is part of browsing: it is no transfer, and does not use up `--once`.
    let preview = picture == nil ? nil : request.argument("preview").map(Preview.init)
    if let preview, request.method == "GET" {
      let reader = VersionReader(file, as: path, range: 0..<size, through: folders, noteProgress: timer.noteProgress)
      let scaled = try preview.scaled(from: size, for: request.connection) { buffer in
        try timer.run(for: request.connection) { try reader.fill(buffer) }
      }
      if let scaled {
        let stream = Download(scaled, size: scaled.size, for: request.connection, timer: timer, limiter: limiter)
        let headers = ["Content-Type": scaled.type, "Content-Disposition": "attachment"]
        return Response(.ok, headers, body: .stream(stream, size: scaled.size))
      }
    }
    let (tag, conditions) = (file.status.entityTag, try Preconditions(request))
    try conditions.require(file.status)
    if conditions.isKnownToClient(file.status) {
      return Response(.notModified, ["ETag": tag], body: .stream(nil, size: size))
    }
    var response = Response(.ok, Self.headers(name: name, type: picture.map { "image/" + $0 }))
    response.headers["Accept-Ranges"] = "bytes"
    response.headers["ETag"] = tag
    response.headers["Last-Modified"] = HTTPDate.text(of: file.status.modified)

    if let start = conditions.blindStart,
      try !timer.run(for: request.connection, { copies.admit(file, goingOnFrom: start) })
    {
      throw Refusal(.preconditionFailed, "What you have may be of an earlier version. Fetch the file from its start.")
    }
    var range = 0..<size
    switch ByteRange(request["If-Range"] ?? tag == tag ? request["Range"] : nil, size: size) {
    case .whole: break
    case .part(let part):
      (range, response.status) = (part, .partialContent)
      response.headers["Content-Range"] = "bytes \(part.lowerBound)-\(part.upperBound - 1)/\(size)"
    case .unsatisfiable:
      return Response(.rangeNotSatisfiable, ["Content-Range": "bytes */\(size)"])
    }

    let count = UInt64(range.count)
    guard request.method == "GET" else {
      response.body = .stream(nil, size: count)
      return response
    }
    // A browser names the version when it resumes.
    let isBlind = request["Sec-Fetch-Mode"] == nil && preview == nil
    if isBlind, range.lowerBound == 0 { try timer.run(for: request.connection) { copies.begin(file) } }
    var web: WebTransfer?
    if preview == nil {
      let isFinal = range.upperBound == size && served.hasServed(tag, upTo: range.lowerBound)
      let subject = WebTransfer.Subject(
        direction: .download, names: [RawPath(path: path)], size: range.upperBound, isFinal: isFinal)
      web = try begin(subject, from: range.lowerBound, for: request) {
        $0.settle(path, as: .transferred, size: range.upperBound)
        if isBlind, range.lowerBound == 0 || conditions.blindStart != nil { copies.finish(file, at: range.upperBound) }
      }
    }
    let reader = ServedRange(
      reader: VersionReader(file, as: path, range: range, through: folders, noteProgress: timer.noteProgress)
    ) { [served] in served.note(range.lowerBound..<$0, of: tag) }
    let stream = Download(reader, size: count, for: request.connection, timer: timer, web: web, limiter: limiter)
    response.body = .stream(stream, size: count)
    return response
  }

  private func zip(_ plan: Walk.Plan, _ timer: DiskTimer, for request: Request) throws -> Response {
    let names = plan.sources.compactMap(\.names.first).map(\.path)
    let name = BytePath((names.count == 1 ? names[0] : "shared").bytes + ".zip".utf8)
    let headers = Self.headers(name: name, type: "application/zip")
    guard request.method == "GET" else { return Response(.ok, headers, body: .stream(nil, size: nil)) }
    let subject = WebTransfer.Subject(direction: .download, names: names.map(RawPath.init(path:)), count: names.count)
    let web = try begin(subject, for: request) { _ in }
    let stream = Download(
      try ZipStream(plan, for: web, timer: timer), for: request.connection, timer: timer, web: web, limiter: limiter)
    return Response(.ok, headers, body: .stream(stream, size: nil))
  }

  /// A download is done once its last byte has left: a browser acknowledges nothing.
  private func begin(
    _ subject: WebTransfer.Subject, from start: UInt64 = 0, for request: Request,
    whenDone: @escaping (WebTransfer) -> Void
  )
    throws -> WebTransfer
  {
    let web = try queue.begin(subject, for: request)
    web.transfer.tally.withLock { $0.alreadyPresent = start }
    request.atEnd { wasAnswered in
      guard wasAnswered else { return web.lose(Download.leftEarly) }
      whenDone(web)
      web.complete(Receipt(isDurable: false, resumedBytes: start))
    }
    return web
  }

  /// The plain `filename` is for clients that know no other. curl takes its bytes as they are, so it is UTF-8 too,
  /// without what could end the value or steer a terminal.
  private static func headers(name: BytePath, type: String?) -> [String: String] {
    let text = String(decoding: name.bytes, as: UTF8.self)
    let plain = text.unicodeScalars.map { String($0) }
      .map { printable($0.utf8) == $0 && !["\"", ";", "\\"].contains($0) ? $0 : "_" }.joined()
    return [
      "Content-Type": type ?? "application/octet-stream",
      "Content-Disposition": "attachment; filename=\"\(plain)\"; filename*=UTF-8''\(text.utf8.percentEncoded)",
    ]
  }
}
