import P2PExchange
import P2PSystem
import P2PWire

/// Carries transfers from the connections' threads to the task that decides about them.
struct TransferQueue: Sendable {
  /// It holds no more than there are connections, since each waits for its answer.
  let transfers: AsyncStream<WebTransfer>
  private let continuation: AsyncStream<WebTransfer>.Continuation

  init() { (transfers, continuation) = AsyncStream.makeStream() }

  /// Waits until the transfer is accepted, and throws if it is not. The request is then part of it.
  func begin(_ subject: WebTransfer.Subject, for request: Request) throws -> WebTransfer {
    let web = WebTransfer(subject, from: request.connection.address)
    web.include(request)
    guard case .enqueued = continuation.yield(web) else { throw Fault(.cancelled, "p2pcp is stopping") }
    while try web.decision.wait(until: .now + WebLimits.tick) == nil {
      web.noteHeard()
      if request.connection.socket.hasPeerLeft { web.lose("the browser left before the question was answered") }
    }
    try web.transfer.throwIfOver()
    return web
  }
}
