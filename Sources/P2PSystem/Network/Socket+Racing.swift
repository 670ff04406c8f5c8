extension Socket {
  /// The first connection that is made. Each place is tried once the one before has failed, or has had a quarter of a
  /// second.
  package init(
    connectingToAnyOf places: [(address: SocketAddress, interface: String?)], largestSegment: Int?, by deadline: Instant
  ) throws(SystemError) {
    var (untried, running, failure) = (places[...], [Socket](), SystemError.noRoute)
    while !untried.isEmpty || !running.isEmpty {
      guard Instant.now < deadline else { throw .timedOut }
      do {
        if let (address, interface) = untried.popFirst() {
          running.append(try Socket(connectingTo: address, through: interface, largestSegment: largestSegment))
        }
        let next = untried.isEmpty ? deadline : min(deadline, .now + .milliseconds(250))
        guard let index = Descriptor.wait(for: running.map { ($0.descriptor, .writable) }, until: next) else {
          continue
        }
        let socket = running.remove(at: index)
        try socket.finishConnecting(by: .now)
        self = socket
        return
      } catch {
        if failure == .noRoute { failure = error }
      }
    }
    throw failure
  }
}
