import TestSupport
import Testing

extension Faults {
  /// A folder leaves the receiver's while it is being filled.
  @Suite struct MovedFolders {
    private let site: Site

    init() throws { site = try Site() }

    @Test(arguments: ["tree/inner", "tree"])
    func itsFilesFailAndTheRestArrives(moved: String) async throws {
      try site.files.write("tree/inner/film", noise(8.mebibytes))
      try site.files.write("other", noise(2.mebibytes, seed: 2))
      let receiver = try await site.receiver()
      let (sender, relay) = try await site.startSlowly(["tree", "other"], to: receiver)
      try await site.shell("mv inbox/\(moved) outside")
      relay.unthrottle()
      #expect(try await sender.finish().expect(3).paths("failed").contains("tree/inner/film"))
      #expect(try await site.shell("find outside -type f") == "")
      try site.expectCopy(of: "other")

      try await site.send(["tree"], to: receiver.address).run().expect(0)
      try site.expectCopy(of: "tree")
    }

    @Test func aPipeIntoItFails() async throws {
      let receiver = try await site.receiver()
      let sender = try await site.send(["-", "--into", "logs"], to: receiver.address).with { $0.input = .pipe }.start()
      try await sender.write("text")
      try await waitUntil("the stage") { site.files.exists("inbox/logs") && site.files.exists("inbox/.p2pcp") }
      try await site.shell("mv inbox/logs outside")
      sender.closeInput()
      #expect([1, 3].contains(try await sender.finish().status))
      #expect(try Tree(site.files["outside"]).paths == [])
    }
  }
}
