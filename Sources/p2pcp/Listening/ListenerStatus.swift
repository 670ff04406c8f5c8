import P2PSystem
import P2PWeb
import PeerTransfer

extension StatusSocket.Answer {
  /// It touches no disk itself, and so is there at once.
  init(
    _ setup: ListenerSetup, at endpoint: PeerListener.Endpoint, _ gateway: WebGateway?, _ board: TransferBoard,
    reloadFailure: String?, relayTrouble: String?
  ) {
    self.init()
    var listening = Event(listeningAt: endpoint, gateway: gateway)
    listening.add(["pid": ThisProcess.id])
    if endpoint.relayURL != nil { listening.add(["relay_error": relayTrouble]) }
    events = [listening.line]
    sentences = ["\(setup.purpose) as \(Format.quoted(endpoint.name)) (process \(ThisProcess.id))."]
    var rows = endpoint.addresses.map { address in
      let interface = SocketAddress(host: HostPort(parsing: address).host, port: 0)?.interface
      return ["Address:", address + (interface.map { " on " + printable($0.utf8) } ?? "")]
    }
    if let url = endpoint.relayURL {
      rows.append(["From anywhere:", url + (relayTrouble.map { " (not now: \($0))" } ?? "")])
    }
    if let gateway { rows.append(["In a browser:", gateway.links[0]]) }
    if let reloadFailure { rows.append(["Not reloaded:", reloadFailure]) }
    let space = setup.space.map { (folder: $0.folder, figures: $0.measure()) }
    switch space?.figures {
    case .success(let figures):
      rows.append(["Disk:", "\(figures.free.asSize) free of \(figures.total.asSize)"])
    case .failure(let failure): rows.append(["Disk:", failure.message])
    case nil: break
    }
    sentences += columns(rows)
    board.describe(in: &self, usualFolder: setup.handler?.folder)
    guard let space else { return }
    let figures = try? space.figures.get()
    var disk = Event("disk", ["free_bytes": figures?.free, "total_bytes": figures?.total])
    disk.add(path: Array(space.folder.bytes))
    events.append(disk.line)
  }
}
