import P2PSystem

/// Checks the secret, and leads a request to what lies under the link.
struct Router: Sendable {
  let secret: Secret
  let name: String
  let uploads: Uploads?
  let downloads: Downloads?

  /// The page runs its own scripts, and loads nothing from elsewhere.
  private static let pagePolicy = """
    default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'
    """

  private static let pageFiles: [String: (type: String, bytes: [UInt8])] = [
    "": ("text/html", PackageResources.index_html), "page.css": ("text/css", PackageResources.page_css),
    "icon.svg": ("image/svg+xml", PackageResources.icon_svg), "page.js": ("text/javascript", PackageResources.page_js),
    "browsing.js": ("text/javascript", PackageResources.browsing_js),
    "format.js": ("text/javascript", PackageResources.format_js),
    "link.js": ("text/javascript", PackageResources.link_js),
    "picking.js": ("text/javascript", PackageResources.picking_js),
    "progress.js": ("text/javascript", PackageResources.progress_js),
    "support.js": ("text/javascript", PackageResources.support_js),
    "queue.js": ("text/javascript", PackageResources.queue_js), "tus.js": ("text/javascript", PackageResources.tus_js),
  ]

  @Sendable func route(_ request: Request) throws -> Reply {
    let parts = request.target.bytes.split(separator: .slash, maxSplits: 3, omittingEmptySubsequences: false)
    guard parts.count >= 2, parts[0].isEmpty, let replaced = secret.replacementTime(of: Array(parts[1])) else {
      throw Refusal.notFound
    }
    // An answer repeats the secret that the request has shown, and so never gives away a newer one.
    let link = "/\(String(decoding: parts[1], as: UTF8.self))/"
    let section = String(decoding: parts.dropFirst(2).first ?? [], as: UTF8.self)
    let path = [UInt8](percentEncoded: parts.dropFirst(3).joined())
    let text = String(decoding: path, as: UTF8.self)
    guard replaced == .never || continuesUpload(request, in: section, id: text, begunBefore: replaced) else {
      throw Refusal.notFound
    }
    request.connection.admit()
    guard parts.count > 2 else { return .now(Response(.permanentRedirect, ["Location": link])) }

    switch section {
    case "files": return try receiving.put(request, at: path)
    case "tus": return try receiving.tus(request, id: text, endpoint: link + "tus/")
    case "batches": return try receiving.batches(request, id: text)
    case "shared":
      guard let downloads else { throw Refusal.notFound }
      return .now(try downloads.get(request, at: BytePath(path)))
    case _ where request.method == "PUT": throw Refusal(.notFound, "Uploads go under files/, after the link.")
    case "about" where parts.count == 3: return .now(about)
    case let file:
      guard parts.count == 3, let (type, bytes) = Self.pageFiles[file] else { throw Refusal.notFound }
      try request.require("GET", "HEAD")
      let headers = ["Content-Type": type + "; charset=utf-8", "Content-Security-Policy": Self.pagePolicy]
      return .now(Response(.ok, headers, body: .bytes(bytes)))
    }
  }

  /// For a request that has come without TLS.
  @Sendable func refusePlain(_ request: Request) throws -> Reply {
    let exposed = [UInt8](percentEncoded: request.target.bytes) + (request["Referer"] ?? "").utf8
    let advice =
      secret.replace(ifIn: exposed)
      ? "Others may have seen this link on its way, so it has been replaced. Ask for the new one, and open it"
      : "Open the link"
    throw Refusal(.badRequest, "This port speaks only HTTPS. \(advice) with https:// at its start.")
  }

  /// A replaced secret still serves the transfers that were running, each for the address that began it.
  private func continuesUpload(_ request: Request, in section: String, id: String, begunBefore time: Instant) -> Bool {
    guard let table = uploads?.table else { return false }
    let delivery: Delivery? =
      switch (section, request["P2PCP-Batch"]) {
      case ("batches", _): table.batch(id)
      case ("files", let batch?), ("tus", let batch?): table.batch(batch)
      case ("tus", nil): UploadID(id).flatMap { table.upload(for: $0.key) }?.delivery
      default: nil
      }
    return delivery?.web.isRunning(for: request.connection.address, sinceBefore: time) == true
  }

  private var receiving: Uploads {
    get throws {
      guard let uploads else { throw Refusal(.forbidden, "This link is only for downloads.") }
      return uploads
    }
  }

  /// Tells the page which of its parts to show.
  private var about: Response {
    let json = #"{"name":"\#(name.utf8.percentEncoded)","receives":\#(uploads != nil),"shares":\#(downloads != nil)}"#
    return Response(.ok, ["Content-Type": "application/json"], body: .bytes(Array(json.utf8)))
  }
}
