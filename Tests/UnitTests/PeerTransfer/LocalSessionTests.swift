import P2PSystem
import PeerTransfer
import TestSupport
import Testing

@Suite struct LocalSessionTests {
  @Test func aSnapshotIsMadeAndVerified() async throws {
    let files = try Scratch()
    try files.write("tree/a", "abc")
    let (tree, digests) = (Resource.file(RawPath(files["tree"])), Locked<[[UInt8]]>([]))
    var options = SendOptions()
    options.snapshots = .keeping(last: 1)
    let made = try await withLocalSession(into: RawPath(files["disk"])) { session in
      try await session.send(
        [tree], options: options,
        onEntry: { entry in
          if let digest = try? entry.sha256() { digests.withLock { $0.append(digest) } }
        })
    }
    let name = try #require(made.snapshot)
    #expect(try files.text("disk/\(name)/tree/a") == "abc")
    #expect(digests.value.map(\.hex) == ["ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"])

    var partial = options
    partial.minimumAge = .seconds(60)
    await #expect(throws: PeerError.self) {
      try await withLocalSession(into: RawPath(files["disk"])) { try await $0.send([tree], options: partial) }
    }

    try files.write("tree/a", "abd")
    (options.snapshots, options.verifies, options.folder) = (nil, true, name)
    let found = Locked<[EntryReport.Difference?]>([])
    let verdict = try await withLocalSession(into: RawPath(files["disk"])) { session in
      try await session.send(
        [tree], options: options, onEntry: { entry in found.withLock { $0.append(entry.difference) } })
    }
    #expect(found.value == [.contents] && verdict.differences == 1 && !verdict.isComplete)
  }
}
