import P2PSystem

/// What is shown of a `send` to several peers as a whole: their progress in one place, and the last line.
final class FleetReport: Sendable {
  /// One peer's place in it.
  struct Place {
    let fleet: FleetReport
    let index: Int

    func show(_ status: FleetProgress.Status) { fleet.progress.withLock { $0.note(status, of: index) } }
  }

  /// Up to so many peers, each has a row of its own.
  private static let mostRows = 6
  private static let redrawInterval = Duration.milliseconds(200)

  private let peers: [String]
  private let console: Console
  private let progress: Locked<FleetProgress>

  init(title: String, peers: [String], console: Console) {
    (self.peers, self.console) = (peers, console)
    progress = Locked(FleetProgress(title: title, peers: peers))
  }

  /// Nil if the peer shows its own row.
  func place(of index: Int) -> Place? { peers.count > Self.mostRows ? Place(fleet: self, index: index) : nil }

  /// Runs the transfers, which return their exit codes in the order of the peers.
  func following(_ transfers: () async -> [ExitCode]) async -> ExitCode {
    let drawing = console.showsProgress && peers.count > Self.mostRows ? Task { await draw() } : nil
    let codes = await transfers()
    drawing?.cancel()
    await drawing?.value
    if peers.count > 1 {
      console.say(Self.lastLine(Array(zip(peers, codes))), at: codes.allSatisfy { $0 == .success } ? .normal : .quiet)
    }
    return ExitCode(combining: codes)
  }

  /// As in "14 of 16 peers are done. Incomplete: node7. Failed: node3."
  static func lastLine(_ results: [(peer: String, code: ExitCode)]) -> String {
    let done = results.count { $0.code == .success }
    guard done < results.count else {
      return done == 2 ? "Both peers are done." : "All \(Format.count(done)) peers are done."
    }
    func list(_ heading: String, _ fits: (ExitCode) -> Bool) -> String {
      let names = results.filter { fits($0.code) }.map { printable($0.peer.utf8) }
      return names.isEmpty ? "" : " \(heading): \(names.joined(separator: ", "))."
    }
    let stops: [ExitCode] = [.interrupted, .terminated]
    let stopped = results.count { stops.contains($0.code) }
    return "\(Format.count(done)) of \(Format.count(results.count)) peers \(done == 1 ? "is" : "are") done"
      + (stopped > 0 ? ", and \(Format.count(stopped)) \(stopped == 1 ? "was" : "were") stopped." : ".")
      + list("Incomplete") { $0 == .partial } + list("Failed") { !(stops + [.success, .partial]).contains($0) }
  }

  private func draw() async {
    while (try? await Task.sleep(for: Self.redrawInterval)) != nil {
      console.screen.show(
        { [progress] in progress.value.rows(width: $0, usesColour: Terminal.usesColour).joined(separator: "\n") },
        for: self)
    }
    console.screen.show(nil, for: self)
  }
}
