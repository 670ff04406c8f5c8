import P2PSecurity
import P2PSystem
import P2PWire

/// A listener's room, which is its own for as long as this lives.
///
/// A user's first receiver and first sharer have the home's main room, which peers remember. Any further listener has
/// one that goes with its port, so that no URL leads to two of a kind.
struct OwnRoom: Sendable {
  let room: Room
  let salt: [UInt8]
  let doors: [RelayFrame.Door]
  private let claims: [Home.Claim]

  var isMain: Bool { !claims.isEmpty }

  /// Without a home, the identity is new at each start, and so is the room. The first of `wanted` matters most.
  init(of identity: Identity, in home: Home?, wanted: [RelayFrame.Door], port: UInt16) throws {
    var claimed: [(door: RelayFrame.Door, claim: Home.Claim)] = []
    for door in wanted {
      guard let claim = try home?.claim("room-of-\(door)") else { break }
      claimed.append((door, claim))
    }
    let secret = try home?.roomSecret() ?? Machine.randomBytes(32)
    salt = Self.salt(from: secret, port: claimed.isEmpty ? port : nil)
    (doors, claims) = (claimed.isEmpty ? wanted : claimed.map(\.door), claimed.map(\.claim))
    room = Room(of: identity.fingerprint, salt: salt)
  }

  static func main(of home: Home) throws -> Room {
    try Room(of: home.identity().fingerprint, salt: salt(from: home.roomSecret(), port: nil))
  }

  private static func salt(from secret: [UInt8], port: UInt16?) -> [UInt8] {
    Array(Proof.make(key: secret, Array((port.map { "port \($0)" } ?? "main").utf8)).prefix(RelayFrame.saltSize))
  }
}
