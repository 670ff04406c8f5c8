import P2PSecurity
import P2PSystem
import PeerTransfer

/// What a name that nobody answers to may have been meant as. It is judged only then, since a peer may be called `a,b`.
struct Misspelling {
  private let name: String

  init(of name: String) { self.name = name }

  func explain(_ error: PeerError, lookingOn interfaces: [String]) async -> any Error {
    let paired = ((try? PairedPeer.all()) ?? []).map(\.name)
    guard !RelayURL.isMeant(by: name), !paired.contains(where: { PeerName.same($0, name) }) else { return error }
    if let spelling { return Failure.usage("\(Format.quoted(name)) is not a peer", hint: spelling) }
    guard !name.contains(":"), name.contains(where: \.isLetter) else { return error }
    var guess = likeliest(of: paired)
    if guess == nil {
      let nearby = NearbyPeers(on: interfaces)
      _ = try? await within(.seconds(1)) {
        await nearby.browse { _ in nearby.failure == nil && likeliest(of: nearby.peers.map(\.name)) == nil }
      }
      guess = likeliest(of: nearby.peers.map(\.name))
    }
    return guess.map { Failure(error.code, error.message, hint: "Did you mean \(printable($0.utf8))?") } ?? error
  }

  private func likeliest(of names: [String]) -> String? {
    let others = names.filter { !PeerName.same($0, name) }
    return nearest(to: name, among: others.map { $0.lowercased() }).flatMap { guess in
      others.first { $0.lowercased() == guess }
    }
  }

  private var spelling: String? {
    let shown = printable(name.utf8)
    if shown.hasPrefix("/") || shown.hasPrefix("./") || shown.hasPrefix("../") || shown.hasPrefix("~") {
      return "That is a path on this machine. To copy from it, write `p2pcp SOURCE... DIR`."
    }
    if RelayURL("relay://" + name) != nil, name.count(where: { $0 == "-" }) >= 2 {
      return "For a machine behind a relay, write relay://\(shown)."
    }
    if let slash = shown.firstIndex(of: "/") {
      let (peer, folder) = (shown[..<slash], shown[slash...].dropFirst())
      guard !folder.isEmpty else { return "For a folder on this machine, write --to ./\(shown)" }
      return "For a folder at a receiver, write --to \(peer) --into \(folder). Through ssh, write \(peer):\(folder)."
    }
    if shown.contains(",") {
      return "Name each by itself: " + shown.split(separator: ",").map { "--to \($0.trimmed)" }.joined(separator: " ")
    }
    return shown.contains("@") ? "To go through ssh, name a folder too: \(shown):dir or ssh://\(shown)/dir." : nil
  }
}
