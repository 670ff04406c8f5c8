import P2PExchange
import P2PSecurity
import P2PSession
import P2PStorage
import P2PSystem
import PeerTransfer

/// Serves browsers over HTTPS: a page, uploads into an `Inbox`, and downloads from a listener's shares.
///
/// Whoever has the link is admitted. The gateway is for a program and not for a library, since it lasts until the
/// process ends.
package final class WebGateway: Sendable {
  package struct Settings: Sendable {
    /// For the name, the home, the interfaces, the timeout and the rate limit.
    package var peer: PeerOptions
    /// The one address to listen on; nil for all.
    package var address: String?
    package var port: UInt16 = 7879
    /// In place of the home's self-signed one.
    package var certificateFiles: (chain: BytePath, key: BytePath)?
    package var inbox: Inbox?
    /// The listener whose shares the browsers may read too.
    package var sharer: PeerListener?

    package init(_ peer: PeerOptions) { self.peer = peer }
  }

  package let certificate: WebCertificate
  package let isSelfSigned: Bool
  private let server: Server
  private let queue = TransferQueue()
  private let table: UploadTable
  private let (writing, reading): (DiskWatch, DiskWatch)
  private let router: Locked<Router>
  private let secret = Secret()
  private let origins: [String]

  /// With the secret. The likeliest comes first.
  package var links: [String] { origins.map { "\($0)/\(secret.text)/" } }

  /// `action` runs whenever the `links` have changed, because one was used without TLS.
  package func whenLinksAreReplaced(_ action: @escaping @Sendable () -> Void) { secret.onReplacement.value = action }

  /// Opens the port. Connections wait there until `run`.
  package static func open(_ settings: Settings) async throws -> WebGateway {
    try await exposed { try await offload("web") { try WebGateway(settings) } }
  }

  /// Returns the step, which cannot fail, after which new requests meet this name, inbox and these shares.
  package func prepareChange(to settings: Settings) async throws -> @Sendable () -> Void {
    let next = try await exposed { try await offload("web") { [self] in try makeRouter(settings) } }
    return { [router] in router.value = next }
  }

  private func makeRouter(_ settings: Settings) throws -> Router {
    let former = router.value.downloads
    return Router(
      secret: secret, name: settings.peer.name,
      uploads: settings.inbox.map { Uploads(inbox: $0, table: table, queue: queue, watch: writing) },
      downloads: try settings.sharer?.openShares().map {
        try Downloads($0, bytesPerSecond: settings.peer.bytesPerSecond, queue: queue, watch: reading, after: former)
      })
  }

  private init(_ settings: Settings) throws {
    let peer = settings.peer
    (certificate, isSelfSigned) = (try Self.certificate(settings), settings.certificateFiles == nil)
    let port = try ListeningPort(host: settings.address, port: settings.port, interfaces: peer.settings().interfaces)
    (writing, reading) = (
      DiskWatch(at: .receiver, timeout: peer.timeout), DiskWatch(at: .sender, timeout: peer.timeout)
    )
    table = UploadTable(timeout: peer.timeout, watch: writing)
    router = Locked(Router(secret: secret, name: peer.name, uploads: nil, downloads: nil))
    server = try Server(
      on: port.sockets, certificate, idleTime: peer.timeout, route: { [router] in try router.value.route($0) },
      plainRoute: router.value.refusePlain)
    origins = Self.hosts(of: port, settings, certificate).map { "https://\(HostPort($0, port: port.address.port))" }
    router.value = try makeRouter(settings)
  }

  /// Runs `serve` for each transfer, all at once, until the task is cancelled. Then it waits for them and returns.
  ///
  /// `serve` must accept the transfer, or throw what the browser is to be told.
  package func run(_ serve: @escaping @Sendable (WebTransfer) async throws -> Void) async throws {
    let (stopping, stopped) = (Promise<Void>(), Promise<Void>())
    try spawn("web") { [server] in server.run() }
    // This thread keeps the deadlines, and so makes no disk call itself.
    try spawn("deadlines") { [table, server, watches = [writing, reading]] in
      while (try? stopping.wait(until: .now + DurableWrite.checkpointInterval)) == nil {
        for watch in watches { watch.expireOverdueCalls() }
        table.tidy()
      }
      table.stopAll()
      server.stop()
      stopped.resolve(.success(()))
    }
    await withDiscardingTaskGroup { group in
      for await transfer in queue.transfers {
        group.addTask {
          do { try await serve(transfer) } catch { transfer.refuse(because: error) }
        }
      }
      stopping.resolve(.success(()))
    }
    await stopped.waitIgnoringCancellation(for: .milliseconds(600))
  }

  private static func certificate(_ settings: Settings) throws -> WebCertificate {
    if let (chain, key) = settings.certificateFiles { return try WebCertificate(chain: chain, key: key) }
    do {
      return try Home(path: settings.peer.home?.path).webCertificate()
    } catch let error as SecurityError where error.isUnwritable && settings.peer.sharedKey != nil {
      return try WebCertificate()
    }
  }

  /// A browser warns unless the link has a host that the certificate names, and takes no link-local address.
  private static func hosts(of port: ListeningPort, _ settings: Settings, _ certificate: WebCertificate) -> [String] {
    let addresses = port.addresses.map(\.host).filter { !$0.contains("%") }
    if let typed = settings.address, !port.isWildcard { return [HostPort(parsing: typed).host] }
    let named = settings.certificateFiles == nil ? [] : certificate.hostNames
    let all =
      addresses.filter(certificate.names(address:)) + named + addresses.filter { !certificate.names(address: $0) }
    return all.isEmpty ? ["127.0.0.1"] : all
  }
}
