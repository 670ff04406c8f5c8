import P2PSystem
import TestSupport
import Testing

@testable import P2PSecurity

@Suite struct PeerListTests {
  private let a = Fingerprint.repeating("aa")
  private let b = Fingerprint.repeating("bb")
  private let c = Fingerprint.repeating("cc")

  @Test func aFingerprintIsReadAsPeoplePasteIt() {
    #expect(Fingerprint(" " + Array(repeating: "AA", count: 32).joined(separator: ":") + "\r\n") == a)
    #expect(a.description == String(repeating: "a", count: 64))
    for text in ["", "\(a)aa", "\(a.description.dropLast())", "\(a.description.dropLast())g"] {
      #expect(Fingerprint(text) == nil)
    }
  }

  @Test func namesAreCheckedAndCleaned() {
    for name in ["", " beta", "beta\n", "a\u{1B}[2J", "a\u{202E}b", String(repeating: "é", count: 32)] {
      #expect(PeerName.problem(with: name) != nil)
      #expect(PeerName.problem(with: PeerName.cleaned(name)) == nil)
    }
    #expect(PeerName.cleaned(" Zoë's\u{7} laptop\r\n") == "Zoë's laptop")
    #expect(PeerName.same("ZOË", "zoe\u{308}"))
    #expect(!PeerName.same("zoe", "zoë"))
  }

  @Test func pairingGivesEachEndOneRight() throws {
    var list = PeerList()
    #expect(list.admitSender(a, callingItself: "alpha") == "alpha")
    try list.pinDestination(b, as: "beta")
    list.note(address: "192.0.2.1:7878", of: b)
    #expect(list.sender(with: a) != nil && list.destination(named: "alpha") == nil && list.destination(with: a) == nil)
    #expect(list.sender(with: b) == nil && list.destination(named: "BETA")?.fingerprint == b)
  }

  @Test func aSendersWordDisplacesNothing() throws {
    var list = PeerList()
    try list.pinDestination(b, as: "beta")
    #expect(list.admitSender(a, callingItself: "Beta") == "Beta-2")
    #expect(list.admitSender(c, callingItself: "beta") == "beta-3")
    #expect(list.admitSender(b, callingItself: "gamma") == "beta")
    #expect(list.destination(named: "beta") == list.sender(with: b))
    #expect(list.destination(named: "gamma") == nil)
  }

  @Test func aDestinationsNameIsNotTakenOver() throws {
    var list = PeerList()
    try list.trust(b, as: "beta")
    let before = list
    #expect(securityRefusal { try list.pinDestination(a, as: "BETA") }?.hint?.contains("forget") == true)
    #expect(securityRefusal { try list.trust(a, as: "beta") } != nil)
    #expect(securityRefusal { try list.trust(a, as: "two\nlines") } != nil)
    #expect(list == before)
    #expect([list.forget("Beta"), list.forget("beta")] == [true, false])
    #expect(list.records.isEmpty)
  }

  @Test func aMereSenderMakesWayAndKeepsItsRight() throws {
    var list = PeerList()
    _ = list.admitSender(a, callingItself: "beta")
    try list.pinDestination(b, as: "beta")
    #expect(list.sender(with: a)?.name == "beta-2")
    #expect(list.sender(with: b) == nil)
  }

  @Test func aKeyThatIsPinnedAgainKeepsItsOneRecord() throws {
    var list = PeerList()
    _ = list.admitSender(a, callingItself: "alpha")
    try list.pinDestination(a, as: "old")
    list.note(address: "192.0.2.1:1", of: a)
    try list.pinDestination(a, as: "new")
    list.note(address: "not one word", of: a)
    list.note(address: "192.0.2.2:1", of: b)
    let expected = PeerRecord(
      name: "new", fingerprint: a, maySend: true, isDestination: true, lastAddress: "192.0.2.1:1")
    #expect(list.records == [expected])
  }

  @Test func aListMayHaveBeenThroughAnEditor() throws {
    let text = "\u{FEFF}p2pcp peers 1\r\n\r\n \(a.description.uppercased())\tBoth   -  two  words \r\n"
    let expected = PeerRecord(name: "two  words", fingerprint: a, maySend: true, isDestination: true)
    #expect(try PeerList(parsing: Array(text.utf8)).records == [expected])
  }

  @Test func damageIsPinnedToItsLine() {
    let cases = [
      ("\(a) both - other", "key is listed twice"), ("\(b) both - ALPHA", "name is listed twice"),
      ("\(b) all - beta", "rights must be"), ("bb both - beta", "64 hex digits"), ("\(b) both -", "not a fingerprint"),
      ("\(b) both \u{1B} beta", "not an address"), ("\(b) both - \u{1B}", "control characters"),
    ]
    for (line, cause) in cases {
      let error = securityRefusal { try PeerList(parsing: Array("p2pcp peers 1\n\(a) both - alpha\n\(line)".utf8)) }
      #expect(error?.message.contains("line 3: ") == true && error?.message.contains(cause) == true)
    }
  }

  @Test func whateverIsDoneToAListItCanBeReadBack() throws {
    var random = SeededGenerator(seed: 3)
    let pieces = [
      "a", "A", " ", "-", "-2", "\n", "\r", "\u{301}", "\u{FEFF}", "\u{A0}", "İ", String(repeating: "語", count: 20),
    ]
    var list = PeerList()
    for _ in 0..<600 {
      let key = Fingerprint.repeating("0\(random.number(in: 0...9))")
      let text = (0..<random.number(in: 0...3)).map { _ in random.pick(pieces) }.joined()
      switch random.number(in: 0...4) {
      case 0: _ = list.admitSender(key, callingItself: text)
      case 1: try? list.pinDestination(key, as: text)
      case 2: try? list.trust(key, as: text)
      case 3: list.note(address: text, of: key)
      default: _ = list.forget(list.records.randomElement(using: &random)?.name ?? text)
      }
      try #require(PeerList(parsing: list.text) == list)

      var mangled = list.text
      mangled[random.number(in: 0...mangled.count - 1)] = random.bytes(1)[0]
      if let accepted = try? PeerList(parsing: mangled) { #expect(try PeerList(parsing: accepted.text) == accepted) }
    }
  }
}

extension PeerList {
  fileprivate func sender(with key: Fingerprint) -> PeerRecord? { record(with: key).flatMap { $0.maySend ? $0 : nil } }
}
