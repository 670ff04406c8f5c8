import FoundationEssentials
import P2PSecurity
import P2PSystem
import P2PWeb
import PeerTransfer

/// `--web`: its options, and what is shown of the gateway.
extension WebGateway.Settings {
  /// Nil without `--web`.
  init?(_ arguments: Arguments, _ options: PeerOptions) throws(Failure) {
    guard arguments.has(.web) else {
      guard let stray = [Option.webPort, .webCertificate, .webKey].first(where: arguments.has) else { return nil }
      throw .usage("\(stray.flag) applies only with --web")
    }
    guard !arguments.has(.stdout) else { throw .usage("--web needs a folder, and cannot be used with --stdout") }
    self.init(options)
    port = try arguments.integer(.webPort, in: 0...65_535).map(UInt16.init) ?? port
    address = try arguments.text(.bind)?.trimmed
    switch (arguments.path(.webCertificate), arguments.path(.webKey)) {
    case (let chain?, let key?): certificateFiles = (chain, key)
    case (nil, nil): break
    default: throw .usage("--web-cert and --web-key must both be given", hint: "Both may name the same file.")
    }
  }

  /// With `mayChangePort`, a busy port gives way to a free one.
  func open(mayChangePort: Bool) async throws -> WebGateway {
    do {
      return try await WebGateway.open(self)
    } catch let error as PeerError where error.code == .portInUse {
      guard mayChangePort else {
        throw Failure(error.code, error.message, hint: "Choose another with --web-port (0 picks a free one).")
      }
      var settings = self
      settings.port = 0
      return try await WebGateway.open(settings)
    }
  }
}

extension WebGateway {
  /// As curl's `--pinnedpubkey` takes it.
  fileprivate var publicKey: String { "sha256//" + Data(certificate.publicKeyDigest).base64EncodedString() }
}

extension Event {
  mutating func add(_ gateway: WebGateway) {
    add([
      "web_url": gateway.links[0], "web_fingerprint": gateway.certificate.fingerprint,
      "web_public_key": gateway.publicKey,
    ])
  }
}

extension Console {
  /// Shows the link, and from then on each that replaces it.
  func announce(_ gateway: WebGateway) {
    gateway.whenLinksAreReplaced { [self, weak gateway] in
      guard let links = gateway?.links else { return }
      say("The link was opened with http://, so others may have seen it. It has been replaced.", at: .quiet)
      showLinks(links)
      emit(Event("link_replaced", ["web_url": links[0]]))
    }
    if gateway.isSelfSigned {
      say(
        """
        A browser will warn that the connection is not private, since the certificate
        is self-signed. Choose Advanced or Show Details, and go on. Its SHA-256 is
        \(gateway.certificate.fingerprint)
        """)
    }
    showLinks(gateway.links)
    say("For curl: -k --pinnedpubkey \(gateway.publicKey)", at: .verbose)
  }

  /// The code comes late, so that it is still whole on a terminal of 24 rows.
  private func showLinks(_ links: [String]) {
    let link = links[0]
    if Terminal.canRedraw, let code = QRCode(link), code.columns <= Terminal.size.columns {
      // White on black, whatever the terminal's own colours: not every camera reads a negative.
      say(code.lines.map { Terminal.usesColour ? "\u{1b}[97;40m\($0)\u{1b}[0m" : $0 }.joined(separator: "\n"))
    }
    // Nobody could connect without seeing the link, so -q does not hide it.
    say("In a browser: \(link)", at: .quiet)
    for other in links.dropFirst() { say("          or: \(other)", at: .verbose) }
  }
}
