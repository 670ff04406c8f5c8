import P2PSystem

/// Carries loopback connections over ssh's standard input and output, so that a session can reconnect through it.
///
/// A frame is a connection's number and a length, four bytes each and big-endian, then that many bytes. Length 0 closes
/// the connection. The sender's end counts connections from 1, and a number not seen before opens one.
final class SSHTunnel: Sendable {
  private static let (headerSize, largestFrame) = (8, 1 << 18)
  /// A session needs one. The rest leaves room for dead ones, and for strays from other local users.
  private static let mostConnections = 16

  private let input: Descriptor
  private let output: Locked<Descriptor>
  private let sockets = Locked<[UInt32: Socket]>([:])

  init(input: Descriptor, output: Descriptor) {
    self.input = input
    self.output = Locked(output)
  }

  /// The sender's end. Returns the address that leads to the receiver.
  func startEntrance(whenClosed: @escaping @Sendable () -> Void = {}) throws -> SocketAddress {
    let listener = try Socket(listeningOn: Self.loopback(port: 0))
    guard let address = listener.localAddress else { throw SystemError.addressUnavailable }
    try spawn("relay") {
      self.deliver { _ in nil }
      listener.interrupt()
      whenClosed()
    }
    try spawn("entrance") {
      var number: UInt32 = 1
      while listener.wait(until: .readable, by: .never) {
        do {
          if let socket = try listener.accept() { self.carry(socket, as: number.takeNext()) }
        } catch {
          guard (error as? SystemError)?.isShortage == true else { return }
          Machine.sleep(.milliseconds(10))
        }
      }
    }
    return address
  }

  /// The receiver's end. Blocks until the input ends.
  func runExit(toPort port: UInt16) {
    var highest: UInt32 = 0
    deliver { number in
      guard number > highest else { return nil }
      highest = number
      guard let socket = try? Socket(connectingTo: Self.loopback(port: port)),
        (try? socket.finishConnecting(by: .now + .seconds(5))) != nil
      else { return nil }
      return carry(socket, as: number) ? socket : nil
    }
  }

  /// From ssh to the connections.
  private func deliver(opening open: (UInt32) -> Socket?) {
    let buffer = Buffer(size: Self.largestFrame)
    while (try? input.fill(buffer.prefix(Self.headerSize))) == Self.headerSize {
      let number = UInt32(bigEndian: buffer.bytes.load(as: UInt32.self))
      let length = Int(UInt32(bigEndian: buffer.bytes.load(fromByteOffset: 4, as: UInt32.self)))
      guard length <= Self.largestFrame, (try? input.fill(buffer.prefix(length))) == length else { break }
      if length == 0 {
        sockets.value[number]?.descriptor.closeForWriting()
      } else if let socket = sockets.value[number] ?? open(number) {
        try? socket.descriptor.write(buffer.prefix(length).readOnly)
      }
    }
    for socket in sockets.value.values { socket.descriptor.closeForWriting() }
  }

  /// From one connection to ssh.
  @discardableResult
  private func carry(_ socket: Socket, as number: UInt32) -> Bool {
    guard sockets.value.count < Self.mostConnections else { return false }
    sockets.withLock { $0[number] = socket }
    let started: Void? = try? spawn("carry") { [self] in
      defer { sockets.withLock { $0[number] = nil } }
      let buffer = Buffer(size: Self.headerSize + Self.largestFrame)
      while true {
        let length = (try? socket.descriptor.read(into: buffer.bytes.part(from: Self.headerSize))) ?? 0
        buffer.bytes.storeBytes(of: number.bigEndian, as: UInt32.self)
        buffer.bytes.storeBytes(of: UInt32(length).bigEndian, toByteOffset: 4, as: UInt32.self)
        let sent: Void? = try? output.withLock { try $0.write(buffer.prefix(Self.headerSize + length).readOnly) }
        if length == 0 || sent == nil { return }
      }
    }
    if started == nil { sockets.withLock { $0[number] = nil } }
    return started != nil
  }

  private static func loopback(port: UInt16) -> SocketAddress { SocketAddress(host: "127.0.0.1", port: port)! }
}
