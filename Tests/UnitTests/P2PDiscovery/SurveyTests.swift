import P2PSystem
import TestSupport
import Testing

@testable import P2PDiscovery

/// What is made of records. The daemon is met in the command's tests, since a process has only one system bus.
struct SurveyTests {
  private let type: ServiceType
  private var answers: [Question: [Record]] = [:]

  init() throws { type = try ServiceType("p2pcp") }

  @Test mutating func aHostHasEveryAddressHeardOnItsLink() {
    announce("beta", host: "one", info: ["v=1", "Room=a=b", "Room=c", "flag"])
    hear(.ipv6, ["one", "local"], [0xFE, 0x80] + [UInt8](repeating: 0, count: 13) + [2])
    hear(.ipv4, ["one", "local"], [10, 0, 0, 3])
    hear(.ipv4, ["one", "local"], [10, 0, 0, 2])
    hear(.ipv4, ["one", "local"], [10, 9, 9, 9], interface: 2)
    #expect(
      sightings().flatMap(\.addresses).map(\.description) == ["10.0.0.2:7878", "10.0.0.3:7878", "[fe80::2%lo]:7878"])
    #expect(sightings().map(\.info) == [["Room": "a=b", "flag": ""]])
  }

  @Test mutating func twoClaimsToOneNameBothCount() {
    for (host, last) in [("one", 1), ("two", 2)] as [(String, UInt8)] {
      announce("Büro 1.0", host: host)
      hear(.ipv4, [host, "local"], [10, 0, 0, last])
    }
    announce("other", host: "one")
    #expect(sightings(named: "BÜRO 1.0").map(\.name) == ["Büro 1.0"])
    #expect(sightings(named: "BÜRO 1.0").first?.addresses.map(\.host) == ["10.0.0.1", "10.0.0.2"])
  }

  @Test func aWantedNameIsAskedAboutBeforeAnyAnswer() {
    let questions = Survey(type: type, wantedName: "a.b", answers: [:]).questions
    #expect(questions.contains { $0.kind == .location && $0.name.escaped == #"a\046b.\095p2pcp.\095tcp.local"# })
  }

  @Test mutating func aCrowdIsBounded() {
    for number in 0..<300 { announce("peer \(number)", host: "one") }
    hear(.ipv4, ["one", "local"], [10, 0, 0, 1])
    #expect(sightings().count == Survey.mostServices)
  }

  @Test mutating func damagedRecordsHideNoOthers() {
    var random = SeededGenerator(seed: 1)
    announce("beta", host: "one")
    hear(.ipv4, ["one", "local"], [10, 0, 0, 1])
    for question in answers.keys.sorted(by: { $0.kind.rawValue < $1.kind.rawValue }) {
      for length in 0..<30 { hear(question.kind, question.name.labels, random.bytes(length).map { $0 % 8 }) }
    }
    #expect(sightings().flatMap(\.addresses).contains { $0.description == "10.0.0.1:7878" })
  }

  @Test(arguments: ["", "_p2pcp._tcp", "123", "-a", "a--b", "sixteen-letters-x", "é"])
  func notAServiceType(name: String) {
    #expect(throws: DiscoveryError.self) { try ServiceType(name) }
  }

  @Test(arguments: ["", "a\nb", "a\0", String(repeating: "é", count: 32)])
  func notAName(name: String) {
    #expect(throws: DiscoveryError.self) { try ServiceName.check(name) }
  }

  @Test func infoThatWouldNotArriveAsGivenIsRefused() throws {
    let longest = String(repeating: "x", count: 253)
    #expect(try ServiceInfo.strings(for: ["k": longest]) == ["v=1", "k=" + longest])
    let tooMuch = Dictionary(uniqueKeysWithValues: (0..<6).map { ("\($0)", longest) })
    for info in [["V": "2"], ["": "x"], ["a=b": "x"], ["k": longest + "x"], tooMuch] {
      #expect(throws: DiscoveryError.self) { try ServiceInfo.strings(for: info) }
    }
  }

  private func sightings(named name: String? = nil) -> [Sighting] {
    Array(Survey(type: type, wantedName: name, answers: answers).sightings.values)
  }

  private mutating func announce(_ name: String, host: String, info: [String] = ["v=1"]) {
    func counted(_ strings: [String]) -> [UInt8] { strings.flatMap { [UInt8($0.utf8.count)] + $0.utf8 } }
    let instance = [name] + type.domain.labels
    hear(.instances, type.domain.labels, counted(instance + [""]))
    hear(.info, instance, counted(info))
    hear(.location, instance, [0, 0, 0, 0, 0x1E, 0xC6] + counted([host, "local", ""]))
  }

  private mutating func hear(_ kind: Question.Kind, _ labels: [String], _ data: [UInt8], interface: Int32 = 1) {
    answers[Question(kind: kind, name: DomainName(labels: labels)), default: []]
      .append(Record(interface: interface, transport: 0, data: data))
  }
}
