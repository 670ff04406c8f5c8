import P2PSystem
import PeerTransfer

/// The destination's part in a `ServerCopy`. After its reply it reads that of the source's listener, and from then on
/// its standard input and output are a tunnel to that.
struct ErrandRunner {
  let request: SSHSetup.Request

  func run(_ style: Console.Style, _ fetch: @escaping @Sendable (Ways, Console) async throws -> ExitCode) async throws
    -> ExitCode
  {
    // Without a port for the source to call, the two other ways remain.
    let callBack = request.isHidden == true ? nil : try? CallBack(for: request)
    try SSHSetup.Reply(port: callBack?.port ?? 0, hasFolder: true).send()
    guard let line = try await offload("reply", { Descriptor.standardInput.readLine() }),
      let source = try SSHSetup.Reply(line: line)
    else { return .lost }
    let end = Promise<Void>()
    let tunnel = try SSHTunnel(input: .standardInput, output: .standardOutput).startEntrance {
      end.resolve(.success(()))
    }
    let named = (source.otherAddresses ?? []).compactMap(SocketAddress.init(described:))
    var ways = Ways(to: "the source", source, key: try SharedKey(hex: request.key), tunnel: tunnel) { named }
    (ways.allowsDirect, ways.isPatient, ways.detour) = (request.isHidden != true, true, "this machine")
    ways.callBack = { callBack?.entrance }

    var style = style
    style.resultMark = ErrandOutput.resultMark
    let console = Console(style)
    let outcome = await Result { [ways] in
      try await race {
        try await fetch(ways, console)
      } against: {
        try await end.value
        return .lost
      }
    }
    let code: ExitCode
    do { code = try outcome.get() } catch { code = console.report(Failure(error)) }
    return try await offload("output") { console.close(after: code) }
  }
}
