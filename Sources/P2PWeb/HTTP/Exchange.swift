import P2PSystem

/// Decides about a request from its headers. What it throws becomes the response.
typealias RequestHandler = @Sendable (Request) throws -> Reply

enum Reply {
  case now(Response)
  /// `take` gets each piece of the body, and `finish` is called only if the body has come whole.
  case afterBody(take: (UnsafeRawBufferPointer) throws -> Void, finish: () throws -> Response)
}

/// Leads one request to its response. Each step returns false to have the connection closed.
final class Exchange {
  let request: Request
  private var reply: Reply?
  private var firstDiscard: Instant?

  init(_ request: Request) { self.request = request }

  func begin(_ route: RequestHandler) -> Bool {
    do { reply = try route(request) } catch { reply = .now(Response(error)) }
    // The library closes a connection that is answered this early. That spares a refused client its body, and keeps
    // strangers from staying.
    guard case .now = reply, request.hasBody || !request.connection.isAdmitted else { return true }
    return finish()
  }

  func take(_ bytes: UnsafeRawBufferPointer) -> Bool {
    if case .afterBody(let take, _) = reply {
      do { try take(bytes) } catch { (reply, firstDiscard) = (.now(Response(error)), .now) }
    }
    // The library cannot answer in the middle of a body, so only a client that is nearly done learns the reason.
    return Instant.now - (firstDiscard ?? .now) < WebLimits.lingerTime
  }

  func finish() -> Bool {
    switch reply.take() {
    case .now(let response): return response.send(for: request)
    case .afterBody(_, let finish):
      do { return try finish().send(for: request) } catch { return Response(error).send(for: request) }
    case nil: return false
    }
  }
}
