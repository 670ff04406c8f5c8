import Foundation
import TestSupport
import Testing

@Suite(.takesTurns, .needsNamespaces) struct ExampleTests {
  let lab: Lab

  init() async throws { lab = try await Lab() }

  @Test func theSharedLogIsShortAndReachesEveryMember() async throws {
    let source = try String(contentsOfFile: Repository.root + "/Sources/Examples/SharedLog/main.swift", encoding: .utf8)
    #expect(source.count { $0 == "\n" } <= 40)

    let hosts = try await lab.hostsWithAvahi(["alpha", "beta"])
    var logs: [Child] = []
    // Two have one name, and two share a machine.
    for (host, name) in [(hosts[0], "ada"), (hosts[1], "ada"), (hosts[1], "a/b")] {
      logs.append(try await host.application("shared-log", Repository.fixture("team.key"), name))
    }
    try await waitUntil("all to join") { logs.allSatisfy { $0.lines.count { $0.last == "joined" } == 2 } }
    try await logs[0].write("hello\u{1B}[2J\n")
    try await logs[2].write("last words\n")
    try await logs[2].waitForLine(containing: #"ada: hello\x1b[2J"#)
    logs[2].closeInput()
    #expect(try await logs[2].finish().status == 0)
    for log in logs[..<2] {
      try await log.waitForLine(containing: "a/b has quit")
      #expect(log.output.contains("a/b: last words\n"))
    }
  }

  @Test func anOrdinaryErrorIsPrinted() async throws {
    let host = try await lab.hostsWithAvahi(["alpha"])[0]
    let log = try await host.application("shared-log", "missing.key", "ada").finish()
    let drop = try await host.application("photo-drop", "ada", "bob", "missing.jpg").finish()
    #expect(log.status == 1 && log.output.contains("missing.key"))
    #expect(drop.status == 1 && drop.output.contains("missing.jpg"))
  }

  @Test func thePhotoDropAsksBothPeople() async throws {
    let hosts = try await lab.hostsWithAvahi(["alpha", "beta"])
    try hosts[0].home.write("cat.jpg", noise(300_000))
    let recipient = try await hosts[1].application("photo-drop", "bob")
    let waverer = try await hosts[0].application("photo-drop", "eve", "bob", "cat.jpg")
    try await recipient.waitForLine(containing: "eve wants")
    try await waverer.write("n\n")
    try await recipient.waitForLine(containing: "withdrawn")
    for (round, (answer, outcome)) in [("n\n", "Declined"), ("Y\r\n", "Sent")].enumerated() {
      let giver = try await hosts[0].application("photo-drop", "ada", "bob", "cat.jpg")
      let digits = try await giver.waitForLine(containing: "show").filter(\.isNumber)
      try await waitUntil("the question") { recipient.lines("ada").count > round }
      #expect(digits.count == 6 && recipient.output.contains("send a photo. Does their screen show \(digits)?"))
      if outcome == "Sent" { try await giver.write("y\n") }
      try await recipient.write(answer)
      #expect(try await giver.finish().output.contains(outcome))
      #expect(hosts[1].home.exists("Photos") == (outcome == "Sent"))
    }
    try expectSame(hosts[1].home["Photos/cat.jpg"], as: hosts[0].home["cat.jpg"])
    #expect(hosts.allSatisfy { $0.home.exists(".config/p2pcp/services/photo-drop/identity") })
  }
}
