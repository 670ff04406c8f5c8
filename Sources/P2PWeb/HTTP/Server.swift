import P2PSecurity
import P2PSystem

/// Accepts the connections of a port, hands each to libmicrohttpd, and ends those that only take up room.
///
/// The library could listen by itself. But it would reset a client that speaks plain HTTP, and its timeout starts
/// anew with each byte, so that a few slow strangers could keep everybody else out.
final class Server: Sendable {
  private let listeners: [Socket]
  private let secure, plain: Daemon
  private let idleTime: Duration
  private let wakeup: Wakeup
  private let isStopping = Locked(false)

  private static let tlsHandshake: UInt8 = 22

  /// `plainRoute` gets the requests that come without TLS.
  init(
    on listeners: [Socket], _ certificate: WebCertificate, idleTime: Duration, route: @escaping RequestHandler,
    plainRoute: @escaping RequestHandler
  ) throws {
    (self.listeners, self.idleTime, wakeup) = (listeners, idleTime, try Wakeup())
    secure = try Daemon(certificate: certificate, wakeup: wakeup, route: route)
    plain = try Daemon(certificate: nil, wakeup: wakeup, route: plainRoute)
  }

  /// Runs on a thread of its own until `stop`.
  func run() {
    var (connections, listeners) = ([HTTPConnection](), self.listeners)
    let scrap = Buffer(size: WebLimits.block)
    while !isStopping.value {
      for overdue in connections.filter({ $0.isOverdue(idleTime: idleTime) }) { drop(overdue, from: &connections) }
      let isFull = connections.count >= WebLimits.connections
      let expendable = isFull ? Self.expendable(among: connections) : nil
      let open = isFull && expendable == nil ? [] : listeners
      let (new, lingering) = (connections.filter { $0.phase == .new }, connections.filter { $0.phase == .lingering })
      // Only the first that is ready gets a turn, so those that could be ready for ever come last.
      let descriptors = [wakeup.descriptor] + (new.map(\.socket) + open + lingering.map(\.socket)).map(\.descriptor)
      let deadline = connections.isEmpty ? Instant.never : .now + WebLimits.tick
      guard let index = Descriptor.wait(for: descriptors.map { ($0, .readable) }, until: deadline) else { continue }

      let ready = descriptors[index]
      if let connection = new.first(where: { $0.socket.descriptor === ready }) {
        if !handOver(connection) { drop(connection, from: &connections) }
      } else if let connection = lingering.first(where: { $0.socket.descriptor === ready }) {
        if (try? connection.socket.receive(into: scrap.bytes)) == nil { drop(connection, from: &connections) }
      } else if let place = listeners.firstIndex(where: { $0.descriptor === ready }) {
        if let expendable { drop(expendable, from: &connections) }
        connections += Self.accept(from: listeners[place]).map { [$0] } ?? []
        listeners.append(listeners.remove(at: place))
      } else {
        wakeup.clear()
      }
    }
    for listener in listeners { listener.interrupt() }
  }

  /// Takes no more connections, and gives the requests that are running a moment to be answered.
  func stop() {
    isStopping.value = true
    wakeup.signal()
    secure.waitForAnswers(until: .now + .milliseconds(300))
  }

  /// Who makes room for a newcomer: a stranger if there is one, and else whoever has been quiet for longest. Each
  /// first gets its `graceTime`, so that a crowd of honest clients waits in the kernel's queue instead.
  private static func expendable(among connections: [HTTPConnection]) -> HTTPConnection? {
    let strangers = connections.filter { !$0.isAdmitted }
    let oldest = (strangers.isEmpty ? connections : strangers).min { $0.uselessSince < $1.uselessSince }
    return oldest.flatMap { Instant.now - $0.uselessSince > WebLimits.graceTime ? $0 : nil }
  }

  private static func accept(from listener: Socket) -> HTTPConnection? {
    do { return try listener.accept().map(HTTPConnection.init) } catch {
      waitOutShortage()
      return nil
    }
  }

  /// For a call that has failed, most likely for want of descriptors or memory, and will be tried again.
  private static func waitOutShortage() { Machine.sleep(.milliseconds(10)) }

  /// Returns false if the connection is to be dropped.
  private func handOver(_ connection: HTTPConnection) -> Bool {
    guard let first = connection.socket.peekByte() else { return false }
    do { return try (first == Self.tlsHandshake ? secure : plain).serve(connection) } catch {
      Self.waitOutShortage()
      return true
    }
  }

  private func drop(_ connection: HTTPConnection, from connections: inout [HTTPConnection]) {
    if connection.phase == .served { connection.socket.interrupt() }
    connections.removeAll { $0 === connection }
  }
}
