import Glibc
import P2PSystem

/// A port on loopback that refuses every connection. It is held, so that no other program can begin to listen on it.
struct ClosedPort {
  private let holder: Socket

  init() throws {
    let number = try systemCall { socket(AF_INET, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0) }
    holder = Socket(Descriptor(owning: number))
    var address = sockaddr_in()
    (address.sin_family, address.sin_addr.s_addr) = (sa_family_t(AF_INET), INADDR_LOOPBACK.bigEndian)
    try systemCall {
      withUnsafeBytes(of: address) {
        bind(number, $0.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
      }
    }
  }

  var address: String { holder.localAddress!.description }
}
