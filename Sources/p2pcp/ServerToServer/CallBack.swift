import P2PCodec
import P2PSystem
import P2PWire

/// For a source that reaches the destination and cannot be reached: it opens a connection, which is then a tunnel to its
/// listener. The session inside has its own TLS, so the password at the start only keeps strangers from blocking it.
final class CallBack: Sendable {
  let port: UInt16
  private let found = Locked<SocketAddress?>(nil)

  private static let patience = Duration.seconds(3)

  /// The destination's end.
  init(for request: SSHSetup.Request) throws {
    let listener = try Socket(listeningOnPort: request.port ?? 0)
    port = listener.localAddress?.port ?? 0
    let password = Self.password(for: request)
    try spawn("call back") { [found] in
      while found.value == nil, listener.wait(until: .readable, by: .never) {
        guard case .success(let next) = Result(catching: { try listener.accept() }) else { return }
        let buffer = Buffer(size: password.count)
        guard let socket = next, socket.wait(until: .readable, by: .now + Self.patience),
          (try? socket.receive(into: buffer.bytes)) == password.count, buffer.bytes.elementsEqual(password)
        else { continue }
        found.value = try? SSHTunnel(input: socket.descriptor, output: socket.descriptor).startEntrance()
      }
    }
  }

  /// Leads to the source's listener, once that has called.
  var entrance: SocketAddress? { found.value }

  /// The source's end. It tries each of the destination's addresses once.
  static func place(_ request: SSHSetup.Request, to listenerPort: UInt16) {
    for address in (request.errand?.addresses ?? []).prefix(8).compactMap(SocketAddress.init(described:)) {
      try? spawn("call back") {
        guard let socket = try? Socket(connectingTo: address),
          (try? socket.finishConnecting(by: .now + patience)) != nil,
          (try? socket.descriptor.write(password(for: request))) != nil
        else { return }
        SSHTunnel(input: socket.descriptor, output: socket.descriptor).runExit(toPort: listenerPort)
      }
    }
  }

  private static func password(for request: SSHSetup.Request) -> [UInt8] {
    let hash = SHA256()
    Array("p2pcp call back \(request.key)".utf8).withUnsafeBytes(hash.update)
    return hash.finish().bytes
  }
}

extension SocketAddress {
  /// From its `description`.
  init?(described text: String) {
    let parts = HostPort(parsing: text)
    guard let port = parts.port.flatMap({ UInt16($0) }) else { return nil }
    self.init(host: parts.host, port: port)
  }
}
