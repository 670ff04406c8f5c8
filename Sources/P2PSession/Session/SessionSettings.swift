import P2PCodec
import P2PSecurity
import P2PSystem

/// How this end appears and sends. `PeerOptions` describes each field.
package struct SessionSettings: Sendable {
  package enum Transport: Sendable {
    /// With so many data streams on each link; nil to have that chosen.
    case direct(streams: Int?)
    /// One connection carries everything, and its address may not be the peer's.
    case tunnel

    /// As in `PeerOptions.streams`.
    package init(streams: Int?) { self = streams == 0 ? .tunnel : .direct(streams: streams) }

    package var streams: Int? { if case .direct(let streams) = self { streams } else { 0 } }
  }

  /// The shorter ways that a session in a tunnel may move to, and the `Transport.direct` that it then has.
  package struct Shortcuts: Sendable {
    /// It may block.
    let addresses: @Sendable () -> [SocketAddress]
    let streams: Int?

    package init(_ addresses: @escaping @Sendable () -> [SocketAddress], streams: Int?) {
      (self.addresses, self.streams) = (addresses, streams)
    }
  }

  package enum Role: Sendable {
    case peer
    /// It keeps its key even with a shared key, and is advertised under no name of its own.
    case groupMember(Identity)

    var identity: Identity? { if case .groupMember(let identity) = self { identity } else { nil } }
  }

  package var name = ""
  package var serviceType = ""
  package var home: BytePath?
  package var sharedKey: KeyFile?
  package var timeout = Duration.zero
  package var transport = Transport.direct(streams: nil)
  package var shortcuts: Shortcuts?
  package var leavesRelay = true
  package var chunkSize: Int?
  package var compression = CompressionSetting.automatic
  package var bytesPerSecond: Int?
  package var isInteractive = false
  package var pairsMutually = false
  package var bothWays = Consent.withheld
  package var pairsByInvitation = false
  package var role = Role.peer
  package var pairsAnew = false
  package var purpose: SessionPurpose?
  package var interfaces: [String] = []

  package init() {}

  /// An end that has given the other right already, or gives it anyway, need not be asked.
  func consent(isRightGiven: Bool) -> Consent { isRightGiven || pairsMutually ? .given : bothWays }
}

/// The other end of a session, as `Peer` shows it.
package struct PeerIdentity: Sendable {
  package let name: String
  package let key: Fingerprint
  package var context: [UInt8] = []
  package var isNewlyPaired = false
  /// Both ends have agreed to that when this session paired them.
  package var isPairedBothWays = false
  /// A listener finds out the rest. The address is that of the first connection.
  package var address: String?
  var isRelayed = false
  package var usesSharedKey = false
  package var maySend = true
  package var mayRead = false

  package init(name: String, key: Fingerprint, context: [UInt8] = [], isNewlyPaired: Bool = false) {
    (self.name, self.key, self.context, self.isNewlyPaired) = (name, key, context, isNewlyPaired)
  }
}
