import P2PSystem
import P2PWire

/// The listings and fetches of a session, in both directions. Any news notifies the session's `changes`.
package final class ReadRequests: Sendable {
  /// What has come in answer to a request of this end.
  package enum Answer: Sendable {
    case page([ListedItem])
    case offer(PendingOffer)
    case end
  }

  /// A request of the peer, from its arrival until `finish`.
  package final class Received: Sendable {
    package let id: RequestID
    package let request: ReadRequest
    /// Resolved when the peer no longer wants an answer.
    package let cancellation = Promise<Void>()
    fileprivate let room = Locked(Limits.listingWindow)

    fileprivate init(_ id: RequestID, _ request: ReadRequest) { (self.id, self.request) = (id, request) }
  }

  private struct State {
    var nextID: RequestID = 0
    var answers: [RequestID: Queue<Result<Answer, Fault>>] = [:]
    var removals: [RequestID: [LateResult]] = [:]
    var received: [RequestID: Received] = [:]
    var unserved = Queue<Received>()
    var hasBeenAsked = false
    var cause: Fault?
  }

  /// The answer to every request of a peer that may not read.
  package let refusal = Locked<Fault?>(.sharesNothing)
  private let state = Locked(State())
  private let control: ControlQueue

  init(control: ControlQueue) { self.control = control }

  package var hasBeenAsked: Bool { state.withLock(\.hasBeenAsked) }

  // The end that reads.

  /// Nil while as many as the limit allows are under way. `forget` must follow.
  package func ask(_ request: ReadRequest) -> RequestID? {
    state.withLock { state in
      guard state.answers.count < Limits.transfers else { return nil }
      let id = state.nextID.takeNext()
      (state.answers[id], state.removals[id]) = (Queue(), request.sync.removesSources ? [] : nil)
      control.post(.toSharer(id, .request(request)))
      return id
    }
  }

  /// Throws the peer's refusal, or why the session has ended.
  package func nextAnswer(to id: RequestID) throws -> Answer? {
    try state.withLock { state in
      guard let answer = try state.answers[id]?.popFirst()?.get() else { return try state.cause.map { throw $0 } }
      if case .page = answer { control.post(.toSharer(id, .pageRead)) }
      return answer
    }
  }

  package func takeRemovals(for id: RequestID) -> [LateResult] {
    state.withLock { state in
      defer { state.removals[id]?.removeAll() }
      return state.removals[id] ?? []
    }
  }

  package func forget(_ id: RequestID) {
    state.withLock { $0.removals[id] = nil }
    guard var unread = state.withLock({ $0.answers.removeValue(forKey: id) }) else { return }
    for case .success(.offer(let offer)) in unread.popFirst(.max) { offer.transfer.abort(CancellationError()) }
    control.post(.toSharer(id, .cancel))
  }

  func handle(_ message: SharerMessage, for id: RequestID) throws {
    switch message {
    case .page(let items): try add(.success(.page(items)), for: id)
    case .removal(let path, let size, let objection):
      try state.withLock { state in
        // Far more than the entries that can be settled between two reports.
        try demand(state.removals[id]?.count ?? 0 < 1 << 17, else: "more sources are removed than have arrived")
        state.removals[id]?.append(LateResult(path, objection ?? .removed, size: size))
      }
    case .end(let fault): try add(fault.map(Result.failure) ?? .success(.end), for: id)
    }
  }

  func take(_ offer: PendingOffer, for id: RequestID) throws {
    if try !add(.success(.offer(offer)), for: id) { offer.transfer.abort(CancellationError()) }
  }

  /// Returns false if nobody waits for it.
  @discardableResult
  private func add(_ answer: Result<Answer, Fault>, for id: RequestID) throws -> Bool {
    try state.withLock { state in
      try demand(state.answers[id]?.count ?? 0 <= Limits.listingWindow, else: "answers go past their window")
      return state.answers[id]?.append(answer) != nil
    }
  }

  // The end that shares.

  package func nextReceived() -> Received? { state.withLock { $0.unserved.popFirst() } }

  /// Returns false while the peer has too many pages unread.
  package func send(_ page: [ListedItem], for received: Received) -> Bool {
    received.room.withLock { room in
      guard room > 0 else { return false }
      room -= 1
      control.post(.toReader(received.id, .page(page)))
      return true
    }
  }

  /// For what has become of a source that the reader has acknowledged.
  package func tellRemoval(_ entry: SettledEntry, for received: Received) {
    let objection = entry.outcome == .removed ? nil : entry.outcome
    control.post(.toReader(received.id, .removal(of: entry.path, size: entry.size, objection: objection)))
  }

  package func finish(_ received: Received, _ fault: Fault?) {
    state.withLock { $0.received[received.id] = nil }
    control.post(.toReader(received.id, .end(fault)))
  }

  func handle(_ message: ReaderMessage, for id: RequestID) throws {
    let known = state.withLock { $0.received[id] }
    switch message {
    case .pageRead: known?.room.withLock { $0 = min($0 + 1, Limits.listingWindow) }
    case .cancel: known?.cancellation.resolve(.success(()))
    case .request(let request):
      try demand(known == nil, else: "a request has the number of another")
      state.withLock { state in
        state.hasBeenAsked = true
        // Twice the limit, since a request that the peer has cancelled may still be ending.
        let isFull = state.received.count >= 2 * Limits.transfers
        if let fault = refusal.value ?? (isFull ? Fault(.limit, "too many requests are running") : nil) {
          control.post(.toReader(id, .end(fault)))
          return
        }
        let received = Received(id, request)
        state.received[id] = received
        state.unserved.append(received)
      }
    }
  }

  func close(_ cause: Fault) {
    let received = state.withLock { state in
      (state.cause, state.unserved) = (cause, Queue())
      return state.received.values
    }
    for request in received { request.cancellation.resolve(.success(())) }
  }
}

extension Fault {
  package static let sharesNothing = Fault(.declined, "the peer shares nothing", hint: Hint.shareSomething)
}
