import P2PSystem

/// Lends an `Upload` to one thread at a time. Unlike a lock it turns the others away once that thread is stuck.
final class SharedUpload: @unchecked Sendable {
  let delivery: Delivery
  private let upload: Upload
  private let timer: DiskTimer
  private let isInUse = Locked(false)
  private let changes = ChangeSignal()

  init(_ upload: Upload) { (self.upload, delivery, timer) = (upload, upload.delivery, upload.timer) }

  var isStuck: Bool { timer.failure != nil }

  /// `connection` is closed if `body` gets stuck.
  func use<Result>(for connection: Connection?, _ body: (Upload) throws -> Result) throws -> Result {
    try changes.wait {
      if let failure = timer.failure { throw failure }
      return isInUse.withLock { $0.turnOn() ? () : nil }
    } every: {
      WebLimits.tick
    }
    return try run(for: connection, body)
  }

  /// Nil if it is in use. `look` must not touch the disk.
  func peek<Result>(_ look: (Upload) -> Result?) -> Result? {
    guard isInUse.withLock({ $0.turnOn() }) else { return nil }
    defer { release() }
    return look(upload)
  }

  /// For a caller that has other work, and must not get stuck with this upload. Does nothing if it is in use.
  func useInBackground(_ body: @escaping @Sendable (Upload) -> Void) {
    guard !isStuck, isInUse.withLock({ $0.turnOn() }) else { return }
    do { try spawn("upload") { [self] in try? run(for: nil, body) } } catch { release() }
  }

  /// Writes a request's body to the upload, which has `admit`ted its connection.
  func reading(_ request: Request, then respond: @escaping () throws -> Response) -> Reply {
    let connection = request.connection
    request.atEnd { _ in try? self.use(for: connection) { try $0.dismiss(connection, isWhole: false) } }
    return .afterBody { bytes in
      try self.use(for: connection) { try $0.append(bytes, from: connection) }
    } finish: {
      try self.use(for: connection) { try $0.dismiss(connection, isWhole: true) }
      return try respond()
    }
  }

  private func run<Result>(for connection: Connection?, _ body: (Upload) throws -> Result) throws -> Result {
    defer {
      // The table has forgotten an upload that was stuck, so nobody else will close it.
      if let failure = timer.failure { upload.stop(because: failure) }
      release()
    }
    return try timer.run(for: connection, in: delivery.web) { try body(upload) }
  }

  private func release() {
    isInUse.value = false
    changes.notify()
  }
}
