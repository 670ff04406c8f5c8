import Foundation
import P2PSystem
import TestSupport
import Testing

/// What the command does when links, disks, sources and peers fail.
@Suite(.takesTurns) enum Faults {}

extension Site {
  /// Starts a transfer through a relay of its own, which holds back all that follows the first `bytes`.
  func startAndStall(_ arguments: [any Argument], to receiver: Receiver, after bytes: Int) async throws
    -> (sender: Child, relay: Relay)
  {
    let relay = try Relay(to: receiver.port)
    relay.stall(afterBytes: bytes)
    let sender = try await send(arguments, to: relay.address).start()
    try await relay.waitForStall()
    return (sender, relay)
  }

  /// Starts a transfer that stays connected, and gets nowhere until `relay.unthrottle()`.
  func startSlowly(_ arguments: [any Argument], to receiver: Receiver) async throws -> (sender: Child, relay: Relay) {
    let relay = try Relay(to: receiver.port)
    relay.throttle(bytesPerSecond: 200.kibibytes)
    let sender = try await send(["--streams", "2", "--chunk-size", "64K"] + arguments, to: relay.address).start()
    try await waitUntil("data to flow: \(sender.errors)") { relay.bytes(.toReceiver) > 100.kibibytes }
    return (sender, relay)
  }

  /// Kills both ends of a transfer of one file, once about `bytes` of it are safe. Returns how many are.
  @discardableResult
  func leaveUnfinished(_ name: String, keeping bytes: Int, chunkSize: String = "64K") async throws -> Int {
    let receiver = try await receiver()
    let (sender, relay) = try await startAndStall(
      [name, "--streams", "1", "--chunk-size", chunkSize], to: receiver, after: bytes + 300.kibibytes)
    try await waitUntilKept(bytes)
    for end in [sender, receiver.process] { try await end.killAndWait() }
    withExtendedLifetime(relay) {}
    return try #require(await partials().first?.number("kept_bytes"))
  }

  func partials(_ options: [String] = []) async throws -> [Event] {
    try await p2pcp(["partials", "--json", "--dir", "inbox"] + options, at: .receiver).run().expect(0).events("partial")
  }

  func waitUntilKept(_ bytes: Int) async throws {
    try await waitUntil("a checkpoint") {
      try await Task.sleep(for: .milliseconds(100))
      return try await partials().contains { $0.number("kept_bytes") ?? 0 >= bytes }
    }
  }

  /// The path, from the working folder, of the one unfinished file's `part` or `manifest`.
  func staged(_ suffix: String) throws -> String {
    let names = try FileManager.default.contentsOfDirectory(atPath: files["inbox/.p2pcp"])
    return "inbox/.p2pcp/" + (try #require(names.first { $0.hasSuffix("." + suffix) }))
  }

  /// Much faster than comparing arrays in a debug build, and it prints no megabytes when it fails.
  func holds(_ bytes: [UInt8], at path: String) -> Bool {
    FileManager.default.contents(atPath: files[path]) == Data(bytes)
  }

  /// Changes bytes in place.
  func overwrite(_ path: String, at offset: Int, with bytes: [UInt8]) throws {
    try LinuxHandle.workingFolder.open(BytePath(files[path]), .update).write(bytes, at: UInt64(offset))
  }

  /// An earlier transfer that has just been displaced may still be tidying up.
  func waitUntilTidy() async throws { try await waitUntil("the stage to go") { !files.exists("inbox/.p2pcp") } }
}

extension Relay {
  func unthrottle() { throttle(bytesPerSecond: .max) }

  /// Runs `action` each time that a piece goes to the receiver.
  func onEachPiece(_ action: @escaping @Sendable () throws -> Void) {
    stall { passage in
      if passage.direction == .toReceiver { try? action() }
      return false
    }
  }
}

extension Child {
  @discardableResult
  func killAndWait() async throws -> Outcome {
    kill()
    return try await finish()
  }

  /// A number from a file under `/proc`, such as `VmHWM` from `status`. Nil once the program has ended.
  func figure(_ name: String, in file: String) -> Int? {
    guard let handle = try? LinuxHandle.workingFolder.open(BytePath("/proc/\(id)/\(file)"), .read(following: true)),
      let bytes = try? handle.read(8192, at: 0)
    else { return nil }
    let line = String(decoding: bytes, as: UTF8.self).split(separator: "\n").first { $0.hasPrefix(name + ":") }
    return line.flatMap { Int($0.filter(\.isNumber)) }
  }

  var peakMemory: Int? { figure("VmHWM", in: "status")?.kibibytes }
  var threads: Int { figure("Threads", in: "status") ?? 0 }
  var descriptors: Int { (try? FileManager.default.contentsOfDirectory(atPath: "/proc/\(id)/fd").count) ?? 0 }
}
