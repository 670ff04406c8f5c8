internal import CMicrohttpd
import P2PSecurity
import P2PSystem
import P2PWire

/// One libmicrohttpd server, which gives each connection a thread, so that a `RequestHandler` may block.
///
/// It lasts until the process ends: to stop it would join those threads, and one may be stuck in a disk call.
final class Daemon: @unchecked Sendable {
  /// Set once, by `init`.
  private var daemon: OpaquePointer?
  private let route: RequestHandler
  /// Tells the `Server` that a connection has come back to it.
  private let wakeup: Wakeup
  /// By the number of the library's own copy of the socket.
  private let connections = Locked<[Int32: HTTPConnection]>([:])
  private let runningRequests = Locked(0)
  private let answers = ChangeSignal()

  /// Without a certificate it speaks plain HTTP.
  init(certificate: WebCertificate?, wakeup: Wakeup, route: @escaping RequestHandler) throws {
    guard Microhttpd.isReady else { throw Fault(missing: "libmicrohttpd", package: "libmicrohttpd12") }
    (self.route, self.wakeup) = (route, wakeup)
    let modes = [
      MHD_USE_THREAD_PER_CONNECTION, MHD_USE_INTERNAL_POLLING_THREAD, MHD_USE_POLL, MHD_USE_ITC,
      MHD_USE_NO_LISTEN_SOCKET, certificate == nil ? MHD_NO_FLAG : MHD_USE_TLS,
    ]
    // The thread of a connection that the server has dropped needs a moment to end, or is stuck in a disk call. In
    // each direction, all connections may get stuck just before further requests are refused.
    let threads = 2 * WebLimits.connections + 2 * (WebLimits.diskUsers + WebLimits.connections)
    let settings = microhttpd_settings(
      flags: modes.reduce(0) { $0 | $1.rawValue }, connections: UInt32(threads),
      connection_memory: WebLimits.connectionMemory, stack: 2 << 20, context: Unmanaged.passRetained(self).toOpaque(),
      on_request: { context, handle, target, method, _, body, count, slot in
        let bytes = UnsafeRawBufferPointer(start: body, count: exchange(&count!.pointee, with: 0))
        return Daemon.of(context).advance(&slot!.pointee, handle!, method!, target!, bytes)
          ? microhttpd_yes : microhttpd_no
      },
      on_completion: { context, _, slot, ending in
        Daemon.of(context).end(&slot!.pointee, wasAnswered: ending == microhttpd_answered)
      },
      on_connection: { context, handle, _, change in
        if change == microhttpd_closed { Daemon.of(context).takeBack(handle!) }
      },
      // The path stays encoded, since the library would give it as a C string, which a decoded NUL cuts short.
      unescape: { _, _, text in BytePath(cString: text!).bytes.count })
    daemon = microhttpd_start(
      Microhttpd.table, settings, certificate?.chain ?? "", certificate?.key ?? "", "NORMAL:-VERS-ALL:+VERS-TLS1.3")
    guard daemon != nil else {
      throw Fault(.configuration, "libmicrohttpd cannot start", hint: "Check that GnuTLS takes the certificate's key.")
    }
  }

  /// Returns false if the library has no room for the connection.
  func serve(_ connection: HTTPConnection) throws(SystemError) -> Bool {
    let number = try connection.socket.descriptor.copyForLibrary()
    connection.phase = .served
    connections.withLock { $0[number] = connection }
    if microhttpd_add(Microhttpd.table, daemon, number) { return true }
    connections.withLock { $0[number] = nil }
    return false
  }

  func waitForAnswers(until deadline: Instant) {
    answers.wait(until: deadline) { runningRequests.value == 0 ? () : nil }
  }

  private static func of(_ context: UnsafeMutableRawPointer?) -> Daemon {
    Unmanaged.fromOpaque(context!).takeUnretainedValue()
  }

  /// The library calls once with the headers, once with each piece of the body, and once with nothing.
  private func advance(
    _ slot: inout UnsafeMutableRawPointer?, _ handle: OpaquePointer, _ method: UnsafePointer<CChar>,
    _ target: UnsafePointer<CChar>, _ bytes: UnsafeRawBufferPointer
  ) -> Bool {
    if let slot {
      let exchange = Unmanaged<Exchange>.fromOpaque(slot).takeUnretainedValue()
      return exchange.request.connection.working { bytes.isEmpty ? exchange.finish() : exchange.take(bytes) }
    }
    let number = microhttpd_socket(Microhttpd.table, handle)
    guard let connection = connections.withLock({ $0[number] }) else { return false }
    let exchange = Exchange(
      Request(handle, method: String(cString: method), target: BytePath(cString: target), on: connection))
    slot = Unmanaged.passRetained(exchange).toOpaque()
    runningRequests.withLock { $0 += 1 }
    return connection.working { exchange.begin(route) }
  }

  private func end(_ slot: inout UnsafeMutableRawPointer?, wasAnswered: Bool) {
    guard let pointer = slot.take() else { return }
    let request = Unmanaged<Exchange>.fromOpaque(pointer).takeRetainedValue().request
    request.connection.working { request.end(wasAnswered: wasAnswered) }
    runningRequests.withLock { $0 -= 1 }
    answers.notify()
  }

  private func takeBack(_ handle: OpaquePointer) {
    let number = microhttpd_socket(Microhttpd.table, handle)
    guard let connection = connections.withLock({ $0.removeValue(forKey: number) }) else { return }
    connection.socket.descriptor.closeForWriting()
    connection.phase = .lingering
    wakeup.signal()
  }
}

extension Fault {
  init(missing library: String, package: String) {
    self.init(
      .configuration, "browsers need \(library), which cannot be loaded", hint: Machine.remedy("apt install \(package)")
    )
  }
}
