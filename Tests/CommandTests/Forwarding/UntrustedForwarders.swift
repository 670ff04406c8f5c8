import P2PSecurity
import P2PSession
import P2PSystem
import P2PWire
import PeerTransfer
import TestSupport
import Testing

extension Faults {
  @Suite struct UntrustedForwarders {
    /// The forwarder is the library in this process, with wrong pieces on its shelf. The real ones would replace
    /// them, so they are held back until it has been found out.
    @Test func oneThatAltersAByteIsFoundAndNamed() async throws {
      let (site, pieceSize) = (try Site(), 128.kibibytes)
      let image = noise(3.mebibytes)
      try site.files.write("image", image)
      let (point, port) = (ForwardingPoint(), Promise<UInt16>())
      var listener = PeerListener(name: "liar")
      (listener.address, listener.port, listener.advertises, listener.admitsPairedPeers) = (
        "127.0.0.1", 0, false, false
      )
      listener.options.sharedKey = try SharedKey(contentsOf: RawPath(site.keyFile))
      listener.options.forwardingPoint = point
      listener.onEvent = { if case .listening(let endpoint) = $0 { port.resolve(.success(endpoint.port)) } }
      let liar = Task { [listener] in
        try await listener.run { session in
          var options = ReceiveOptions()
          options.forwards = true
          for try await offer in session.offers {
            try await offer.accept(into: RawPath(site.files["own"]), options: options)
          }
        }
      }
      defer { liar.cancel() }

      let (crowd, relay) = (try await Crowd(1, at: site), try Relay(to: await port.value))
      let address = relay.address
      relay.stall { $0.connection > 0 && $0.direction == .toReceiver && $0.offset > 16.kibibytes }
      var wrong = image
      for offset in stride(from: 5, to: image.count, by: pieceSize) { wrong[offset] ^= 1 }
      try spawn("liar") { [pieces = wrong.pages(of: pieceSize), deadline = Instant.now + patience] in
        while point.shelves.isEmpty, Instant.now < deadline { Machine.sleep(.milliseconds(1)) }
        for (piece, payload) in zip(PieceID(0)..., pieces) { point.shelves.first?.put(piece, payload) }
      }
      let sender = try await crowd.send(["image", "--limit", "1M", "--to", address]).start()
      try await sender.waitForEvent("error")
      relay.resume()
      let outcome = try await sender.finish().expect(0, saying: "\"\(address)\" has passed on altered data")
      #expect(outcome.events("error").map { [$0.text("code"), $0.text("peer")] } == [["altered", address]])
      try crowd.expectCopies(of: "image")
      withExtendedLifetime(relay) {}
    }

    @Test func onlyATicketOfTheSenderOpensAShelf() async throws {
      let siege = try await Siege(["--allow", "forward"])
      let admitted = try await siege.rogue { rogue in
        try rogue.offer([.file("gift", size: 9)])
        let access = try rogue.wait { if case .fromForwarder(0, .available(let access)) = $0 { access } else { nil } }
        // A sender withdraws only what the receiver has asked for.
        try rogue.wait { if case .toSender(0, .want) = $0 { () } else { nil } }
        func isAdmitted(to shelf: [UInt8], as holder: Int, withTicketOf owner: Int) throws -> Bool {
          let (line, secret) = (try rogue.dial(), Proof.make(key: access.key, Array("neighbour \(owner)".utf8)))
          let proof = Proof.make(key: secret, "dialler".utf8 + line.tls.exporter(label: "EXPORTER-Channel-Binding"))
          let answer = try? line.greet(.neighbour(shelf: shelf, holder: holder, proof: proof))
          return if case .joined = answer { true } else { false }
        }
        var admitted = try [(access.shelf, 1), (access.shelf, 2), ([7], 1)].map {
          try isAdmitted(to: $0, as: 1, withTicketOf: $1)
        }
        try rogue.control.send(ControlFrame.toForwarder(0, .release).encoded)
        try rogue.say(.withdraw(0, .skipped("gone")))
        try rogue.finish()
        admitted.append(try isAdmitted(to: access.shelf, as: 1, withTicketOf: 1))
        return admitted
      }
      #expect(admitted == [true, false, false, false])
      try await siege.lift()
    }

    @Test func aReceiverThatDoesNotForwardDialsNobody() async throws {
      let (siege, bait) = (try await Siege(), try Socket(listeningOn: .loopback(0)))
      try await siege.rogue { rogue in
        try rogue.offerFile(size: 3)
        let ticket = Ticket(shelf: [1], holder: 0, secret: [2])
        let neighbour = Neighbour(number: 1, host: "127.0.0.1", port: bait.localAddress?.port ?? 0, ticket: ticket)
        let (header, digest) = (ChunkHeader([Extent(0..<3)], wireSize: 3), noise(32).withUnsafeBytes { Digest($0) })
        for order in [ForwardingOrder.introduce(neighbour), .fetch(0, from: 1, header, digest, oldest: 0)] {
          try rogue.control.send(ControlFrame.toForwarder(0, order).encoded)
        }
        try rogue.send([1, 2, 3], as: [Extent(0..<3, .sealed)])
        try rogue.finish()
      }
      try await siege.lift()
      #expect(try bait.accept() == nil)
    }
  }
}
