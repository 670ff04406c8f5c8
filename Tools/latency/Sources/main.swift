// Both ends of the library's benchmark. `run` starts them, in a folder that holds `key` and `large`.

import FoundationEssentials
import Glibc
import PeerTransfer

/// Nanoseconds on a clock that both ends share, since they run on one machine.
func now() -> Int {
  var time = timespec()
  clock_gettime(CLOCK_MONOTONIC, &time)
  return time.tv_sec * 1_000_000_000 + time.tv_nsec
}

func milliseconds(since start: Int, until end: Int = now()) -> Double { Double(end - start) / 1e6 }

/// Echoes each message, and answers the end of each transfer with the time of it.
@Sendable func serve(_ session: PeerSession) async throws {
  async let _ = { for try await message in session.messages { try await session.send(message.bytes) } }()
  for try await offer in session.offers {
    _ = try? await offer.accept(into: "inbox")
    try await session.send(now())
  }
}

struct Samples {
  var roundTrips: [Double] = []
  var senderEnds: [Double] = []
  var receiverEnds: [Double] = []
  var megabitsPerSecond: [Double] = []

  /// Starts a transfer that the link cannot finish, exchanges messages from its first moment on, and cancels it.
  mutating func addRound(over session: PeerSession) async throws {
    var replies = session.messages.makeAsyncIterator()
    let name = "\(now())"
    let (start, sentBefore) = (now(), session.link.bytesSent)
    let transfer = Task { try await session.sendResource(at: URL(filePath: "large"), withName: name) }
    while milliseconds(since: start) < 3000 {
      let sent = now()
      try await session.send([UInt8](repeating: 0, count: 100))
      _ = try await replies.next()
      roundTrips.append(milliseconds(since: sent))
      try await Task.sleep(for: .milliseconds(5))
    }
    megabitsPerSecond.append(Double(session.link.bytesSent - sentBefore) * 8 / 1000 / milliseconds(since: start))

    let cancelled = now()
    transfer.cancel()
    guard case .failure(is CancellationError) = await transfer.result else { fatalError("the transfer ended too soon") }
    senderEnds.append(milliseconds(since: cancelled))
    receiverEnds.append(milliseconds(since: cancelled, until: try await replies.next()!.decode()))
  }

  /// Returns whether the goals are met.
  func report(as title: String) -> Bool {
    func figure(_ samples: [Double], _ share: Double) -> Double {
      (samples.sorted()[Int((Double(samples.count - 1) * share).rounded())] * 10).rounded() / 10
    }
    print("\(title), with \(figure(megabitsPerSecond, 0.5)) Mbit/s handed to the link")
    for (name, samples) in [
      ("round trip", roundTrips), ("cancel, sender", senderEnds), ("cancel, receiver", receiverEnds),
    ] {
      print(
        "  \(name): median \(figure(samples, 0.5)) ms, 99th percentile \(figure(samples, 0.99)) ms,",
        "worst \(figure(samples, 1)) ms, of \(samples.count)")
    }
    return roundTrips.allSatisfy { $0 < 100 } && (senderEnds + receiverEnds).allSatisfy { $0 < 200 }
  }
}

var options = PeerOptions()
options.sharedKey = try SharedKey(contentsOf: "key")

if CommandLine.arguments.count == 1 {
  var listener = PeerListener(options: options)
  (listener.advertises, listener.admitsPairedPeers) = (false, false)
  try await listener.run(serve)
} else {
  var meetsGoals = true
  for serviceClass in [ServiceClass.bulk, .interactive] {
    options.serviceClass = serviceClass
    var samples = Samples()
    try await withPeerSession(to: CommandLine.arguments[1], options: options, patience: .seconds(5)) { session in
      for _ in 0..<4 { try await samples.addRound(over: session) }
    }
    if !samples.report(as: "\(serviceClass)") { meetsGoals = false }
  }
  print("Goals (round trips under 100 ms, cancelling under 200 ms): \(meetsGoals ? "met" : "MISSED")")
  exit(meetsGoals ? 0 : 1)
}
