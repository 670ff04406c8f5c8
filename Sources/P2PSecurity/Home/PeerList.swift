import P2PSystem
import P2PWire

/// A known key and its two separate rights.
package struct PeerRecord: Hashable, Sendable {
  package var name: String
  package var fingerprint: Fingerprint
  /// It may send files here.
  package var maySend = false
  /// It is who `--to NAME` means.
  package var isDestination = false
  package var lastAddress: String?
  package var relay: RememberedRelay?
  /// One key may have several listeners. This is what the one that `name` leads to calls itself, once that is known.
  package var listenerName: String?

  /// Whether its name is `claimed`, or what `claimed` becomes when that is taken.
  package func isNamed(after claimed: String) -> Bool {
    let number = name.split(separator: "-").last.flatMap { UInt16($0) }
    return PeerName.same(name, claimed)
      || number.map { PeerName.same(name, PeerName.numbered(claimed, Int($0))) } == true
  }
}

/// The peers that this machine knows. No key and no name occurs twice. A record without a right is that of a reader,
/// whose leave each listener gives by name.
package struct PeerList: Equatable, Sendable {
  package private(set) var records: [PeerRecord]

  init(records: [PeerRecord] = []) { self.records = records }

  package func destination(named name: String) -> PeerRecord? {
    records.first { $0.isDestination && PeerName.same($0.name, name) }
  }

  package func destination(with fingerprint: Fingerprint) -> PeerRecord? {
    records.first { $0.isDestination && $0.fingerprint == fingerprint }
  }

  package func record(with fingerprint: Fingerprint) -> PeerRecord? { index(of: fingerprint).map { records[$0] } }
  package func record(named name: String) -> PeerRecord? { records.first { PeerName.same($0.name, name) } }

  /// Makes a key known, without any right, and returns its name. A `chosen` name replaces any that it had.
  package mutating func admit(_ fingerprint: Fingerprint, callingItself claimed: String, chosen: String? = nil)
    -> String
  {
    let index = index(of: fingerprint, callingItself: chosen ?? claimed)
    if let chosen, record(named: chosen) == nil { records[index].name = chosen }
    return records[index].name
  }

  /// Lets a key send here, and returns its name.
  ///
  /// The name is only the sender's word, so it displaces nothing: a known key keeps the one it has, and one that is
  /// taken gets a number.
  package mutating func admitSender(_ fingerprint: Fingerprint, callingItself claimed: String) -> String {
    let index = index(of: fingerprint, callingItself: claimed)
    records[index].maySend = true
    return records[index].name
  }

  /// Makes a key the destination of that name, in place of any name it had. A mere sender makes way.
  package mutating func pinDestination(_ fingerprint: Fingerprint, as name: String) throws {
    if let problem = PeerName.problem(with: name) { throw SecurityError(problem) }
    if let other = records.firstIndex(where: { PeerName.same($0.name, name) && $0.fingerprint != fingerprint }) {
      guard !records[other].isDestination else {
        throw SecurityError(
          "\"\(records[other].name)\" is already the name of another key, \(records[other].fingerprint)",
          hint: Hint.forgetName)
      }
      records[other].name = freeName(like: records[other].name)
    }
    let index = index(of: fingerprint) ?? add(fingerprint, as: name)
    records[index].name = name
    records[index].isDestination = true
  }

  /// Makes a key a destination, and returns its name. As for a sender, the name that it claims displaces nothing.
  package mutating func pinDestination(_ fingerprint: Fingerprint, callingItself claimed: String) -> String {
    let index = index(of: fingerprint, callingItself: claimed)
    records[index].isDestination = true
    return records[index].name
  }

  /// Gives both rights.
  package mutating func trust(_ fingerprint: Fingerprint, as name: String) throws {
    try pinDestination(fingerprint, as: name)
    _ = admitSender(fingerprint, callingItself: name)
  }

  /// Gives both rights, and returns the key's name. The name that it claims displaces nothing, and is not one of
  /// the `reserved`.
  package mutating func trust(_ fingerprint: Fingerprint, callingItself claimed: String, reserved: [String] = [])
    -> String
  {
    let index = index(of: fingerprint, callingItself: claimed, reserved: reserved)
    (records[index].maySend, records[index].isDestination) = (true, true)
    return records[index].name
  }

  /// Takes both rights away. Returns false if nobody has that name.
  package mutating func forget(_ name: String) -> Bool {
    guard let index = records.firstIndex(where: { PeerName.same($0.name, name) }) else { return false }
    records.remove(at: index)
    return true
  }

  /// Remembers where a known key was last reached. It is only a hint, so one that could not be stored is dropped.
  package mutating func note(address: String, of fingerprint: Fingerprint) {
    guard Self.isStorable(address: address), let index = index(of: fingerprint) else { return }
    records[index].lastAddress = address
  }

  package mutating func note(relay: RememberedRelay?, of fingerprint: Fingerprint) {
    if let index = index(of: fingerprint) { records[index].relay = relay }
  }

  package mutating func note(listenerName: String, of fingerprint: Fingerprint) {
    if let index = index(of: fingerprint) { records[index].listenerName = PeerName.cleaned(listenerName) }
  }

  private func index(of fingerprint: Fingerprint) -> Int? { records.firstIndex { $0.fingerprint == fingerprint } }

  private mutating func index(of fingerprint: Fingerprint, callingItself claimed: String, reserved: [String] = [])
    -> Int
  {
    index(of: fingerprint) ?? add(fingerprint, as: freeName(like: PeerName.cleaned(claimed), reserved: reserved))
  }

  private mutating func add(_ fingerprint: Fingerprint, as name: String) -> Int {
    records.append(PeerRecord(name: name, fingerprint: fingerprint))
    return records.count - 1
  }

  private func freeName(like name: String, reserved: [String] = []) -> String {
    let taken = Set((records.map(\.name) + reserved).map { PeerName.folded($0) })
    var (candidate, number) = (name, 2)
    while taken.contains(PeerName.folded(candidate)) { candidate = PeerName.numbered(name, number.takeNext()) }
    return candidate
  }
}
