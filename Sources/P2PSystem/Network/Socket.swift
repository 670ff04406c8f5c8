import CLinux
import Glibc

/// A TCP socket. No call blocks: wait on `descriptor`.
package struct Socket: Sendable {
  package let descriptor: Descriptor
  private var number: Int32 { descriptor.number }

  package init(_ descriptor: Descriptor) { self.descriptor = descriptor }

  private init(for address: SocketAddress, interface: String?, type: Int32 = Int32(SOCK_STREAM.rawValue))
    throws(SystemError)
  {
    let type = type | Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
    self.init(Descriptor(owning: try systemCall { socket(address.isIPv6 ? AF_INET6 : AF_INET, type, 0) }))
    set(Int32(IPPROTO_TCP), TCP_NODELAY, 1)
    try confine(to: interface, for: address)
  }

  /// Packets leave and arrive only there, whatever the routing table prefers. A link-local address does that itself.
  func confine(to interface: String?, for address: SocketAddress) throws(SystemError) {
    guard let interface, interface != address.scope else { return }
    try systemCall { setsockopt(number, SOL_SOCKET, SO_BINDTODEVICE, interface, socklen_t(interface.utf8.count)) }
  }

  /// Starts to connect. Call `finishConnecting` next. `largestSegment` binds the peer's segments too.
  package init(connectingTo address: SocketAddress, through interface: String? = nil, largestSegment: Int? = nil)
    throws(SystemError)
  {
    try self.init(for: address, interface: interface)
    if let largestSegment { set(Int32(IPPROTO_TCP), TCP_MAXSEG, Int32(largestSegment)) }
    try systemCall(unless: EINPROGRESS) { address.withRaw { connect(number, $0, $1) } }
  }

  /// Starts to connect from a port that other sockets have, and share.
  package init(connectingTo address: SocketAddress, from local: SocketAddress, through interface: String?)
    throws(SystemError)
  {
    try self.init(for: address, interface: interface)
    sharePort()
    try systemCall { local.withRaw { bind(number, $0, $1) } }
    try systemCall(unless: EINPROGRESS) { address.withRaw { connect(number, $0, $1) } }
  }

  /// Lets this user's other sockets listen on this one's port, and connect from it.
  package func sharePort() { for option in [SO_REUSEADDR, SO_REUSEPORT] { set(SOL_SOCKET, option, 1) } }

  /// Listens on one address. `::` stands for all of them, IPv4 too.
  package init(listeningOn address: SocketAddress, interface: String? = nil, sharesPort: Bool = false)
    throws(SystemError)
  {
    try self.init(for: address, interface: interface)
    if sharesPort { sharePort() }
    set(SOL_SOCKET, SO_REUSEADDR, 1)
    set(Int32(IPPROTO_IPV6), IPV6_V6ONLY, 0)
    try systemCall { address.withRaw { bind(number, $0, $1) } }
    try systemCall { listen(number, 1024) }
  }

  /// Listens on all addresses, which without IPv6 in the kernel are those of IPv4.
  package init(listeningOnPort port: UInt16, interface: String? = nil, sharesPort: Bool = false) throws(SystemError) {
    do {
      try self.init(listeningOn: .wildcard(isIPv6: true, port: port), interface: interface, sharesPort: sharesPort)
    } catch {
      guard error == .unsupportedAddressFamily else { throw error }
      try self.init(listeningOn: .wildcard(isIPv6: false, port: port), interface: interface, sharesPort: sharesPort)
    }
  }

  /// The address that the routing table gives this end for `destination`. Sends nothing.
  package static func source(toward destination: SocketAddress) -> SocketAddress? {
    guard let probe = try? Socket(for: destination, interface: nil, type: Int32(SOCK_DGRAM.rawValue)),
      destination.withRaw({ connect(probe.number, $0, $1) }) == 0
    else { return nil }
    return probe.localAddress
  }

  package func finishConnecting(by deadline: Instant) throws(SystemError) {
    guard wait(until: .writable, by: deadline) else { throw SystemError(ETIMEDOUT) }
    var error: Int32 = 0
    var length: socklen_t = 4
    try systemCall { getsockopt(number, SOL_SOCKET, SO_ERROR, &error, &length) }
    if error != 0 { throw SystemError(error) }
  }

  /// The next connection, or nil if none waits. It inherits this socket's options.
  package func accept() throws(SystemError) -> Socket? {
    try systemCall(unless: EAGAIN) { linux_accept(number) }.map { Socket(Descriptor(owning: $0)) }
  }

  /// Returns how many bytes the kernel took: 0 if it has no room.
  package func send(_ bytes: UnsafeRawBufferPointer) throws(SystemError) -> Int {
    try systemCall(unless: EAGAIN) { Glibc.send(number, bytes.baseAddress, bytes.count, Int32(MSG_NOSIGNAL)) } ?? 0
  }

  /// Returns how many bytes were there: 0 if none yet. The end of the stream throws, since it never means success.
  package func receive(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int {
    try receive(into: buffer.baseAddress, count: buffer.count, flags: 0)
  }

  /// As `receive`, but the bytes stay until they are discarded.
  package func peek(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int {
    try receive(into: buffer.baseAddress, count: buffer.count, flags: MSG_PEEK)
  }

  /// Drops bytes that `peek` has shown, without copying them.
  package func discard(_ count: Int) throws(SystemError) {
    guard try receive(into: nil, count: count, flags: MSG_TRUNC) == count else { throw .inputOutput }
  }

  private func receive(into start: UnsafeMutableRawPointer?, count: Int, flags: Int) throws(SystemError) -> Int {
    let count = try systemCall(unless: EAGAIN) { recv(number, start, count, Int32(flags)) }
    if count == 0 { throw SystemError(ECONNRESET) }
    return count ?? 0
  }

  /// The next byte, which stays to be received. Nil if there is none.
  package func peekByte() -> UInt8? {
    var byte: UInt8 = 0
    return recv(number, &byte, 1, Int32(MSG_PEEK)) == 1 ? byte : nil
  }

  /// Whether the peer has closed its end, also if what it has sent is still unread.
  package var hasPeerLeft: Bool {
    var tally = pollfd(fd: number, events: 0x2000, revents: 0)  // POLLRDHUP
    return poll(&tally, 1, 0) == 1
  }

  /// Returns false at the deadline.
  package func wait(until readiness: Descriptor.Readiness, by deadline: Instant) -> Bool {
    Descriptor.wait(for: [(descriptor, readiness)], until: deadline) != nil
  }

  /// Lets `count` bytes gather in the kernel, or as many as it will hold. Throws if none come for `silence`.
  package func waitForBytes(_ count: Int, silence: Duration) throws(SystemError) {
    guard count > 0 else { return }
    set(SOL_SOCKET, SO_RCVLOWAT, Int32(clamping: count))
    defer { set(SOL_SOCKET, SO_RCVLOWAT, 1) }
    var (gathered, lastGrowth): (Int32, Instant) = (0, .now)
    while !wait(until: .readable, by: .now + silence / 5) {
      let before = gathered
      try systemCall { ioctl(number, UInt(FIONREAD), &gathered) }
      if gathered > before { lastGrowth = Instant.now }
      guard Instant.now - lastGrowth < silence else { throw SystemError(ETIMEDOUT) }
    }
  }

  /// Makes every present and future call on the socket fail, on whichever thread, and drops what it has not sent.
  package func interrupt() {
    var abort = linger(l_onoff: 1, l_linger: 0)
    setsockopt(number, SOL_SOCKET, SO_LINGER, &abort, socklen_t(MemoryLayout<linger>.size))
    shutdown(number, Int32(SHUT_RDWR))
  }

  /// At 40 ms and 0.1% loss one BBR stream carries eight times what a cubic one does. A kernel may refuse it.
  ///
  /// Only for a socket that is connected: until then, a route's default would take its place.
  package func preferBBR() { setsockopt(number, Int32(IPPROTO_TCP), TCP_CONGESTION, "bbr", 3) }

  /// Lets only so many unsent bytes queue up, so that a completed send means that the link is taking them.
  package func limitUnsentBytes(to count: Int) { set(Int32(IPPROTO_TCP), TCP_NOTSENT_LOWAT, Int32(count)) }

  package var localAddress: SocketAddress? { address(getsockname) }
  package var remoteAddress: SocketAddress? { address(getpeername) }

  package var boundInterface: String? {
    var (name, length) = ([CChar](repeating: 0, count: Int(IF_NAMESIZE)), socklen_t(IF_NAMESIZE))
    getsockopt(number, SOL_SOCKET, SO_BINDTODEVICE, &name, &length)
    return name[0] == 0 ? nil : String(decoding: BytePath(cString: name).bytes, as: UTF8.self)
  }

  /// What the kernel has measured of the path.
  package struct PathStatus: Sendable {
    package let roundTrip: Duration
    package let leastRoundTrip: Duration
    package let segmentsSent: Int
    package let segmentsResent: Int
    package let bytesUnsent: Int
    /// The peer has left little room for more, so it is the reader that holds the bytes back and not the path.
    package let isPeerFull: Bool
    package let segmentsReceived: Int
    package let bytesDelivered: Int
    /// About how many bytes are unsent or unacknowledged.
    package let backlog: Int
    /// There is a backlog and the peer has room, so packets must come back unless the path is dead.
    package let awaitsAnswer: Bool
  }

  package var pathStatus: PathStatus {
    var info = linux_tcp_info()
    linux_tcp_status(number, &info)
    let backlog = Int(info.bytes_unsent) + Int(info.segments_in_flight) * Int(info.segment_size)
    return PathStatus(
      roundTrip: .microseconds(info.round_trip_microseconds),
      leastRoundTrip: .microseconds(min(info.least_round_trip_microseconds, info.round_trip_microseconds)),
      segmentsSent: Int(info.segments_sent), segmentsResent: Int(info.segments_resent),
      bytesUnsent: Int(info.bytes_unsent),
      isPeerFull: (Int(info.segments_in_flight) + 2) * Int(info.segment_size) > info.peer_window,
      segmentsReceived: Int(info.segments_received), bytesDelivered: Int(info.bytes_acknowledged), backlog: backlog,
      awaitsAnswer: backlog > 0 && info.peer_window >= info.segment_size)
  }

  private func set(_ level: Int32, _ option: Int32, _ value: Int32) {
    var value = value
    setsockopt(number, level, option, &value, 4)
  }

  private func address(_ call: (Int32, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>?) -> Int32)
    -> SocketAddress?
  {
    var storage = sockaddr_storage()
    var length = socklen_t(MemoryLayout<sockaddr_storage>.size)
    return withUnsafeMutableBytes(of: &storage) { raw in
      let address = raw.baseAddress!.assumingMemoryBound(to: sockaddr.self)
      return call(number, address, &length) == 0 ? SocketAddress(address, length: length) : nil
    }
  }
}
