import Glibc
import P2PSystem
import TestSupport
import Testing

/// A tree is changed at random under a running mirror, while events are lost, the peer is killed and the link is cut.
@Suite(.takesTurns, .needsRoot) struct WatchProperties {
  private static let rounds = Machine.environment("P2PCP_SOAK") == nil ? 8 : 100
  let site: Site

  init() throws { site = try Site() }

  @Test(arguments: [(1, nil), (2, nil), (3, 3), (4, 0)] as [(UInt64, Int?)])
  func afterEachSyncedTheCopyEqualsTheSource(seed: UInt64, watches: Int?) async throws {
    var random = SeededGenerator(seed: seed)
    try await site.changeTree(40, using: &random)
    var receiver = try await site.receiver(Site.allowingAll)
    let relay = try Relay(to: receiver.port)
    var command = site.send(["tree", "--watch", "-a", "--delete"], to: relay.address)
    if let watches { command = command.limited(toWatches: watches) }
    let watcher = try await Watcher(command, at: site)
    for round in 1...Self.rounds {
      try await site.changeTree(10, using: &random)
      try await Task.sleep(for: .milliseconds(random.pick([0, 5, 260, 1010])))
      switch (round + Int(seed)) % 4 {
      case 0: try await watcher.overflow { try await site.changeTree(10, using: &random) }
      case 1: relay.reset()
      case 2:
        try await receiver.process.killAndWait()
        try await site.changeTree(10, using: &random)
        receiver = try await site.receiver(Site.allowingAll)
        relay.redirect(to: receiver.port)
      default: break
      }
      try await site.changeTree(10, using: &random)
      try await watcher.catchUp()
      // The marker is written after the time that is waited for.
      try await site.expectFaithfulCopy(of: "--exclude=/tree/marker", "tree", note: "round \(round)")
    }
    #expect(watcher.process.output.contains("fs.inotify.max_user_watches") == (watches != nil))
  }

  @Test func aHardLinkInANewFolderStaysOne() async throws {
    try site.write("tree/a")
    let watcher = try await site.watchLocally("-a")
    watcher.process.signal(SIGSTOP)
    try await site.shell("mkdir -p tree/new/deep; ln tree/a tree/new/deep/b; echo more >> tree/new/deep/b")
    watcher.process.signal(SIGCONT)
    try await watcher.catchUp()
    try await site.expectFaithfulCopy(of: "tree")
  }

  @Test func aChangeSinceTheLastPollArrivesBeforeExitZero() async throws {
    try site.write("tree/a")
    let command = site.p2pcp(["--json", "--watch", "--delete", "tree", "inbox/"]).limited(toWatches: 0)
    let watcher = try await Watcher(command, at: site)
    try await watcher.catchUp()
    try await site.shell("echo the last word > tree/b; rm tree/a")
    try await watcher.stop().expect(0)
    try site.expectCopy(of: "tree")
  }
}

extension Command {
  /// In a user namespace of its own, where the limit affects nobody else. A helper maps every user into it.
  fileprivate func limited(toWatches count: Int) -> Command {
    let inside = """
      until grep -q . /proc/self/uid_map; do sleep 0.01; done
      exec sh -c 'echo \(count) > /proc/sys/user/max_inotify_watches && exec "$@"' - "$@"
      """
    let outside = """
      (until [ $(readlink /proc/$$/ns/user) != $(readlink /proc/self/ns/user) ]; do sleep 0.01; done
       for map in gid_map uid_map; do echo 0 0 65536 > /proc/$$/$map; done) &
      exec unshare --user sh -c "$0" - "$@"
      """
    return under(["sh", "-c", outside, inside])
  }
}
