import P2PSecurity
import P2PSystem
import P2PWire

/// A listener's room, which is its own for as long as this lives.
///
/// The room goes with the listener's name, so a URL leads to the same listener whichever of a user's has started first.
/// A receiver and a sharer of one name have one room, with a door each.
struct OwnRoom: Sendable {
  let room: Room
  let salt: [UInt8]
  let doors: [RelayFrame.Door]
  private let claims: [Home.Claim]

  /// Without a home, the identity is new at each start, and so is the room.
  init(named name: String, of identity: Identity, in home: Home?, doors: [RelayFrame.Door]) throws {
    let salt = try Self.salt(from: home?.roomSecret() ?? Machine.randomBytes(32), name: name)
    (room, self.salt, self.doors) = (Room(of: identity.fingerprint, salt: salt), salt, doors)
    claims = try doors.compactMap { door in
      guard let home else { return nil }
      guard let claim = try home.claim("\(door)-\(salt.prefix(8).hex)") else {
        let other = door == .receiver ? "receiver" : "share"
        throw Fault(
          .invalidArgument,
          "another \(other) of this user is already connected to a relay as \"\(printable(name.utf8))\"",
          hint: Hint.giveOwnName)
      }
      return claim
    }
  }

  /// The room that a listener of this name has or would have.
  static func room(named name: String, in home: Home) throws -> Room {
    try Room(of: home.identity().fingerprint, salt: salt(from: home.roomSecret(), name: name))
  }

  private static func salt(from secret: [UInt8], name: String) -> [UInt8] {
    Array(Proof.make(key: secret, Array(PeerName.folded(name).utf8)).prefix(RelayFrame.saltSize))
  }
}
