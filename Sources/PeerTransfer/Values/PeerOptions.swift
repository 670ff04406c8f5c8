import P2PCodec
import P2PSecurity
import P2PSession
import P2PSystem
import P2PWire

/// How this end appears and how it sends, whether it connects or listens.
public struct PeerOptions: Sendable {
  /// What it calls itself: 1 to 63 bytes. The host name by default.
  public var name = PeerName.cleaned(Machine.name)
  /// Peers find only those of their own type. `chess` is advertised as `_chess._tcp`.
  public var serviceType = Home.commandServiceType
  /// Where the identity and the paired peers are kept. By default each service type has a folder of its own,
  /// `services/TYPE` within that of the `p2pcp` command. The type `p2pcp` shares the command's peers.
  public var home: RawPath?
  /// Admits, and is admitted by, whoever has the same key. A client with one neither reads nor writes its `home`.
  public var sharedKey: SharedKey?
  /// How long to go without contact, or with a stalled disk, before giving up. Time spent suspended does not count.
  public var timeout = Duration.seconds(60)
  /// The number of data connections on each link, up to 64; nil to have it chosen. With 0, one connection carries everything.
  public var streams: Int?
  /// The bytes in a chunk, from 64 KiB to 1 MiB; nil to have it follow the link.
  public var chunkSize: Int?
  /// How what this end sends is compressed.
  public var compression = Compression.automatic
  /// The most that one session may put on the wire.
  public var bytesPerSecond: Int?
  /// Whether throughput or delay matters more.
  public var serviceClass = ServiceClass.bulk
  /// The network interfaces to use, listen and advertise on, such as `eth0`; empty for all.
  public var interfaces: [String] = []
  /// For an end that listens and dials: shared by both, it lets a dialled session forward through the listener.
  package var forwardingPoint: ForwardingPoint?
  /// Whether a peer that pairs by a code may both send and receive. Set at both ends, either may then connect to
  /// the other.
  public var pairsMutually = false
  /// Unlike `pairsMutually`, it counts only if the other end agrees too.
  package var bothWays = Consent.withheld
  /// Whether an accepted invitation pairs this end with the stranger, who may then send and receive.
  public var pairsByInvitation = false
  var role = SessionSettings.Role.peer
  /// Asks for a code even if the two are paired, to gain a right that the first code did not give.
  package var pairsAnew = false
  /// Chooses among the listeners of a peer that runs several.
  package var purpose: SessionPurpose?
  /// Makes the dialled address a tunnel, which the session leaves once one of these leads to the peer. It may block.
  package var shortcuts: (@Sendable () -> [SocketAddress])?
  /// If false, a session that this end has begun on a relay stays there.
  package var leavesRelay = true
  /// Further files that no peer may read or replace.
  package var privateFiles: [BytePath] = []

  /// The defaults.
  public init() {}

  /// What no peer may read or replace.
  package var ownPaths: [BytePath] {
    [try? Home(path: home?.path).path, try? Home(path: nil).path, sharedKey?.origin].compactMap { $0 } + privateFiles
  }

  func openHome() throws -> Home { try Home.of(serviceType: serviceType, at: home?.path) }

  /// Throws if a value is out of range.
  package func settings() throws -> SessionSettings {
    func require(_ condition: Bool, _ rule: @autoclosure () -> String) throws {
      guard condition else { throw Fault(.invalidArgument, rule()) }
    }
    if let problem = PeerName.problem(with: name) {
      throw Fault(.invalidArgument, "the name cannot be used: \(problem)")
    }
    try require(timeout > .zero, "the timeout must be more than zero")
    try require((0...Limits.streams).contains(streams ?? 0), "a session has at most \(Limits.streams) streams")
    try require(chunkSize.map(Limits.chunkSizes.contains) != false, "a chunk has from 64 KiB to 1 MiB")
    try require(bytesPerSecond ?? 1 > 0, "the rate limit must be more than zero")
    if case .level(let level) = compression {
      try require(Compressor.levels.contains(level) && level != 0, "a compression level is from -7 to 19, and not 0")
    }
    var settings = SessionSettings()
    do { settings.interfaces = try Interfaces.named(interfaces) } catch { throw Fault(.invalidArgument, "\(error)") }
    (settings.name, settings.serviceType) = (name, serviceType)
    (settings.home, settings.sharedKey) = (home?.path, sharedKey?.file)
    (settings.timeout, settings.transport, settings.chunkSize) = (
      min(timeout, .forever), .init(streams: streams), chunkSize
    )
    if let shortcuts { (settings.transport, settings.shortcuts) = (.tunnel, .init(shortcuts, streams: streams)) }
    (settings.bytesPerSecond, settings.isInteractive) = (bytesPerSecond, serviceClass == .interactive)
    (settings.pairsMutually, settings.bothWays, settings.role) = (pairsMutually, bothWays, role)
    (settings.pairsAnew, settings.pairsByInvitation, settings.purpose) = (pairsAnew, pairsByInvitation, purpose)
    settings.leavesRelay = leavesRelay
    if compression == .off { settings.compression = .fixed(level: nil) }
    if case .level(let level) = compression { settings.compression = .fixed(level: level) }
    return settings
  }
}

/// How chunks are compressed with zstd. A chunk that would not shrink is always sent as it is.
@nonexhaustive public enum Compression: Hashable, Sendable {
  /// More while the network is the limit, and less, down to none, while the processor is.
  case automatic
  /// Never.
  case off
  /// Always at this level, from -7 to 19 but not 0.
  case level(Int)
}

/// What a session's sending is tuned for.
@nonexhaustive public enum ServiceClass: Hashable, Sendable {
  /// The most bytes a second.
  case bulk
  /// Small chunks and short queues, so that a stream's bytes do not wait behind those of a large resource.
  case interactive
}

/// A secret that admits whoever holds it, for scripts and fleets.
public struct SharedKey: Sendable {
  let file: KeyFile
  /// Where it was read from: no sender may replace that file.
  let origin: BytePath?

  /// A new random key.
  public init() { (file, origin) = (KeyFile(), nil) }

  /// Reads a key file: 64 hex digits, with any white space and in any letter case.
  public init(contentsOf path: RawPath) throws {
    (file, origin) = (try exposed { try KeyFile(contentsOf: path.path) }, path.path)
  }

  /// The key with these 32 bytes, which must be random.
  public init(bytes: some Collection<UInt8>) throws {
    guard let file = KeyFile(key: Array(bytes)) else {
      throw PeerError(.invalidArgument, "a shared key has 32 bytes, and not \(bytes.count)")
    }
    (self.file, origin) = (file, nil)
  }

  /// The secret itself.
  public var bytes: [UInt8] { file.key }

  /// Writes a key file that only its owner can read. It never overwrites.
  public func write(toNew path: RawPath) throws { try exposed { try file.write(toNew: path.path) } }

  package init(hex: String) throws { (file, origin) = (try exposed { try KeyFile(text: Array(hex.utf8)) }, nil) }
  package var hex: String { file.hex }
}
