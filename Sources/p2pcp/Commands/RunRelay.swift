import P2PRelay
import P2PSecurity
import P2PSession
import P2PSystem
import P2PWire

/// `p2pcp relay`.
enum RunRelay {
  static func run(_ arguments: Arguments, _ console: Console) async throws -> ExitCode {
    let number = try arguments.integer(.relayPort, in: 0...65_535).map(UInt16.init) ?? RelayFrame.defaultPort
    let (host, rate) = (try arguments.text(.bind)?.trimmed, try arguments.rate(.roomLimit))
    guard let path = arguments.path(.tokenFile) else {
      throw Failure.usage(
        "a relay needs a token, so that only your machines can use it",
        hint: "Make one with `p2pcp keygen relay.token`, and add --token-file relay.token.")
    }
    let (token, port) = try await offload("listen") {
      (RelayToken(try KeyFile(contentsOf: path)), try ListeningPort(host: host, port: number, interfaces: []))
    }
    let limits = RelayLimits(descriptors: ProcessLimits.descriptors)
    announce(port, limits, on: console)
    let server = try RelayServer(on: port.sockets[0], token: token, limits: limits, bytesPerSecond: rate) {
      show($0, on: console)
    }
    defer { server.close() }
    ServiceManager.tellReady(status: "Relaying on port \(port.address.port)")
    // Being stopped is how a relay ends.
    _ = try? await Promise<Void>().value
    return .success
  }

  private static func announce(_ port: ListeningPort, _ limits: RelayLimits, on console: Console) {
    let number = port.address.port
    console.say(
      "Relaying on port \(number), for up to \(Format.count(limits.listeners, "machine")). On each, add to recv or "
        + "share: --relay HOST:\(number) --relay-token-file FILE")
    console.emit(Event("listening", ["port": Int(number), "addresses": port.addresses.map(\.description)]))
  }

  private static func show(_ event: RelayEvent, on console: Console) {
    switch event {
    case .waiting(let address, let count):
      console.say("\(address.host) has connected. \(Format.count(count, "machine")) can be reached.")
      console.emit(Event("waiting", ["address": address.description, "listeners": count]))
    case .left(let address, let count):
      console.say("\(address.host) has left. \(Format.count(count, "machine")) can be reached.")
      console.emit(Event("left", ["address": address.description, "listeners": count]))
    case .refused(let address, let refusal):
      let reason = refusal == .full ? "the relay is full" : "it has a different token"
      console.report(
        Failure(exitCode: .refused, code: "refused", message: "refused \(address.host): \(reason)"),
        origin: Event.Origin(address: address.description, fingerprint: nil))
    case .carried(let bytes, let visitor, let listener):
      console.say("Carried \(bytes.asSize) between \(visitor.host) and \(listener.host).", at: .verbose)
      console.emit(
        Event("carried", ["bytes": bytes, "address": visitor.description, "listener": listener.description]))
    }
  }
}
