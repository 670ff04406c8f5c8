import P2PSecurity
import P2PSystem

/// One option in the config file, or the start of a peer's section.
struct Setting {
  enum Section: Equatable {
    case command(String)
    case peer(String)
  }

  let section: Section
  /// That of the option, or empty. Which of the options of that name it is depends on the command that runs.
  let name: String
  /// Empty for an option without a value.
  let value: BytePath
  /// The file and the line.
  let place: String

  var peer: String? { if case .peer(let name) = section { name } else { nil } }

  func isAbout(_ name: String) -> Bool { peer.map { PeerName.same($0, name) } == true }
}
