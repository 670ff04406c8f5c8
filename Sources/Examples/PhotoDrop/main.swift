// Hands photos to somebody nearby whom you have never met.
//   photo-drop NAME                      waits, and puts what it is given into ./Photos
//   photo-drop NAME RECIPIENT PHOTO...   finds the recipient and offers the photos

import Dispatch
import FoundationEssentials
import Glibc
import PeerTransfer

/// Asks one question at a time, and withdraws one whose task is cancelled.
actor Keyboard {
  static let shared = Keyboard()
  private var questions: [(id: UUID, text: String, answer: AsyncStream<Bool>.Continuation)] = []
  private var isReading = false

  func ask(_ text: String) async -> Bool {
    let (id, answers) = (UUID(), AsyncStream<Bool>.makeStream())
    questions.append((id, text, answers.continuation))
    if questions.count == 1 { showFirst() }
    defer {
      let wasShown = questions.first?.id == id
      questions.removeAll { $0.id == id }
      if wasShown { showFirst() }
    }
    for await answer in answers.stream { return answer }
    if questions.first?.id == id { print("The question is withdrawn") }
    return false
  }

  private func showFirst() {
    guard let question = questions.first else { return }
    print("\(question.text) [y/n]")
    guard !isReading else { return }
    isReading = true
    // `readLine` blocks, and so stays off the threads that run tasks.
    DispatchQueue.global().async {
      let isYes = readLine()?.lowercased().first { !$0.isWhitespace } == "y"
      Task { await self.answerFirst(isYes) }
    }
  }

  private func answerFirst(_ isYes: Bool) {
    isReading = false
    questions.first?.answer.yield(isYes)
  }
}

func fail(_ reason: String) -> Never {
  print("photo-drop: \(reason)")
  exit(1)
}

func receive(options: PeerOptions) async throws {
  var listener = PeerListener(options: options)
  (listener.port, listener.discoveryInfo) = (0, ["takes": "photos"])
  listener.invitationFromStranger = { peer, digits in
    await Keyboard.shared.ask(
      "\(peer.name) wants to send \(RawPath(bytes: peer.context)). Does their screen show \(digits)?")
  }
  listener.onEvent = { if case .listening = $0 { print("Waiting as \(options.name)") } }
  try await listener.run { session in
    for try await offer in session.offers {
      try await offer.accept(into: URL(filePath: "Photos"))
      print("\(session.peer.name) has sent \(offer.names.map(\.description).joined(separator: ", "))")
    }
  }
}

func find(_ name: String, options: PeerOptions) async -> NearbyPeer? {
  for await change in PeerBrowser(serviceType: options.serviceType).changes {
    if case .found(let peer) = change, peer.name == name, peer.info["takes"] == "photos" { return peer }
    if case .unavailable(let reason) = change { print("Nobody can be found for now: \(reason)") }
  }
  return nil
}

func send(_ photos: [String], to name: String, options: PeerOptions) async throws {
  for photo in photos where !FileManager.default.isReadableFile(atPath: photo) { fail("cannot read \(photo)") }
  guard let peer = await find(name, options: options) else { fail("cannot look for \(name)") }
  let context = Array((photos.count == 1 ? "a photo" : "\(photos.count) photos").utf8)
  do {
    try await withPeerSession(inviting: peer, options: options, context: context) { digits in
      await Keyboard.shared.ask("Does the screen of \(peer.name) show \(digits)?")
    } body: { session in
      for photo in photos { try await session.sendResource(at: URL(filePath: photo)) }
    }
    print("Sent")
  } catch PeerError.Code.declined {
    print("Declined")
  }
}

let arguments = Array(CommandLine.arguments.dropFirst())
var options = PeerOptions()
options.serviceType = "photo-drop"
options.name = arguments.first ?? options.name

do {
  switch arguments.count {
  case 1: try await receive(options: options)
  case 3...: try await send(Array(arguments[2...]), to: arguments[1], options: options)
  default: print("usage: photo-drop NAME [RECIPIENT PHOTO...]")
  }
} catch {
  fail("\(error)")
}
