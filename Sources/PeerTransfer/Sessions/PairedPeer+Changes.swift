import P2PSecurity
import P2PSystem

extension PairedPeer {
  /// What has happened to the paired peers.
  @nonexhaustive public enum Change: Equatable, Sendable {
    /// A peer has been paired.
    case paired(PairedPeer)
    /// A paired peer has another name or other rights than before.
    case changed(PairedPeer)
    /// A peer is paired no longer.
    case forgotten(PairedPeer)
  }

  /// Unpairs the peer of this name, from its next session on. Returns false if there is none.
  @discardableResult
  public static func forget(_ name: String, for options: PeerOptions) throws -> Bool {
    try exposed { try options.openHome().updatePeers { $0.forget(name) } }
  }

  /// Forgets a peer in a home. Without one the caller's service type is unknown, so it is forgotten for all of them.
  @discardableResult
  public static func forget(_ name: String, home: RawPath? = nil) throws -> Bool {
    try exposed {
      let named = try Home(path: home?.path)
      let homes = [named] + (home == nil ? try named.serviceHomes() : [])
      return try homes.map { try $0.updatePeers { $0.forget(name) } }.contains(true)
    }
  }

  /// The changes in a home, by default the `p2pcp` command's.
  public static func changes(home: RawPath? = nil) -> some AsyncSequence<Change, any Error> & Sendable {
    changes(for: PeerOptions(home: home))
  }

  /// The peers that are paired, then each change by any program, within half a second of it.
  public static func changes(for options: PeerOptions) -> some AsyncSequence<Change, any Error> & Sendable {
    let state = Locked<(known: [PairedPeer]?, untold: Queue<Change>)>((nil, Queue()))
    return AsyncThrowingStream<Change, any Error> {
      while true {
        if let change = state.withLock({ $0.untold.popFirst() }) { return change }
        // A watch on the folder would need the folder to exist, and would miss other machines that share it.
        if state.value.known != nil { try await Task.sleep(for: .milliseconds(400)) }
        let present = try await exposed { try await offload("peers") { try all(for: options) } }
        state.withLock { state in
          state.untold.append(contentsOf: changes(from: state.known ?? [], to: present))
          state.known = present
        }
      }
    }
  }

  private static func changes(from former: [PairedPeer], to present: [PairedPeer]) -> [Change] {
    func standing(_ peer: PairedPeer) -> PeerRecord {
      var record = peer.record
      (record.lastAddress, record.relay, record.listenerName) = (nil, nil, nil)
      return record
    }
    let (keys, standings) = (Set(present.map(\.record.fingerprint)), Set(former.map(standing)))
    let formerKeys = Set(former.map(\.record.fingerprint))
    let news = present.filter { !standings.contains(standing($0)) }
    return former.filter { !keys.contains($0.record.fingerprint) }.map(Change.forgotten)
      + news.map { formerKeys.contains($0.record.fingerprint) ? Change.changed($0) : Change.paired($0) }
  }
}
