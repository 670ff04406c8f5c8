import P2PSecurity
import P2PSession
import P2PSystem
import P2PWire

extension PeerListener {
  /// A machine that runs `p2pcp relay`, where peers on other networks can meet a listener.
  public struct Relay: Sendable {
    /// `host`, `host:port` or `[address]:port`. The port is 7880 by default.
    public var address: String
    /// The relay's token. Peers need none.
    public var token: SharedKey

    /// The relay at this address, with its token.
    public init(_ address: String, token: SharedKey) { (self.address, self.token) = (address, token) }
  }

  /// The `options`, with the token's file among those that no peer may read or replace.
  package var sessionOptions: PeerOptions {
    var options = options
    options.privateFiles += [relay?.token.origin].compactMap { $0 }
    return options
  }

  func relaySettings() throws -> RelayWait.Settings? {
    guard let relay else { return nil }
    guard let address = RelayAddress(relay.address) else {
      throw Fault(
        .invalidArgument, "\"\(printable(relay.address.utf8))\" is not a relay",
        hint: "Give its host, or host:port, without a room.")
    }
    guard relay.token.bytes != options.sharedKey?.bytes else {
      throw Fault(
        .invalidArgument, "the relay's token is also the shared key, which would let the relay in as a peer",
        hint: "Make a token of its own for the relay.")
    }
    return RelayWait.Settings(address: address, token: RelayToken(relay.token.file))
  }
}
