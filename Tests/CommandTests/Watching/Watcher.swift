import Glibc
import P2PSystem
import TestSupport
import Testing

/// A `--watch --json` that has finished its first round. Its source is `tree`, unless `marker` says otherwise.
struct Watcher {
  let process: Child
  private let site: Site
  private let marker: String

  init(_ command: Command, at site: Site, marker: String = "tree/marker") async throws {
    (self.site, self.marker, process) = (site, marker, try await command.start())
    try await process.waitForEvent("synced")
  }

  /// Runs a script, and waits until all that it has done is at the peer.
  func change(_ script: String) async throws {
    try await site.shell(script)
    try await catchUp()
  }

  /// A `synced` comes only after a round, so this causes one.
  func catchUp() async throws {
    let time = Timestamp.now.rfc3339
    try site.files.write(marker, time)
    try await waitUntil("synced after \(time): \(process.output.suffix(3000))\(process.errors.suffix(2000))") {
      let latest = process.output.split(separator: "\n").last { $0.hasPrefix(#"{"event":"synced""#) } ?? ""
      return Event.all(in: latest + "\n").first?.text("time") ?? "" >= time
    }
  }

  /// Runs a script while no event is read, after the queue has overflowed.
  func overflow(during body: () async throws -> Void) async throws {
    process.signal(SIGSTOP)
    try await site.shell(
      "cd tree; touch $(yes 'one two' | head -n $(($(cat /proc/sys/fs/inotify/max_queued_events) / 2)))")
    try await body()
    process.signal(SIGCONT)
  }

  var watchCount: Int {
    get async throws { Int(try await Command.shell("cat /proc/\(process.id)/fdinfo/* | grep -c ^inotify").line()) ?? 0 }
  }

  @discardableResult
  func stop(with signal: Int32 = SIGTERM) async throws -> Child.Outcome {
    process.signal(signal)
    return try await process.finish()
  }
}

extension Site {
  /// Follows `tree` into `inbox`, on this machine.
  func watchLocally(_ options: String...) async throws -> Watcher {
    try await Watcher(p2pcp(["--json", "-v", "--watch", "tree", "inbox/"] + options), at: self)
  }

  func watch(_ options: String..., to address: String) async throws -> Watcher {
    try await Watcher(send(["tree", "--watch"] + options, to: address), at: self)
  }

  func waitFor(_ path: String, holding text: String) async throws {
    try await waitUntil("\"\(text)\" in \(path)") { (try? files.text(path)) == text }
  }
}
