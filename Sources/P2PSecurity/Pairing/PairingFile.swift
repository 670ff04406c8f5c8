import P2PSystem

/// The private file through which `p2pcp pair` hands a code to the running receivers.
///
/// Who is still there is told by locks, which die with their process: a code that a killed `pair` left behind is void.
final class PairingFile: Sendable {
  /// Each is a byte of the file to lock. Byte 0 is for taking turns.
  enum Party: UInt64, CaseIterable {
    case receiver = 1, offer, trial
    /// Whoever offers the code agrees to pair both ways, or has yet to say and can be asked.
    case consent, person
  }

  private let home: Home
  private let handle: any Handle

  init(in home: Home) throws {
    self.home = home
    handle = try home.openShared(BytePath(OfferedCode.format.kind))
  }

  /// Closing is not enough: a child process that is just being started shares the handle, and so its locks.
  deinit { for party in Party.allCases { try? leave(party) } }

  /// All other calls belong inside this one: asking who is present takes their lock for a moment.
  func takingTurns<Result>(_ body: () throws -> Result) throws -> Result {
    try home.writing { try handle.takingTurns(body) }
  }

  /// Counts as that party until this object goes.
  func join(as party: Party) throws { try handle.lock(byte: party.rawValue, .shared, wait: false) }

  func leave(_ party: Party) throws { try handle.lock(byte: party.rawValue, .none, wait: false) }

  /// Ask only about parties that this object has not joined.
  func isPresent(_ party: Party) throws -> Bool {
    guard try handle.lock(byte: party.rawValue, .exclusive, wait: false) else { return true }
    try leave(party)
    return false
  }

  /// Nil if the file is empty, or was left half written.
  func read() throws -> OfferedCode? {
    let text = try handle.read(OfferedCode.format.largest + 1, at: 0)
    if OfferedCode.format.isNewer(text) { throw SecurityError.newer("\(home.file(OfferedCode.format))") }
    return OfferedCode(parsing: text)
  }

  /// The code, if whoever offered it still waits.
  func liveCode() throws -> OfferedCode? { try isPresent(.offer) ? read() : nil }

  /// Puts the question of pairing both ways to whoever offers `code`, or with nil takes it back.
  func ask(about name: String?, for code: PairingCode) throws {
    guard var offered = try read(), offered.code == code, offered.paired == nil else { return }
    offered.asker = name
    try write(offered)
  }

  func write(_ offered: OfferedCode?) throws {
    try handle.resize(to: 0)
    try handle.write(offered?.text ?? [], at: 0)
  }
}

/// What the pairing file holds.
struct OfferedCode {
  static let format = StoredFormat(kind: "pairing", largest: 4096, remedy: "Run `p2pcp pair` again.")

  let code: PairingCode
  /// In whole seconds of wall time, which goes on while the machine sleeps.
  let expiry: Int
  /// What to call whoever uses it.
  var name: String?
  var tries = 0
  /// Who has proved the code, and waits to hear whether it pairs both ways.
  var asker: String?
  var paired: (name: String, fingerprint: Fingerprint)?

  var hasExpired: Bool { Timestamp.now.seconds >= expiry }
  var isOpen: Bool { paired == nil && tries < CodeTries.limit && !hasExpired }

  var text: [UInt8] {
    let outcome = paired.map { "paired \($0.fingerprint) \($0.name)" } ?? asker.map { "asking \($0)" }
    return Self.format.text(
      ["code \(code.digits)", "expires \(expiry)", "tries \(tries)", outcome, name.map { "name \($0)" }].compactMap {
        $0
      })
  }
}

extension OfferedCode {
  init?(parsing text: [UInt8]) {
    guard let lines = try? Self.format.lines(of: text, subject: Self.format.kind), lines.count >= 3,
      let code = lines[0].value(of: "code").flatMap(PairingCode.init),
      let expiry = lines[1].value(of: "expires").flatMap({ Int($0) }),
      let tries = lines[2].value(of: "tries").flatMap({ UInt8($0) })
    else { return nil }
    self.init(code: code, expiry: expiry, tries: Int(tries))
    name = lines.last?.value(of: "name").map(PeerName.cleaned)
    guard lines.count > (name == nil ? 3 : 4) else { return }
    asker = lines[3].value(of: "asking").map(PeerName.cleaned)
    guard asker == nil else { return }
    guard let words = lines[3].words(3), let fingerprint = Fingerprint(words[1]) else { return nil }
    paired = (PeerName.cleaned(words[2]), fingerprint)
  }
}
