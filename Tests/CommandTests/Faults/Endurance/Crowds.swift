import P2PSystem
import TestSupport
import Testing

extension Faults.Endurance {
  private struct Cost {
    var time = Duration.zero
    var senderMemory = 0
    var receiverMemory = 0
  }

  /// A sanitizer multiplies the memory that a program takes.
  private func expectWithinLimit(_ memory: Int, at place: SourceLocation = #_sourceLocation) {
    guard !Program.isSanitized else { return }
    #expect((1...96.mebibytes).contains(memory), sourceLocation: place)
  }

  @Test(.needsMounts, arguments: [false, true])
  func aMillionFilesTakeFlatMemoryAndFewDescriptors(inOneFolder: Bool) async throws {
    let many = count(2000, inSoak: 1_000_000)
    let few = Self.isSoak ? try await cost(ofFiles: many / 10, inOneFolder: inOneFolder) : nil
    let cost = try await cost(ofFiles: many, inOneFolder: inOneFolder)
    report(
      "\(many) files in \(inOneFolder ? "one folder" : "folders of 100"): \(cost.time.shown)"
        + (few.map { " (a tenth of them: \($0.time.shown))" } ?? "")
        + "; sender \(cost.senderMemory.shownInMebibytes), receiver \(cost.receiverMemory.shownInMebibytes)")
    expectWithinLimit(cost.senderMemory)
    expectWithinLimit(cost.receiverMemory)
    // The aim is 12, and docs/reliability.md gives the miss. A cost that grows with the square would make 100.
    if let few { #expect(cost.time / few.time <= 40) }
  }

  /// On a volume of its own, which is dropped much faster than a million files are removed.
  private func cost(ofFiles count: Int, inOneFolder: Bool) async throws -> Cost {
    let site = try Site()
    let mounts = try await Mounts(asInboxOf: site)
    try await mounts.makeExt4(
      size: "\(count / 200 + 64)M", options: "-b 1024 -O large_dir -N \(count * 21 / 10 + 1000)")
    try await Self.forEachFile(of: count, inOneFolder: inOneFolder, under: mounts["disk/many"]) { folder, name in
      try folder.open(name, .create(mode: 0o644)).write(Array(name.bytes), at: 0)
    }
    try await mounts.shell("sync -f disk")

    // Without --json, since to collect a million events would cost more than to receive the files.
    let limit = ["prlimit", "--nofile=128"]
    let receiver = try await site.recv(["--dir", "inbox/copy"]).under(limit).with { command in
      command.arguments.removeAll { $0.word == "--json" }
    }.start()
    let address = try await eventually("the receiver's address: \(receiver.errors)") {
      receiver.errors.firstMatch(of: /\((127\.0\.0\.1:\d+)\)/).map { String($0.1) }
    }
    var cost = Cost()
    let start = Instant.now
    let sender = try await site.send(["inbox/many"], to: address).under(limit).start()
    try await waitUntil("the transfer", within: patience * 20) {
      cost.senderMemory = sender.peakMemory ?? cost.senderMemory
      return !sender.isRunning
    }
    cost.time = Instant.now - start
    cost.receiverMemory = try #require(receiver.peakMemory)
    #expect(try await sender.finish().expect(0).summary().count("files") == count)
    try await Self.forEachFile(of: count, inOneFolder: inOneFolder, under: mounts["disk/copy/many"]) { folder, name in
      guard try folder.open(name, .read(following: false)).read(32, at: 0) == Array(name.bytes) else {
        throw TestFailure("\(name) is wrong")
      }
    }
    withExtendedLifetime(mounts) {}
    return cost
  }

  private static func forEachFile(
    of count: Int, inOneFolder: Bool, under root: String,
    _ body: @escaping @Sendable (any Handle, BytePath) throws -> Void
  ) async throws {
    try await offload("files") {
      for start in stride(from: 0, to: count, by: 100) {
        let folder = try LinuxHandle.workingFolder.makeFolders(
          BytePath(inOneFolder ? root : "\(root)/\(start / 10_000)/\(start / 100)"), mode: 0o755)
        for number in start..<start + 100 { try body(folder, BytePath("file\(number)")) }
      }
    }
  }

  @Test func manySendersAtOnceAllArriveAndLeaveTheReceiverIdle() async throws {
    let senders = count(6, inSoak: 32)
    _ = try Sample(in: site, smallFiles: count(20, inSoak: 200), largeFiles: count(1, inSoak: 16))
    let receiver = try await site.receiver()
    func start(_ number: Int) async throws -> Child {
      try await site.send([Sample.name, "--into", "\(number)"], to: receiver.address).start()
    }
    // The runtime opens descriptors of its own when it first waits.
    try await start(0).finish().expect(0)
    try await receiver.process.waitForEvent("summary")
    try await Task.sleep(for: .milliseconds(300))
    let idle = (descriptors: receiver.process.descriptors, threads: receiver.process.threads)

    var children: [Child] = []
    for number in 1...senders { children.append(try await start(number)) }
    var busy = idle
    try await waitUntil("the senders", within: patience * 4) {
      busy = (max(busy.descriptors, receiver.process.descriptors), max(busy.threads, receiver.process.threads))
      return !children.contains(where: \.isRunning)
    }
    var outcomes: [Child.Outcome] = []
    for child in children { outcomes.append(try await child.finish().expect(0)) }
    try await site.shell(
      "for number in $(seq \(senders)); do diff -r \(Sample.name) inbox/$number/\(Sample.name); done")
    // Swift's own pool keeps up to a thread for each core.
    try await waitUntil("\(idle), not \(receiver.process.descriptors) and \(receiver.process.threads)") {
      receiver.process.descriptors <= idle.descriptors && receiver.process.threads <= idle.threads + Machine.cores
    }

    let (memory, longestWait) = (try #require(receiver.process.peakMemory), outcomes.map(\.longestWait).max() ?? .zero)
    report(
      "\(senders) senders: longest wait \(longestWait.shown); receiver \(memory.shownInMebibytes); descriptors "
        + "\(idle.descriptors), \(busy.descriptors), \(receiver.process.descriptors) and threads \(idle.threads), "
        + "\(busy.threads), \(receiver.process.threads) before, at the peak and after")
    expectWithinLimit(memory)
    if Self.isSoak { #expect(longestWait <= .seconds(5)) }
  }
}

extension Child.Outcome {
  /// For how long at a stretch a sender had data left and moved none, by its five progress events a second.
  fileprivate var longestWait: Duration {
    let readings = events("progress").filter { $0.number("bytes") != $0.number("total_bytes") }
    let repeats = Dictionary(grouping: readings) { $0.number("bytes") }.values.map(\.count).max() ?? 0
    return .seconds(repeats) / 5
  }
}
