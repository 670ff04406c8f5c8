/// The bounds of the protocol. A peer that passes one is refused; p2pcp-protocol(7) lists them.
package enum Limits {
  /// The body of a frame, before and after the peer has been admitted.
  package static let handshakeFrame = 4096
  package static let frame = 256 << 10
  /// Any size, offset or count: 64 PiB. Sums of a few such numbers cannot overflow.
  package static let number: UInt64 = 1 << 56

  package static let chunkSizes = (64 << 10)...(1 << 20)
  package static let extentsInChunk = 2048
  /// A chunk on the control connection, and all of them that have not been acknowledged.
  package static let inlineChunk = 128 << 10
  package static let inlineWindow = 4 << 20

  package static let depth = 256
  static let linkTarget = 4095
  /// Small enough for one such entry to fit the first credit beside the deepest path.
  package static let entryExtension = 16 << 10
  package static let renamedPath = 4096
  /// The scale of the bounds on patterns: a receiver holds twice this for a mirrored folder and those above it.
  package static let patterns = 4 << 20
  /// The deepest path with the longest names.
  package static let path = (depth + 1) * 256
  /// The paths and patterns of one request, which must fit a frame.
  package static let request = 240 << 10
  /// The names that the wildcards of one request may match.
  package static let matches = 1 << 16
  /// The pages of a listing that may be unread.
  package static let listingWindow = 8
  package static let text = 2048
  package static let context = 2048
  /// How often a file that changes is read before it fails.
  package static let attempts: UInt64 = 3
  /// Past this size a file gets a manifest and a lock. A smaller one is cheaper to send again.
  package static let largeFile: UInt64 = 1 << 20
  /// The weight of entries that a sender may announce unasked. The deepest path must fit.
  package static let initialCredit: UInt64 = 1024
  package static let blocksInFile = 1 << 16

  package static let message = 64 << 10
  package static let messageWindow: UInt64 = 1 << 20
  /// What a message costs besides its bytes, wherever messages wait.
  package static let messageOverhead = 64
  /// The cost of the best-effort messages that wait at one end, to be sent or to be read.
  package static let bestEffortQueue = 256 << 10
  package static let valueKey = 255
  package static let waitingValues = 1024
  /// With the headers of DTLS, UDP and IPv6, this fits the 1280 bytes that every path carries.
  package static let datagramFrame = 1200

  package static let streams = 64
  /// In one `Announcement`.
  package static let addresses = 32
  /// In one direction of one session.
  package static let transfers = 64
  package static let sessions = 256
  package static let connectionsBeforeAdmission = 128

  package static let admissionTime = Duration.seconds(10)
  /// For a question that a peer waits for.
  package static let timeToAnswer = Duration.seconds(60)
  package static let heartbeatInterval = Duration.seconds(1)
  /// A connection that has been silent for this long is dead.
  package static let silence = Duration.seconds(5)
}

extension UInt64 {
  /// For sums of a peer's numbers, which must not trap.
  package mutating func increase(by amount: UInt64) { self = Swift.min(self + amount, Limits.number) }
}
