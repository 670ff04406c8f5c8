import FoundationEssentials
import P2PSystem
import PeerTransfer

/// The two lines with which a one-time listener is set up over ssh: each a marker, then a JSON object.
///
/// Different releases meet here. A new field must be optional; anything else needs a new version.
enum SSHSetup {
  /// The hidden command that the sender runs.
  static let command = "ssh-receiver"
  static let version = 1
  /// Rises with each release that adds fields. Releases 1.0 and 1.1 give none.
  static let level = 2
  /// A p2pcp that has this command has that level.
  static let newestCommand = "snapshots"
  static let longestLine = 16 << 20

  /// On the receiver's standard input, where no other user can see the key and no shell reads the folder.
  struct Request: SSHSetupLine, Equatable {
    static let marker = "p2pcp-request "

    var version = SSHSetup.version
    let key: String
    /// As in `SSHTarget`, and in hex, since a name need not be UTF-8.
    let folder: String
    let onConflict: String
    /// In seconds.
    let timeout: Double
    /// It shares what the account can read, with relative paths starting at `folder`, and receives nothing.
    var reads: Bool?
    /// As `folder`.
    var backupFolder: String?
    /// As for scp, a `folder` that is none is the name for the one file that will come.
    var mayNameFile: Bool?
    /// Takes the place of `onConflict`, if the user has named one.
    var chosenPolicy: String?
    /// False if only the last folder of `folder` may be made.
    var makesPath: Bool?
    var level: Int?
    /// To listen on, in place of a free one.
    var port: UInt16?
    /// It listens on loopback only.
    var isHidden: Bool?
    /// The working folder is then the login's home.
    var isUnderSudo: Bool?
    /// With `reads`, it shares only what this is about. Without, it fetches that into `folder`, and does not listen.
    var errand: Errand?
  }

  /// A copy between two servers.
  struct Errand: Codable, Equatable {
    /// The options and sources for `get`, in hex.
    let words: [String]
    /// As in `BorrowedOptions`.
    let isRsync: Bool
    let archiveParts: UInt64
    var verifies: Bool?
    /// Where the source can call the destination.
    var addresses: [String]?
  }

  /// On its standard output, after whatever the login scripts have printed.
  struct Reply: SSHSetupLine, Equatable {
    static let marker = "p2pcp-reply "

    var version = SSHSetup.version
    let port: UInt16
    /// The one at which ssh reached that machine.
    let address: String?
    /// False if `folder` is no folder yet. Only release 1.0, which is refused, does not say.
    var hasFolder: Bool?
    var level: Int?
    /// From `serve-ssh`, in hex: the folder that the sender's entries must lead to.
    var folderUnderTop: String?
    /// From the source of an `Errand`.
    var namesOneFile: Bool?
    /// Added for the destination of an `Errand`: where the host's name leads.
    var otherAddresses: [String]?
  }
}

protocol SSHSetupLine: Codable, Sendable {
  static var marker: String { get }
}

private struct Versioned: Decodable {
  let version: Int
}

extension SSHSetupLine {
  /// Nil for a line that is not of this kind.
  init?(line: [UInt8]) throws(Failure) {
    guard line.starts(with: Self.marker.utf8) else { return nil }
    let json = Data(line.dropFirst(Self.marker.utf8.count))
    if let version = try? JSONDecoder().decode(Versioned.self, from: json).version, version != SSHSetup.version {
      throw Failure(
        .protocolViolation,
        "the other end speaks version \(version) over ssh, and this p2pcp version \(SSHSetup.version)",
        hint: "Update the older p2pcp.")
    }
    guard let decoded = try? JSONDecoder().decode(Self.self, from: json) else {
      throw Failure(.protocolViolation, "a line that came through ssh is damaged")
    }
    self = decoded
  }

  func line() throws -> [UInt8] { Array(Self.marker.utf8) + (try JSONEncoder().encode(self)) + [.newline] }
}
